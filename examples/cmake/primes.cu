#include "primes.h"

__device__ bool is_prime(unsigned n) {
  for (unsigned divisor = 2; divisor * divisor <= n; divisor++)
    if (n % divisor == 0) return false;
  return n >= FirstPrime;
}
