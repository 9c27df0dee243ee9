// Allocating, registering and freeing. Each of them waits for running kernels.
#include "driver.h"

#include <sys/mman.h>
#include <unistd.h>

namespace standin {

enum HostFlag { Portable = 1, DeviceMap = 2, WriteCombined = 4 };

static u64 address_of(Region *region) {
  require(region, ERROR_OUT_OF_MEMORY);
  return region->address;
}

static void release_at(Context &context, u64 address, Region::Kind kind) {
  context.wait_for_kernels();
  context.wait_for_everything();
  Region *region = region_at(&context, address);
  require(region && region->kind == kind && region->address == address);
  release(region);
}

API cuMemGetInfo_v2(u64 *free, u64 *total) {
  return in_context("cuMemGetInfo", [&](Context &context) {
    output(free) = context.free_memory();
    output(total) = settings().memory;
  });
}

API cuMemAlloc_v2(u64 *address, u64 size) {
  return in_context(format("cuMemAlloc %llu", size), [&](Context &context) {
    require(address && size);
    context.wait_for_kernels();
    require(size <= context.free_memory(), ERROR_OUT_OF_MEMORY);
    *address = address_of(allocate(Region::Allocated, &context, size));
  });
}

API cuMemFree_v2(u64 address) {
  return in_context("cuMemFree", [&](Context &context) {
    if (address) release_at(context, address, Region::Allocated);
  });
}

static Result allocate_pinned(const char *name, u64 *host, u64 size, u32 flags) {
  return in_context(format("%s %llu", name, size), [&](Context &context) {
    require(host && !(flags & ~(Portable | DeviceMap | WriteCombined)));
    context.wait_for_kernels();
    *host = size ? address_of(allocate(Region::Pinned, &context, size)) : 0;
  });
}

API cuMemAllocHost_v2(u64 *host, u64 size) {
  return allocate_pinned("cuMemAllocHost", host, size, 0);
}

API cuMemHostAlloc(u64 *host, u64 size, u32 flags) {
  return allocate_pinned("cuMemHostAlloc", host, size, flags);
}

API cuMemFreeHost(u64 host) {
  return in_context("cuMemFreeHost", [&](Context &context) {
    if (host) release_at(context, host, Region::Pinned);
  });
}

API cuMemHostRegister_v2(char *host, u64 size, u32 flags) {
  return in_context(format("cuMemHostRegister %llu %u", size, flags), [&](Context &context) {
    require(host && size && flags < 16);
    require(attribute(CanRegister) && !(flags & ~(Portable | DeviceMap)), ERROR_NOT_SUPPORTED);
    require(attribute(CanMapHostMemory) || !(flags & DeviceMap), ERROR_NOT_SUPPORTED);
    u64 offset = u64(host) % getpagesize();
    require(!msync(host - offset, offset + size, MS_ASYNC)); // Is it all mapped?
    context.wait_for_kernels();
    require(!region_overlapping(host, size), ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    address_of(register_range(&context, host, size));
  });
}

API cuMemHostUnregister(char *host) {
  return in_context("cuMemHostUnregister", [&](Context &context) {
    Region *region = region_overlapping(host);
    require(region && region->kind == Region::Registered && region->host_address == u64(host),
            ERROR_HOST_MEMORY_NOT_REGISTERED);
    release_at(context, region->address, Region::Registered);
  });
}

API cuMemHostGetDevicePointer_v2(u64 *address, char *host, u32 flags) {
  return in_context("cuMemHostGetDevicePointer", [&](Context &) {
    require(attribute(CanMapHostMemory), ERROR_NOT_SUPPORTED);
    Region *region = region_overlapping(host);
    require(region && !flags);
    output(address) = region->address + (u64(host) - region->host_address);
  });
}

} // namespace standin
