// The device's address space. Each region has 4 GiB slots to itself, so a stray access misses.
#pragma once
#include "machine.h"

namespace standin {

struct Context;

struct Region {
  enum Kind {
    Allocated,  // by cuMemAlloc
    Globals,    // of a module
    Heap,       // by a kernel's malloc
    Pinned,     // by cuMemAllocHost; the one kind that has the same address on the host
    Registered, // by cuMemHostRegister
  } kind;
  Context *owner;
  u64 address, size;
  char *bytes;
  u64 host_address; // as the application knows it; 0 for device memory

  bool on_host() const { return kind >= Pinned; }
  bool holds(u64 at, u64 count) const {
    return at - address < size && count <= size - (at - address);
  }
  char *at(u64 where) const { return bytes + (where - address); }
};

// Both return null if there is no room. New device memory holds junk.
Region *allocate(Region::Kind, Context *, u64 size);
Region *register_range(Context *, char *host, u64 size);
void release(Region *);
void release_all(Context *);

// The region that this context can reach at a device address, or null.
Region *region_at(const Context *, u64 address, u64 size = 1);
Region *region_overlapping(const void *host, u64 size = 1);
u64 bytes_in(const Context *, Region::Kind);

} // namespace standin
