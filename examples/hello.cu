// Every thread greets you:
//
//   rpcd run --threads 64 examples/hello.cu world
#include <rpcd.h>

__device__ int rpcd_main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "whoever you are";
  rpcd::printf("thread %u of block %u says hello, %s\n", threadIdx.x, blockIdx.x, name);
  return 0;
}
