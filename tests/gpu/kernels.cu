// Kernels that the probes launch themselves. `page` is shared with the host.

// Says that it has started, and waits until the host lets it go.
extern "C" __global__ void hold(volatile unsigned *page) {
  page[0] = 1;
  __threadfence_system();
  while (!page[1]) __nanosleep(1000);
}

extern "C" __global__ void nothing(volatile unsigned *) {}

extern "C" __global__ void trapping(volatile unsigned *page) {
  page[0] = 1;
  __threadfence_system();
  while (!page[1]) __nanosleep(1000);
  __trap();
}

extern "C" __global__ void stray(volatile unsigned *page) {
  page[0] = 1;
  __threadfence_system();
  while (!page[1]) __nanosleep(1000);
  *reinterpret_cast<volatile unsigned *>(16ull * page[1]) = 1;
}
