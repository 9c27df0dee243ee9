// What `rpcd doctor` runs on each device: a line goes into the heap and comes back.
#include <rpcd.h>

__device__ int rpcd_main(int, char **) {
  char *line = static_cast<char *>(rpcd::malloc(256));
  return !line || !rpcd::fgets(line, 256, rpcd::in()) || rpcd::printf("%s", line) < 0;
}
