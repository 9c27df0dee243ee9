// Kernels that the probes launch themselves. `page` is shared with the host.

// Says that the kernel has started, and waits until the host lets it go.
__device__ void wait(volatile unsigned *page) {
  page[0] = 1;
  __threadfence_system();
  while (!page[1]) __nanosleep(1000);
}

extern "C" __global__ void hold(volatile unsigned *page) { wait(page); }

extern "C" __global__ void nothing(volatile unsigned *) {}

extern "C" __global__ void trapping(volatile unsigned *page) {
  wait(page);
  __trap();
}

extern "C" __global__ void stray(volatile unsigned *page) {
  wait(page);
  *reinterpret_cast<volatile unsigned *>(16ull * page[1]) = 1;
}
