// What clang makes of freestanding C, for tests/test_standin.py.
#include <gpuintrin.h>
#include <stdarg.h>

static volatile int base;
__attribute__((constructor)) static void construct(void) { base = 1000; }

static int twice(int x) { return 2 * x; }
static int negate(int x) { return -x; }
static int (*volatile operations[])(int) = {twice, negate};

static volatile struct __attribute__((packed)) {
  char tag;
  volatile int *pointer;
} unaligned = {1, &base};

__attribute__((noinline)) static long sum(int count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) total += va_arg(list, long);
  va_end(list);
  return total;
}

// Dense enough to become a jump table.
__attribute__((noinline)) static int choose(int n) {
  switch (n % 6) {
  case 0:
    return base;
  case 1:
    return base + 1;
  case 2:
    return 2 + *unaligned.pointer;
  case 3:
    return operations[1](-1003);
  case 4:
    return operations[0](502);
  default:
    return 1005;
  }
}

__gpu_kernel void compute(int *results) {
  int me = __gpu_thread_id(0);
  long big = (1l << 40) * operations[me % 2](me);
  results[me] = sum(3, big / (1l << 38), big % (me + 7), (long)choose(me));
}
