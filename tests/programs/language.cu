// The device language, checked by asserts. Each kernel suits any shape of whole warps.
#include <rpcd.h>

#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdint>

__device__ unsigned rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ int lane() { return int(rank()) % warpSize; }

__global__ void places() {
  rpcd::printf("%u %u %u / %u %u %u / %u %u %u / %u %u %u\n", threadIdx.x, threadIdx.y, threadIdx.z,
               blockIdx.x, blockIdx.y, blockIdx.z, blockDim.x, blockDim.y, blockDim.z, gridDim.x,
               gridDim.y, gridDim.z);
}

__global__ void barriers() {
  __shared__ unsigned cells[1024];
  for (unsigned round = 0; round < 20; round++) {
    cells[rank()] = blockIdx.x * 10000 + round + rank();
    __syncthreads();
    unsigned mirror = block_size() - 1 - rank();
    assert(cells[mirror] == blockIdx.x * 10000 + round + mirror);
    __syncthreads();
  }
  assert(__syncthreads_count(rank() % 4 == 0) == int(block_size() + 3) / 4);
  assert(__syncthreads_or(rank() == 5) && !__syncthreads_or(0));
  assert(__syncthreads_and(1) && !__syncthreads_and(rank() != 5));
  if (rank() >= 7) return; // Threads that have ended are not waited for.
  assert(__syncthreads_count(1) == 7);
}

__global__ void shuffles() {
  const int me = lane(), last = warpSize - 1;
  assert(__shfl_sync(0xffffffff, me * 3, last) == last * 3);
  assert(__shfl_sync(0xffffffff, me + 0.5, warpSize) == 0.5);
  assert(__shfl_up_sync(0xffffffff, me, 2) == (me < 2 ? me : me - 2));
  assert(__shfl_down_sync(0xffffffff, float(me), 3) == float(me + 3 > last ? me : me + 3));
  assert(__shfl_xor_sync(0xffffffff, 1ll << me % 63, 1) == 1ll << (last ? me ^ 1 : 0) % 63);
  if (warpSize == 1) return;
  assert(__shfl_sync(0xffffffff, me, 9, 8) == me / 8 * 8 + 1);
  assert(__shfl_up_sync(0xffffffff, me, 1, 8) == (me % 8 ? me - 1 : me));
  assert(__shfl_down_sync(0xffffffff, me, 1, 8) == (me % 8 < 7 ? me + 1 : me));
  assert(__shfl_xor_sync(0xffffffff, me, 8, 8) == (me & 8 ? me ^ 8 : me));
}

__global__ void votes() {
  const int me = lane();
  const std::uint64_t warp = warpSize == 64 ? UINT64_MAX : (std::uint64_t(1) << warpSize) - 1;
  const std::uint64_t evens = warp & 0x5555555555555555, mine = me % 2 ? warp ^ evens : evens;
  assert(__ballot_sync(0xffffffff, me % 2 == 0) == evens);
  assert(__any_sync(0xffffffff, me == warpSize - 1) && !__any_sync(0xffffffff, 0));
  assert(__all_sync(0xffffffff, 1) && !__all_sync(0xffffffff, me != 0));
  assert(__match_any_sync(0xffffffff, me % 2) == mine);
  int same;
  assert(__match_all_sync(0xffffffff, 7, &same) == warp && same);
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  assert(__reduce_add_sync(0xffffffff, me) == warpSize * (warpSize - 1) / 2);
  assert(__reduce_min_sync(0xffffffff, me - 5) == -5);
  assert(__reduce_max_sync(0xffffffff, me) == warpSize - 1);
#endif

  // Two halves of a warp meet apart, each under its own mask.
  auto half = __match_any_sync(0xffffffff, me % 2);
  if (me % 2)
    assert(__shfl_sync(half, me, 1) == 1);
  else
    assert(__ballot_sync(half, 1) == evens);
}

