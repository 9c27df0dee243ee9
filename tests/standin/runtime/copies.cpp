// Copying and filling memory.
#include "driver.h"

#include <cstring>

namespace standin {

// Without a stream, the work is done by the time the call returns.
template <typename Body>
static Result transfer(const char *name, u64 size, Stream *const *handle, Body body) {
  return in_context(format("%s %llu", name, size), [&](Context &context) {
    Stream &stream = stream_of(context, handle ? *handle : nullptr);
    if (!handle) context.wait_for_kernels();
    if (size) body(stream);
    if (!handle) synchronize(context, stream.last);
  });
}

static char *device_bytes(Stream &stream, u64 address, u64 size) {
  Region *region = region_at(stream.context, address, size);
  require(region);
  return region->at(address);
}

static bool is_pinned(const void *host, u64 size) {
  require(host);
  Region *region = region_overlapping(host);
  require(!region || u64(host) + size <= region->host_address + region->size);
  return region;
}

static void submit_copy(Stream &stream, void *to, const void *from, u64 size) {
  submit(stream, {Work::Plain, [=] { memmove(to, from, size); }});
}

static Result copy_in(const char *name, u64 to, const char *from, u64 size, Stream *const *handle) {
  return transfer(name, size, handle, [&](Stream &stream) {
    char *bytes = device_bytes(stream, to, size);
    if (is_pinned(from, size) || !handle) return submit_copy(stream, bytes, from, size);
    // Pageable memory is staged, so the caller may reuse it at once.
    submit(stream,
           {Work::Plain, [=, staged = std::string(from, size)] { staged.copy(bytes, size); }});
  });
}

static Result copy_out(const char *name, char *to, u64 from, u64 size, Stream *const *handle) {
  return transfer(name, size, handle, [&](Stream &stream) {
    bool pinned = is_pinned(to, size);
    submit_copy(stream, to, device_bytes(stream, from, size), size);
    if (!pinned && !stream.capture) synchronize(*stream.context, stream.last);
  });
}

static Result copy_within(const char *name, u64 to, u64 from, u64 size, Stream *const *handle) {
  return transfer(name, size, handle, [&](Stream &stream) {
    submit_copy(stream, device_bytes(stream, to, size), device_bytes(stream, from, size), size);
  });
}

static Result fill(const char *name, u64 to, u32 value, u32 unit, u64 count,
                   Stream *const *handle) {
  return transfer(name, count, handle, [&](Stream &stream) {
    require(to % unit == 0 && count < 1ull << 60);
    char *bytes = device_bytes(stream, to, count * unit);
    submit(stream, {Work::Plain, [=] {
                      if (unit == 1) return void(memset(bytes, value, count));
                      for (u64 i = 0; i < count; i++) memcpy(bytes + i * unit, &value, unit);
                    }});
  });
}

#define COPY(name, implementation, To, From)                                                       \
  API name##_v2(To to, From from, u64 size) {                                                      \
    return implementation(#name, to, from, size, nullptr);                                         \
  }                                                                                                \
  API name##Async_v2(To to, From from, u64 size, Stream *stream) {                                 \
    return implementation(#name "Async", to, from, size, &stream);                                 \
  }
COPY(cuMemcpyHtoD, copy_in, u64, const char *)
COPY(cuMemcpyDtoH, copy_out, char *, u64)
COPY(cuMemcpyDtoD, copy_within, u64, u64)

#define FILL(name, Unit)                                                                           \
  API name##_v2(u64 to, Unit value, u64 count) {                                                   \
    return fill(#name, to, value, sizeof value, count, nullptr);                                   \
  }                                                                                                \
  API name##Async(u64 to, Unit value, u64 count, Stream *stream) {                                 \
    return fill(#name "Async", to, value, sizeof value, count, &stream);                           \
  }
FILL(cuMemsetD8, u8)
FILL(cuMemsetD16, u16)
FILL(cuMemsetD32, u32)

API cuStreamWriteValue32_v2(Stream *handle, u64 address, u32 value, u32 flags) {
  return in_context("cuStreamWriteValue32", [&](Context &context) {
    require(flags <= 1 && address % 4 == 0);
    Stream &stream = stream_of(context, handle);
    auto *word = (u32 *)device_bytes(stream, address, 4);
    submit(stream, {Work::Plain, [=] { __atomic_store_n(word, value, __ATOMIC_RELEASE); }});
  });
}

} // namespace standin
