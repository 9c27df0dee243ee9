// Primary contexts, the only kind there is here.
#include "driver.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace standin {

void Context::wait_for_kernels() {
  for (Stream *stream : streams) forbid_capture(*stream);
  wait_until([this] { return !kernels; });
  deliver_output();
  check();
}

void Context::wait_for_everything() {
  for (size_t i = 0; i < streams.size(); i++)
    wait_until([mark = streams[i]->last] { return mark.reached(); });
  deliver_output();
}

void Context::deliver_output() {
  fwrite(printed.data(), 1, printed.size(), stdout);
  fwrite(asserted.data(), 1, asserted.size(), stderr);
  printed.clear(), asserted.clear();
}

u64 Context::free_memory() const {
  u64 used = bytes_in(this, Region::Allocated) + bytes_in(this, Region::Globals);
  return settings().memory - std::min(used, settings().memory);
}

static Context &primary(int device) {
  static auto &contexts = *new std::vector<Context>(settings().visible.size());
  check_device(device);
  contexts[device].device = device;
  return contexts[device];
}

// Returns a descriptor to hold while the context lives, or -1.
static int claim_gpu(int gpu) {
  enum { Prohibited = 2, ExclusiveProcess };
  require(attribute(ComputeMode) != Prohibited, ERROR_DEVICE_UNAVAILABLE);
  if (attribute(ComputeMode) != ExclusiveProcess) return -1;
  int file = open(settings().lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  require(file >= 0, ERROR_OPERATING_SYSTEM);
  struct flock one_byte = {F_WRLCK, SEEK_SET, gpu, 1, 0};
  if (!fcntl(file, F_OFD_SETLK, &one_byte)) return file;
  close(file);
  throw ERROR_DEVICE_UNAVAILABLE;
}

static void activate(Context &context) {
  context.exclusive_lock = claim_gpu(settings().visible[context.device]);
  context.limits[StackSize] = 1024;
  context.limits[PrintfSize] = 1 << 20;
  context.limits[HeapSize] = 8 << 20;
  create_stream(context, true);
  add_handle(&context, Context::kind);
}

// The error stays: only a new process recovers from a fault.
static void deactivate(Context &context) {
  context.wait_for_everything();
  context.streams.clear();
  remove_handles(&context);
  release_all(&context);
  if (context.exclusive_lock >= 0) close(context.exclusive_lock);
}

API cuDevicePrimaryCtxRetain(Context **handle, int device) {
  return api(format("cuDevicePrimaryCtxRetain %d", device), [&] {
    Context &context = primary(device);
    require(handle);
    context.check();
    if (!context.references) activate(context);
    context.references++;
    *handle = &context;
  });
}

API cuDevicePrimaryCtxRelease_v2(int device) {
  return api(format("cuDevicePrimaryCtxRelease %d", device), [&] {
    Context &context = primary(device);
    require(context.references, ERROR_INVALID_CONTEXT);
    if (context.references == 1) deactivate(context);
    context.references--;
  });
}

API cuDevicePrimaryCtxSetFlags_v2(int device, u32 flags) {
  return api(format("cuDevicePrimaryCtxSetFlags %d %u", device, flags), [&] {
    require(flags <= 0xff && __builtin_popcount(flags & 7) <= 1); // one way of scheduling
    primary(device).flags = flags;
  });
}

API cuDevicePrimaryCtxGetState(int device, u32 *flags, int *active) {
  return api(format("cuDevicePrimaryCtxGetState %d", device), [&] {
    output(flags) = primary(device).flags;
    output(active) = primary(device).references > 0;
  });
}

static Context &valid_context(Context *context) {
  require(is_handle(context, Context::kind), ERROR_INVALID_CONTEXT);
  return *context;
}

API cuCtxSetCurrent(Context *context) {
  return api("cuCtxSetCurrent", [&] {
    if (context) valid_context(context);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
  });
}

API cuCtxGetCurrent(Context **context) {
  return api("cuCtxGetCurrent",
             [&] { output(context) = context_stack.empty() ? nullptr : context_stack.back(); });
}

API cuCtxPushCurrent_v2(Context *context) {
  return api("cuCtxPushCurrent", [&] { context_stack.push_back(&valid_context(context)); });
}

API cuCtxPopCurrent_v2(Context **context) {
  return api("cuCtxPopCurrent", [&] {
    require(!context_stack.empty(), ERROR_INVALID_CONTEXT);
    if (context) *context = context_stack.back();
    context_stack.pop_back();
  });
}

static Context &given_or_current(Context *context) {
  return context ? valid_context(context) : current_context();
}

API cuCtxGetDevice_v2(int *device, Context *context) {
  return api("cuCtxGetDevice", [&] { output(device) = given_or_current(context).device; });
}

API cuCtxSynchronize_v2(Context *handle) {
  return api("cuCtxSynchronize", [&] {
    Context &context = given_or_current(handle);
    for (Stream *stream : context.streams) forbid_capture(*stream);
    context.wait_for_everything();
    context.check();
  });
}

API cuCtxGetDevice(int *device) { return cuCtxGetDevice_v2(device, nullptr); }
API cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

API cuCtxGetFlags(u32 *flags) {
  return in_context("cuCtxGetFlags", [&](Context &context) { output(flags) = context.flags; });
}

API cuCtxGetLimit(u64 *value, u32 limit) {
  return in_context(format("cuCtxGetLimit %u", limit), [&](Context &context) {
    require(limit <= HeapSize, ERROR_UNSUPPORTED_LIMIT);
    output(value) = context.limits[limit];
  });
}

API cuCtxSetLimit(u32 limit, u64 value) {
  return in_context(format("cuCtxSetLimit %u %llu", limit, value), [&](Context &context) {
    require(limit <= HeapSize, ERROR_UNSUPPORTED_LIMIT);
    require(limit != StackSize || value <= 512 << 10);
    context.wait_for_kernels();
    // Every thread that can be resident gets its stack beforehand.
    u64 needed = limit == StackSize ? value * Processors * 2048 : value;
    require(needed <= context.free_memory(), ERROR_OUT_OF_MEMORY);
    context.limits[limit] = value;
  });
}

} // namespace standin
