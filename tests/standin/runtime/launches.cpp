// Checking a launch, and queueing it.
#include "driver.h"
#include "grid.h"

namespace standin {

static bool fits(Dim shape, Attribute limit_x) {
  auto within = [](u32 size, int limit) { return size && size <= u32(attribute(limit)); };
  return within(shape.x, limit_x) && within(shape.y, limit_x + 1) && within(shape.z, limit_x + 2);
}

static void check_shape(const Function &f, Dim blocks, Dim threads, u32 shared) {
  require(fits(blocks, MaxGridX) && fits(threads, MaxBlockX));
  require(threads.volume() <= std::min<u32>(f.most_threads, attribute(MaxThreadsPerBlock)));
  require(u64(shared) + f.shared_size <= u32(attribute(SharedPerBlock)));
  auto [x, y, z] = f.required_threads;
  require(!x || (threads.x == x && threads.y == y && threads.z == z));
}

// They come either one by one, or in a buffer that `extra` describes.
static std::string pack_parameters(const Function &f, char **each, char **extra) {
  enum { End, Buffer, BufferSize };
  require(!each || !extra);
  if (!f.parameter_count) return "";
  const Parameter &last = f.parameters[f.parameter_count - 1];
  std::string packed(last.offset + last.size, '\0');
  if (each) {
    for (u32 i = 0; i < f.parameter_count; i++) {
      require(each[i]);
      packed.replace(f.parameters[i].offset, f.parameters[i].size, each[i], f.parameters[i].size);
    }
    return packed;
  }
  char *given[3] = {};
  for (; extra && u64(*extra) != End; extra += 2) {
    require(u64(*extra) <= BufferSize);
    given[u64(*extra)] = extra[1];
  }
  require(given[Buffer] && given[BufferSize]);
  u64 size = *(u64 *)given[BufferSize];
  require(size >= packed.size() && size < packed.size() + 16, ERROR_LAUNCH_OUT_OF_RESOURCES);
  return packed.assign(given[Buffer], packed.size());
}

static void run_logged(const Launch &launch) {
  log(format("kernel-start %s", launch.kernel->name));
  Result result = run(launch);
  log(format("kernel-end %s %d", launch.kernel->name, result));
  Result none = SUCCESS;
  launch.context->error.compare_exchange_strong(none, result);
}

API cuLaunchKernel(Kernel *kernel, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z,
                   u32 shared, Stream *handle, char **parameters, char **extra) {
  Dim blocks = {grid_x, grid_y, grid_z}, threads = {x, y, z};
  std::string name = format("cuLaunchKernel %u,%u,%u %u,%u,%u", grid_x, grid_y, grid_z, x, y, z);
  return in_context(name, [&](Context &context) {
    require(valid(kernel).context == &context, ERROR_INVALID_HANDLE);
    Stream &stream = stream_of(context, handle);
    const Function &function = *kernel->function;
    check_shape(function, blocks, threads, shared);
    Launch launch = {.context = &context,
                     .image = kernel->module->image,
                     .kernel = &function,
                     .data = kernel->module->globals->address,
                     .blocks = blocks,
                     .threads = threads,
                     .dynamic_shared = shared,
                     .stack_limit = context.limits[StackSize],
                     .heap_limit = context.limits[HeapSize],
                     .parameters = pack_parameters(function, parameters, extra)};
    submit(stream, {Work::Kernel, [launch] { run_logged(launch); }});
    if (settings().launch_blocking && !stream.capture) synchronize(context, stream.last);
  });
}

API cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, Kernel *kernel, int threads, u64) {
  return in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", [&](Context &) {
    require(threads > 0);
    bool allowed = u32(threads) <= valid(kernel).function->most_threads;
    output(count) = allowed ? blocks_per_processor(threads) : 0;
  });
}

} // namespace standin
