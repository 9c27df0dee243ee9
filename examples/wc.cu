// Counts lines, words and bytes, in files or in standard input:
//
//   rpcd run --threads 64 examples/wc.cu README.md examples/wc.cu
//   echo one two three | rpcd run --threads 64 examples/wc.cu
//
// One thread reads a chunk into shared memory, and then the whole block counts it.
#include <rpcd.h>

constexpr unsigned ChunkSize = 16384;

__device__ bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Called by every thread of the block. False if the stream could not be read.
__device__ bool count(rpcd::File *stream, const char *name) {
  __shared__ char text[1 + ChunkSize]; // text[0] is the byte before the chunk
  __shared__ unsigned size;
  __shared__ unsigned long long lines, words, bytes;
  const bool first = threadIdx.x == 0;

  if (first) lines = words = bytes = 0, size = 0, text[0] = ' ';
  for (;;) {
    if (first) {
      text[0] = text[size];
      size = unsigned(rpcd::fread(text + 1, 1, ChunkSize, stream));
      bytes += size;
    }
    __syncthreads();
    if (size == 0) break;

    unsigned long long my_lines = 0, my_words = 0;
    for (unsigned i = 1 + threadIdx.x; i <= size; i += blockDim.x) {
      my_lines += text[i] == '\n';
      my_words += is_space(text[i - 1]) && !is_space(text[i]);
    }
    atomicAdd(&lines, my_lines);
    atomicAdd(&words, my_words);
    __syncthreads();
  }

  const bool failed = __syncthreads_or(first && rpcd::ferror(stream));
  if (first && !failed) rpcd::printf("%7llu %7llu %7llu %s\n", lines, words, bytes, name);
  return !failed;
}

__device__ int rpcd_main(int argc, char **argv) {
  __shared__ rpcd::File *file;
  const bool first = threadIdx.x == 0;
  if (argc == 1) return blockIdx.x == 0 && !count(rpcd::in(), "-");

  int status = 0;
  for (int i = 1 + int(blockIdx.x); i < argc; i += int(gridDim.x)) { // Blocks share out the files.
    if (first) file = rpcd::fopen(argv[i], "r");
    __syncthreads();
    if (!file || !count(file, argv[i])) {
      if (first) rpcd::fprintf(rpcd::err(), "wc: cannot read %s\n", argv[i]);
      status = 1;
    }
    if (first && file) rpcd::fclose(file);
    __syncthreads();
  }
  return status;
}
