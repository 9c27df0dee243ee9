// Draws the Mandelbrot set, and writes the picture from device code:
//
//   rpcd run --blocks 8 --threads 64 examples/mandelbrot.cu mandelbrot.ppm
//
// Blocks take rows in turn. The last block to finish writes the file.
#include <rpcd.h>

#include <cmath>
#include <cstdint>

constexpr unsigned Width = 640, Height = 480, MaxSteps = 256;

struct Pixel {
  std::uint8_t red, green, blue;
};

__device__ Pixel picture[Height][Width];
__device__ unsigned blocks_done;

__device__ Pixel colour_at(float real, float imaginary) {
  float x = 0, y = 0;
  for (unsigned step = 0; step < MaxSteps; step++) {
    if (x * x + y * y > 4) {
      float heat = std::sqrt(float(step) / MaxSteps);
      return {std::uint8_t(255 * heat), std::uint8_t(255 * heat * heat),
              std::uint8_t(64 + 128 * (1 - heat))};
    }
    float next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
  }
  return {0, 0, 0};
}

__device__ bool save(const char *path) {
  rpcd::File *file = rpcd::fopen(path, "wb");
  if (!file) return false;
  rpcd::fprintf(file, "P6\n%u %u\n255\n", Width, Height);
  bool whole = rpcd::fwrite(picture, sizeof picture, 1, file) == 1;
  return rpcd::fclose(file) == 0 && whole; // A full disk may show only now.
}

__device__ int rpcd_main(int argc, char **argv) {
  const char *path = argc > 1 ? argv[1] : "mandelbrot.ppm";

  for (unsigned row = blockIdx.x; row < Height; row += gridDim.x)
    for (unsigned column = threadIdx.x; column < Width; column += blockDim.x)
      picture[row][column] =
          colour_at(-2.2f + 3.2f * float(column) / Width, -1.2f + 2.4f * float(row) / Height);

  __threadfence(); // Our pixels come before our block counts as done.
  __syncthreads();
  if (threadIdx.x != 0 || atomicAdd(&blocks_done, 1) != gridDim.x - 1) return 0;
  __threadfence();

  if (!save(path)) {
    rpcd::fprintf(rpcd::err(), "mandelbrot: cannot write %s\n", path);
    return 1;
  }
  rpcd::printf("wrote %s, %u by %u\n", path, Width, Height);
  return 0;
}
