// The device functions that the driver supplies: printf, assert, malloc and free.
#include "driver.h"
#include "grid.h"

#include <cstring>

namespace standin {

// A function's result is its parameter 0.
template <typename T> static T &parameter(Lane &lane, u32 index) {
  return *(T *)in_local(lane, lane.r[index], sizeof(T), Access::Read);
}

static std::string text_at(Lane &lane, u64 address) {
  std::string text;
  while (char c = *in_generic(lane, address++, 1, Access::Read)) text += c;
  return text;
}

// It waits for the next synchronise.
static void hold(Lane &lane, std::string Context::*stream, const std::string &text) {
  std::lock_guard lock(driver_mutex);
  thread_of(lane).grid->context->*stream += text;
}

template <typename T> static T take(Lane &lane, u64 &at) {
  at = (at + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
  return *(T *)in_generic(lane, at - sizeof(T), sizeof(T), Access::Read);
}

static std::string convert(Lane &lane, std::string conversion, u64 &arguments) {
  for (size_t star; (star = conversion.find('*')) != conversion.npos;)
    conversion.replace(star, 1, format("%d", take<int>(lane, arguments)));
  const char *pattern = conversion.c_str();
  char letter = conversion.back();
  if (letter == 's') {
    u64 text = take<u64>(lane, arguments);
    return format(pattern, text ? text_at(lane, text).c_str() : "(null)");
  }
  if (strchr("aAeEfFgG", letter)) return format(pattern, take<double>(lane, arguments));
  if (!strchr("cdiouxXp", letter)) return conversion;
  if (strpbrk(pattern, "lp")) return format(pattern, take<u64>(lane, arguments));
  return format(pattern, take<int>(lane, arguments));
}

void built_in_vprintf(Lane &lane) {
  int &count = parameter<int>(lane, 0) = -1;
  if (!parameter<u64>(lane, 1)) return;
  std::string pattern = text_at(lane, parameter<u64>(lane, 1)), output;
  u64 arguments = parameter<u64>(lane, 2);
  count = 0;
  for (size_t at = 0; at < pattern.size(); at++) {
    size_t last = pattern.find_first_not_of("-+ #0123456789.*hl", at + 1);
    if (pattern[at] != '%' || last == pattern.npos) {
      output += pattern[at];
      continue;
    }
    if (pattern[last] == '%')
      output += '%';
    else
      output += convert(lane, pattern.substr(at, last + 1 - at), arguments), count++;
    at = last;
  }
  hold(lane, &Context::printed, output);
}

void built_in_assertfail(Lane &lane) {
  auto text = [&](u32 index) { return text_at(lane, parameter<u64>(lane, index)); };
  Dim block = lane.block, thread = lane.thread;
  hold(lane, &Context::asserted,
       format("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
              text(1).c_str(), parameter<u32>(lane, 2), text(3).c_str(), block.x, block.y, block.z,
              thread.x, thread.y, thread.z, text(0).c_str()));
  fault(lane, ERROR_ASSERT, "an assertion failed");
}

void built_in_malloc(Lane &lane) {
  Grid &grid = *thread_of(lane).grid;
  u64 size = parameter<u64>(lane, 1);
  bool fits = size && size <= grid.heap_limit - bytes_in(grid.context, Region::Heap);
  Region *region = fits ? allocate(Region::Heap, grid.context, size) : nullptr;
  parameter<u64>(lane, 0) = region ? region->address : 0;
}

void built_in_free(Lane &lane) {
  u64 address = parameter<u64>(lane, 0);
  if (!address) return;
  Region *region = region_at(thread_of(lane).grid->context, address);
  if (!region || region->kind != Region::Heap || region->address != address)
    fault(lane, ERROR_ILLEGAL_ADDRESS, format("it freed %#llx", address));
  release(region);
}

} // namespace standin
