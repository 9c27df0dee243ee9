// The device language on the CPU. The compiler reads this before each source.
#pragma once

#include <assert.h>
#include <math.h>
#include <stddef.h>

#define RPCD_CPU 1

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ // Empty, because the C++ library uses the same word inside attributes.
#define __align__(bytes) __attribute__((aligned(bytes)))

// An OS thread runs one block at a time, from its start to its end.
#define __shared__ thread_local

#include "runtime.h"

static const dim3 &blockDim = rpcd::cpu::shape.block, &gridDim = rpcd::cpu::shape.grid;
static const int &warpSize = rpcd::cpu::shape.lanes;

extern "C" int rpcd_main(int, char **);

// CUDA has these without any header. Here they are the host's own, and do not pass through rpcd.
extern "C" {
int printf(const char *format, ...);
void *malloc(size_t size) noexcept;
void free(void *block) noexcept;
void *memcpy(void *to, const void *from, size_t size) noexcept;
void *memset(void *to, int byte, size_t size) noexcept;
}

inline void __nanosleep(unsigned nanoseconds) { rpcd::cpu::sleep(nanoseconds); }
inline long long clock64() { return static_cast<long long>(rpcd::cpu::now()); }
[[noreturn]] inline void __trap() { rpcd::cpu::fault("called __trap"); }
template <typename T> T __ldg(const T *address) { return *address; }

#include "atomics.h"
#include "maths.h"
#include "platform.h"
#include "vectors.h"
#include "warp.h"
