// Calls of several kinds from diverged warps, for a server of LLVM's or for ours.
#include <rpcd.h>

__device__ bool same(const char *a, const char *b, int size) {
  while (size--)
    if (*a++ != *b++) return false;
  return true;
}

// Long enough to take several packets, and of another length in every lane.
__device__ void round_trip(unsigned me) {
  char name[] = {'f', char('0' + me / 10), char('0' + me % 10), 0}, text[200], back[200];
  const int size = 50 + me;
  for (int i = 0; i < size; i++) text[i] = char('a' + (me + i) % 26);

  rpcd::File *file = rpcd::fopen(name, "w");
  int written = int(rpcd::fwrite(text, 1, size, file));
  rpcd::fclose(file);

  file = rpcd::fopen(name, "r");
  int read = int(rpcd::fread(back, 1, sizeof back, file));
  rpcd::fclose(file);
  rpcd::printf("%u wrote %d and read %d, %s\n", me, written, read,
               same(text, back, size) ? "the same" : "different");
}

extern "C" __global__ void calls() {
  const char *words[] = {"zero", "one", "two", "three", "four"};
  const unsigned me = threadIdx.x;
  if (me % 3 == 0)
    round_trip(me);
  else if (me % 3 == 1)
    rpcd::printf("%u is %s modulo five, and %.2f quarters\n", me, words[me % 5], me * 4.0);
  else
    rpcd::fprintf(rpcd::err(), "%u shifted is %#llx\n", me, (unsigned long long)me << 40);
}
