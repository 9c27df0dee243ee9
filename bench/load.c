/* A plain image for 32 lanes, in the 552-byte layout. One thread steps many warps through the same
 * call, checks every result, and writes the microseconds that a call took to a file.
 *
 *   load.so WORKLOAD WARPS LANES CALLS LINK_NS RESULT_FILE
 *
 * LINK_NS stands for the bus: a warp sees each reply that much later. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WIDTH = 32, SLOT = 64, HEAD = 56 };
enum { WRITE = 0x63000002, PRINTF = 0x63000015, INCREMENT = 0x63008000 };

struct header {
  uint64_t mask;
  uint32_t opcode;
};

struct {
  uint32_t ports;
  uint32_t *server_flags, *client_flags;
  struct header *headers;
  uint8_t (*slots)[SLOT];
  uint8_t locks[512];
} __llvm_rpc_client;
#define client __llvm_rpc_client

struct arguments {
  int step;
  uint64_t name;
  double loss;
};

/* The packets that each lane sends in one call, and what it must get in the end. */
static uint8_t script[40][SLOT];
static int steps;
static uint32_t opcode, expected;

static void add_string(const void *data, uint64_t size) {
  memcpy(script[steps], &size, sizeof size);
  memcpy(script[steps++] + sizeof size, data, size < HEAD ? size : HEAD);
  for (uint64_t at = HEAD; at < size; at += SLOT)
    memcpy(script[steps++], (const char *)data + at, size - at < SLOT ? size - at : SLOT);
}

static void write_script(const char *workload) {
  if (!strcmp(workload, "increment")) {
    opcode = INCREMENT, script[steps++][0] = 41, expected = 42;
  } else if (!strcmp(workload, "write")) {
    char text[1000];
    memset(text, 'x', sizeof text);
    text[sizeof text - 1] = '\n';
    opcode = WRITE, expected = sizeof text;
    add_string(text, sizeof text);
  } else {
    static const char format[] = "step %d of %s: loss %.4f\n";
    struct arguments arguments = {.name = 0x500000000000};
    opcode = PRINTF, expected = (uint32_t)snprintf(NULL, 0, format, 1000, "solver", 0.0);
    add_string(format, sizeof format);
    add_string(&arguments, sizeof arguments);
    add_string("solver", sizeof "solver");
  }
}

/* Every line differs, and all have one length. */
static void vary(struct arguments *arguments) {
  static unsigned count;
  count++;
  arguments->step = (int)(1000 + count % 9000);
  arguments->loss = count % 9973 / 1e4;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The last core that we may use. The peer's server takes the first. */
static void take_a_core(void) {
  cpu_set_t cores;
  int last = CPU_SETSIZE - 1;
  sched_getaffinity(0, sizeof cores, &cores);
  while (!CPU_ISSET(last, &cores)) last--;
  CPU_ZERO(&cores);
  CPU_SET(last, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv) {
  if (argc != 7) return 2;
  int warps = atoi(argv[2]), lanes = atoi(argv[3]);
  long calls = atol(argv[4]), started = 0, finished = 0;
  uint64_t link = strtoull(argv[5], NULL, 10);
  uint32_t opcode_bits = getenv("BENCH_LLVM19") ? 0xffff : ~0u;
  if (client.ports < (uint32_t)warps) return 3;
  write_script(argv[1]);
  take_a_core();

  int *at = calloc(warps, sizeof *at);
  uint64_t *due = calloc(warps, sizeof *due), begin = now();
  while (finished < calls) {
    uint64_t time = link ? now() : 0;
    for (int warp = 0; warp < warps; warp++) {
      uint8_t(*slots)[SLOT] = client.slots + warp * WIDTH;
      uint32_t flag = client.client_flags[warp];
      if (__atomic_load_n(client.server_flags + warp, __ATOMIC_ACQUIRE) != flag) continue;
      if (link && at[warp]) {
        if (!due[warp]) due[warp] = time + link;
        if (time < due[warp]) continue;
        due[warp] = 0;
      }
      if (at[warp] == steps) {
        for (int lane = 0; lane < lanes; lane++)
          if (memcmp(slots[lane], &expected, sizeof expected)) return 4;
        finished++, at[warp] = 0;
      }
      if (!at[warp]) {
        if (started == calls) continue;
        started++;
        client.headers[warp] = (struct header){(1ull << lanes) - 1, opcode & opcode_bits};
      }
      for (int lane = 0; lane < lanes; lane++) {
        memcpy(slots[lane], script[at[warp]], SLOT);
        if (opcode == PRINTF && at[warp] == 1) vary((struct arguments *)(slots[lane] + 8));
      }
      at[warp]++;
      __atomic_store_n(client.client_flags + warp, flag ^ 1, __ATOMIC_RELEASE);
    }
  }

  double microseconds = (double)(now() - begin) / 1e3 / (double)calls;
  FILE *result = fopen(argv[6], "w");
  return !result || fprintf(result, "%f\n", microseconds) < 0 || fclose(result);
}
