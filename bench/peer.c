/* Runs a plain image of 32 lanes against LLVM 19's server, from Debian's libllvmlibc-19-dev.
 *
 *   peer IMAGE [ARG...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <llvmlibc_rpc_server.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { PORTS = 4096, LANES = 32, INCREMENT = 0x8000 };

static void *allocate(uint64_t size, void *unused) {
  (void)unused;
  return calloc(1, size);
}

static void add_one(rpc_buffer_t *slot, void *unused) {
  (void)unused;
  slot->data[0]++;
}

static void increment(rpc_port_t port, void *unused) { rpc_recv_and_send(port, add_one, unused); }

/* On the first core that we may use. The load takes the last. */
static void *serve(void *device) {
  cpu_set_t cores;
  int first = 0;
  sched_getaffinity(0, sizeof cores, &cores);
  while (!CPU_ISSET(first, &cores)) first++;
  CPU_ZERO(&cores);
  CPU_SET(first, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
  for (;;) rpc_handle_server(*(rpc_device_t *)device);
  return NULL;
}

int main(int argc, char **argv) {
  static rpc_device_t device;
  pthread_t thread;
  void *image = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!image) return 2;
  setenv("BENCH_LLVM19", "1", 1);
  rpc_server_init(&device, PORTS, LANES, allocate, NULL);
  rpc_register_callback(device, INCREMENT, increment, NULL);
  memcpy(dlsym(image, "__llvm_rpc_client"), rpc_get_client_buffer(device), rpc_get_client_size());
  pthread_create(&thread, NULL, serve, &device);
  return ((int (*)(int, char **))dlsym(image, "main"))(argc - 1, argv + 1);
}
