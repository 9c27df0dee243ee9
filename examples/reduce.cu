// Sums 1 to N in three stages, and reports each as it happens:
//
//   rpcd run --blocks 4 --threads 128 examples/reduce.cu
//
// Lanes add up with shuffles, warps through shared memory, and blocks with an atomic.
#include <rpcd.h>

constexpr unsigned long long N = 1000000;

__device__ unsigned long long total;
__device__ unsigned blocks_done;

// Lane 0 gets the sum of the warp's values.
__device__ unsigned long long warp_sum(unsigned long long value) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xffffffff, value, distance);
  return value;
}

__device__ int rpcd_main(int, char **) {
  __shared__ unsigned long long warp_sums[1024];
  const unsigned warp = threadIdx.x / warpSize, lane = threadIdx.x % warpSize;

  if (blockDim.x % warpSize != 0) {
    if (threadIdx.x == 0 && blockIdx.x == 0)
      rpcd::fprintf(rpcd::err(), "reduce: give --threads a multiple of %d\n", warpSize);
    return 2;
  }

  unsigned long long sum = 0;
  for (auto n = 1ull + blockIdx.x * blockDim.x + threadIdx.x; n <= N; n += gridDim.x * blockDim.x)
    sum += n;

  sum = warp_sum(sum);
  if (lane == 0) {
    warp_sums[warp] = sum;
    rpcd::printf("block %u, warp %u: %llu\n", blockIdx.x, warp, sum);
  }
  __syncthreads();
  if (threadIdx.x != 0) return 0;

  for (unsigned other = 1; other < blockDim.x / warpSize; other++) sum += warp_sums[other];
  rpcd::printf("block %u: %llu\n", blockIdx.x, sum);

  atomicAdd(&total, sum);
  __threadfence(); // Whoever sees that we are done also sees our share of the total.
  if (atomicAdd(&blocks_done, 1) == gridDim.x - 1)
    rpcd::printf("total: %llu\n", atomicAdd(&total, 0));
  return 0;
}
