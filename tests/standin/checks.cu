// Kernels with which tests/test_standin.py checks the stand-in itself.
#define KERNEL extern "C" __global__ void

KERNEL store(unsigned *word) { *word = 7; }
KERNEL add(unsigned *word) { atomicAdd(word, 1); }
KERNEL trap() { __trap(); }
KERNEL outside_its_mask() { __syncwarp(2); }
KERNEL masks_disagree() { __syncwarp(threadIdx.x == 1 ? 3 : 7); }

KERNEL asserts(unsigned *word) {
  printf("%s %5.1f %lld\n", "before", 1.5, 1ll << 40);
  assert(!word);
}

KERNEL wait(volatile unsigned *words) {
  words[0] = 1;
  while (!words[1]) __nanosleep(100);
}

KERNEL masks(unsigned *words) { words[threadIdx.x] = __activemask(); }

__device__ __noinline__ int descend(int depth) {
  volatile char frame[200];
  frame[depth] = 1;
  return depth ? descend(depth - 1) + frame[depth] : 0;
}

KERNEL recurse(unsigned *word) { *word = descend(*word); }

// Ends only if every block is resident.
KERNEL gather(unsigned *count) {
  if (threadIdx.x) return;
  atomicAdd(count, 1);
  while (atomicAdd(count, 0) < gridDim.x) __nanosleep(1000);
}

// Each of these is many instructions, in every rounding mode, so that a wrong one shows.
template <typename T> __device__ void evaluate(T x, double *to) {
  const T results[] = {sin(x),  cos(x), tan(x),  exp(x / 64), log(x),         log1p(x),
                       cbrt(x), erf(x), atan(x), tanh(x),     pow(x, T(1.5)), fmod(x, T(0.75))};
  for (T result : results) *to++ = result;
}

KERNEL maths(double *values) {
  double x = values[0];
  evaluate(float(x), values);
  evaluate(x, values + 12);
}

// Long chains of carries, in which additions and subtractions are mixed.
KERNEL divide(unsigned __int128 *values) { values[2 * threadIdx.x] /= values[2 * threadIdx.x + 1]; }
