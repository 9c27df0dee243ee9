// Kernels that the probes run through `rpcd run`. Each thread makes CALLS calls.
#include <rpcd.h>

using rpcd::detail::Port;
using rpcd::detail::u64;

constexpr unsigned Increment = 0x63008000, Stream = 0x63008002;
constexpr unsigned Words = 127; // With its length, a string of 16 whole packets.

__device__ u64 first_start = ~0ull, finished, wrong;

__device__ u64 now() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// The last thread prints the nanoseconds since the first began, and the count of wrong replies.
template <typename Call> __device__ void measure(Call is_right) {
  const u64 me = blockIdx.x * blockDim.x + threadIdx.x;
  atomicMin(&first_start, now());
  for (u64 call = 0; call < CALLS; call++)
    if (!is_right(me << 32 | call << 8)) atomicAdd(&wrong, 1);
  __threadfence();
  if (atomicAdd(&finished, 1) + 1 == gridDim.x * blockDim.x)
    rpcd::printf("%llu %llu\n", now() - atomicAdd(&first_start, 0), atomicAdd(&wrong, 0));
}

// Few enough registers for every warp of a multiprocessor to be resident.
__global__ void __maxnreg__(32) increments() {
  measure([](u64 seed) {
    Port port(Increment);
    port.send(seed);
    return port.recv().word[0] == seed + 1;
  });
}

// No word is ever sent twice, so a stale one cannot pass.
__global__ void __maxnreg__(32) echoes() {
  measure([](u64 seed) {
    auto word = [seed](u64 index) { return (seed + index) * 0x9e3779b97f4a7c15; };
    Port port(Stream);
    port.send_string(8 * Words, [&](char *to, u64 offset, u64 count) {
      for (u64 at = 0; at < count; at += 8) *reinterpret_cast<u64 *>(to + at) = word((offset + at) / 8);
    });
    bool right = true;
    const u64 *packet = nullptr;
    for (u64 at = 0; at <= Words; at++) {
      if (at % 8 == 0) packet = port.recv().word;
      right &= packet[at % 8] == (at ? word(at - 1) : 8 * Words);
    }
    return right;
  });
}

__global__ void endless() {
  rpcd::puts("running");
  while (now()) continue;
}
