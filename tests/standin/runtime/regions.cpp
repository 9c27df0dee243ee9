#include "regions.h"

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

namespace standin {

// Below where Linux puts programs and mappings, so that no host address is a device's by chance.
constexpr u64 FirstSlot = 0x1000, SlotCount = 0x4000;

static std::atomic<Region *> slots[SlotCount];
static std::mutex regions_mutex;
static auto &regions = *new std::set<Region *>;

// Slots are taken in turn, so a freed address stays bad for a long time.
static u64 find_room(u64 size) {
  static u64 next;
  u64 wanted = (size >> 32) + 1;
  for (u64 tried = 0, found = 0; tried < 2 * SlotCount; tried++) {
    if (next == SlotCount) next = found = 0;
    found = slots[next++] ? 0 : found + 1;
    if (found == wanted) return (FirstSlot + next - wanted) << 32;
  }
  return 0;
}

static void fill_slots(const Region &region, Region *value) {
  for (u64 slot = region.address >> 32; slot <= (region.address + region.size) >> 32; slot++)
    slots[slot - FirstSlot] = value;
}

static Region *add(const Region &region) {
  Region *added = *regions.insert(new Region(region)).first;
  fill_slots(region, added);
  return added;
}

static char *map(void *where, u64 size, int flags, int file = -1) {
  flags |= MAP_PRIVATE | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
  void *bytes = mmap(where, size, PROT_READ | PROT_WRITE, flags, file, 0);
  return bytes == MAP_FAILED ? nullptr : static_cast<char *>(bytes);
}

// Private mappings of one file of junk: they cost nothing until they are written.
static char *map_junk(u64 size) {
  constexpr u64 Chunk = 2 << 20;
  static const int junk = [] {
    int file = memfd_create("stand-in junk", MFD_CLOEXEC);
    return write(file, std::string(Chunk, '\xa5').data(), Chunk) == Chunk ? file : -1;
  }();
  char *bytes = map(nullptr, size, 0);
  for (u64 at = 0; bytes && at < size; at += Chunk)
    map(bytes + at, std::min(Chunk, size - at), MAP_FIXED, junk);
  return bytes;
}

Region *allocate(Region::Kind kind, Context *owner, u64 size) {
  std::lock_guard lock(regions_mutex);
  u64 address = size >> 44 ? 0 : find_room(size + 256);
  if (!address) return nullptr;
  if (kind == Region::Pinned) { // Zeros, on which LLVM 22's server relies.
    char *bytes = map((void *)address, size, MAP_FIXED_NOREPLACE);
    return bytes ? add({kind, owner, address, size, bytes, address}) : nullptr;
  }
  // CUDA promises an alignment of 256, so there is no more than that.
  char *bytes = map_junk(size);
  return bytes ? add({kind, owner, address + 256, size, bytes, 0}) : nullptr;
}

Region *register_range(Context *owner, char *host, u64 size) {
  std::lock_guard lock(regions_mutex);
  u64 offset = u64(host) % getpagesize(), address = find_room(offset + size);
  if (!address) return nullptr;
  // Pinned pages outlive the application's mapping. Only shared ones can be mapped again.
  auto *again = (char *)mremap(host - offset, 0, offset + size, MREMAP_MAYMOVE);
  char *bytes = again == MAP_FAILED ? host : again + offset;
  return add({Region::Registered, owner, address + offset, size, bytes, u64(host)});
}

static void remove(Region *region) {
  fill_slots(*region, nullptr);
  u64 offset = u64(region->bytes) % getpagesize();
  if (region->kind != Region::Registered || u64(region->bytes) != region->host_address)
    munmap(region->bytes - offset, offset + region->size);
  regions.erase(region);
  delete region;
}

void release(Region *region) {
  std::lock_guard lock(regions_mutex);
  remove(region);
}

void release_all(Context *owner) {
  std::lock_guard lock(regions_mutex);
  for (auto at = regions.begin(); at != regions.end();)
    if (Region *region = *at++; region->owner == owner) remove(region);
}

Region *region_at(const Context *context, u64 address, u64 size) {
  u64 slot = (address >> 32) - FirstSlot;
  Region *region = slot < SlotCount ? slots[slot].load(std::memory_order_acquire) : nullptr;
  bool reachable = region && (region->owner == context || region->on_host());
  return reachable && region->holds(address, size) ? region : nullptr;
}

Region *region_overlapping(const void *host, u64 size) {
  std::lock_guard lock(regions_mutex);
  for (Region *region : regions)
    if (region->on_host() && u64(host) < region->host_address + region->size &&
        region->host_address < u64(host) + size)
      return region;
  return nullptr;
}

u64 bytes_in(const Context *owner, Region::Kind kind) {
  std::lock_guard lock(regions_mutex);
  u64 total = 0;
  for (Region *region : regions)
    if (region->owner == owner && region->kind == kind) total += region->size;
  return total;
}

} // namespace standin
