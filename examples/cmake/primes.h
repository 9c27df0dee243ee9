#pragma once

constexpr unsigned FirstPrime = 2;

__device__ bool is_prime(unsigned n);