// The usual way to make one atomic of a warp's many.
__device__ void count_together(unsigned *counter) {
  auto mask = __activemask();
  if (lane() == __ffsll(mask) - 1) atomicAdd(counter, __popcll(mask));
}

__global__ void helpers() {
  __shared__ unsigned odd, even;
  odd = even = 0;
  __syncthreads();
  if (rank() % 2)
    count_together(&odd);
  else
    count_together(&even);
  __syncthreads();
  assert(odd == block_size() / 2 && even == odd);
}

// A GPU may split a warp further than this; the CPU device does not.
__global__ void divergence() {
  __shared__ unsigned scratch;
  auto whole = __activemask();
  assert(__popcll(whole) == warpSize);
  auto mine = lane() % 3 ? __activemask() : __activemask();
  assert(mine == __match_any_sync(0xffffffff, lane() % 3 != 0));
  if (lane() == 0) atomicAdd(&scratch, 1);
  assert(__activemask() == whole);
}

__device__ unsigned arrived, lock, guarded, ring, bits;
__device__ int lowest = 1, highest = -1;
__device__ double halves;

__global__ void atomics() {
  const unsigned count = gridDim.x * block_size(), me = blockIdx.x * block_size() + rank();
  atomicAdd(&halves, 0.5);
  atomicMin(&lowest, -int(me));
  atomicMax(&highest, int(me));
  atomicInc(&ring, 9);
  atomicOr(&bits, 1u << me % 32);

  while (atomicCAS(&lock, 0, 1)) continue;
  __threadfence();
  unsigned seen = *static_cast<volatile unsigned *>(&guarded);
  __threadfence();
  *static_cast<volatile unsigned *>(&guarded) = seen + 1;
  __threadfence();
  atomicExch(&lock, 0);

  // Every block waits for every other, so all of them have to be running.
  __threadfence();
  atomicAdd(&arrived, 1);
  while (atomicAdd(&arrived, 0) < count) __nanosleep(100000);
  __threadfence();
  assert(guarded == count && halves == count * 0.5 && ring == count % 10 && bits == ~0u);
  assert(lowest == 1 - int(count) && highest == int(count) - 1);
}

__device__ float3 rsqrt(float3 v) { return make_float3(::rsqrtf(v.x), rsqrt(v.y), rsqrt(v.z)); }
__device__ unsigned flat(uint3 threadIdx, dim3 blockDim) {
  return threadIdx.y * blockDim.x + threadIdx.x;
}

constexpr float Worst = INFINITY;
static_assert(offsetof(long2, y) == 8 && sizeof(std::uint_fast32_t) == 8 && UINT32_C(0) - 1 > 0);

__global__ void maths() {
  const float two = 2.0f + float(rank() / 4096);
  assert(sqrtf(two * 8) == 4 && std::fabs(rsqrtf(two * 2) - 0.5f) < 1e-6f);
  assert(std::pow(two, 10.0f) == 1024 && std::isnan(sqrtf(-two)) && std::isinf(Worst));
  assert(sinpi(two + 1) == 0 && cospi(two / 4.0) == 0 && sinpif(-two / 4) == -1 &&
         cospi(3.0) == -1);
  assert(rsqrt(make_float3(1, 1, 1)).z == 1 && flat({1, 2, 0}, dim3(8)) == 17);
  assert(fabsf(__expf(__logf(two)) - 2) < 1e-5f && fabs(std::sin(M_PI / two) - 1) < 1e-9);
  assert(min(1, -2) == -2 && max(3u, 4u) == 4 && min(two, NAN) == 2 && __saturatef(two) == 1);
  assert(__popc(0xf0) == 4 && __ffs(8) == 4 && __clz(1) == 31 && __brev(1) == 0x80000000);
  assert(__umulhi(0x80000000, 6) == 3 && __float_as_int(two) == 0x40000000);
  float4 point = make_float4(1, two, 3, 4);
  assert(point.y == 2 && alignof(float4) == 16 && sizeof(uchar3) == std::size_t(3));
}
