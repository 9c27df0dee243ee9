// count LIMIT EXPECTED: fails unless there are EXPECTED primes below LIMIT.
#include <rpcd.h>

#include "primes.h"

__device__ unsigned number(const char *digits) {
  unsigned value = 0;
  while (*digits) value = value * 10 + unsigned(*digits++ - '0');
  return value;
}

__device__ int rpcd_main(int argc, char **argv) {
  if (argc != 3) return 2;
  const unsigned limit = number(argv[1]), expected = number(argv[2]);

  unsigned found = 0;
  for (unsigned n = threadIdx.x; n - threadIdx.x < limit; n += blockDim.x)
    found += unsigned(__syncthreads_count(n < limit && is_prime(n)));

  if (threadIdx.x == 0) rpcd::printf("%u primes below %u\n", found, limit);
  return found != expected;
}
