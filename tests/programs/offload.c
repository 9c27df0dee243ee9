// offload IMAGE KERNEL THREADS: runs a kernel through LLVM's offload library, which serves its
// calls.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <offload/OffloadAPI.h> // uses bool without including it

#define CHECK(call) check(call, #call)

static void check(ol_result_t result, const char *call) {
  if (!result) return;
  fprintf(stderr, "%s: %s\n", call, result->Details);
  exit(1);
}

static bool keep_if_cuda(ol_device_handle_t device, void *found) {
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  CHECK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend != OL_PLATFORM_BACKEND_CUDA) return true;
  *(ol_device_handle_t *)found = device;
  return false;
}

int main(int argc, char **argv) {
  static char image[16 << 20];
  FILE *file = argc == 4 ? fopen(argv[1], "rb") : NULL;
  if (!file) return 2;
  size_t size = fread(image, 1, sizeof image, file);
  fclose(file);

  ol_device_handle_t device = NULL;
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  ol_kernel_launch_size_args_t shape = {
      .Dimensions = 1, .NumGroups = {1, 1, 1}, .GroupSize = {atoi(argv[3]), 1, 1}};
  CHECK(olInit());
  CHECK(olIterateDevices(keep_if_cuda, &device));
  CHECK(olCreateProgram(device, image, size, &program));
  CHECK(olGetSymbol(program, argv[2], OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(device, &queue));
  CHECK(olLaunchKernel(queue, device, kernel, NULL, 0, &shape));
  CHECK(olSyncQueue(queue));
  CHECK(olDestroyQueue(queue));
  CHECK(olDestroyProgram(program));
  CHECK(olShutDown());
  return 0;
}
