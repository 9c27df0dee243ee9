// What one thread does alone: its calls, and its accesses to memory.
#include "grid.h"
#include "regions.h"
#include "settings.h"

#include <cstring>

namespace standin {

u64 Stack::push(u64 count) {
  u64 offset = (size + 63) / 64 * 64;
  size = offset + count;
  if (size >= capacity) bytes = (char *)realloc(bytes, capacity = size + capacity + 64);
  return offset;
}

// The driver sizes the stack for any chain of distinct functions, so only recursion can overflow.
static void check_stack(Thread &t, const Function &function, u64 depth) {
  if (depth <= t.grid->stack_limit) return;
  for (const Frame &frame : t.frames)
    if (frame.function == &function) fault(t, ERROR_ILLEGAL_ADDRESS, "its stack overflowed");
}

static void resume(Thread &t) {
  t.r = (u64 *)(t.registers.bytes + t.frames.back().registers);
  t.frame = t.frames.back().variables;
}

Code enter(Thread &t, const Function &function, Code back) {
  u64 depth = function.local_size + (t.frames.empty() ? 0 : t.frames.back().depth + 16);
  check_stack(t, function, depth);
  u64 registers = t.registers.push(8 * function.registers);
  u64 variables = t.local.push(function.frame_size);
  t.frames.push_back({&function, back, registers, variables, depth});
  resume(t);
  memset(t.local.bytes + variables, 0xa5, function.frame_size);
  return t.code + function.entry;
}

Code call(Lane &lane, u64 address, const u64 *parameters, u32 count, Code back) {
  Thread &t = thread_of(lane);
  const Image &image = *t.grid->image;
  u64 index = (address - code_window) / 16;
  if (address % 16 || index >= image.function_count || image.functions[index].is_kernel)
    fault(t, ERROR_INVALID_PC, format("it called %#llx", address));
  const Function &function = image.functions[index];
  // A call may leave out an empty list of variable arguments.
  bool omitted = count + 1 == function.parameter_count && !function.parameters[count].size;
  if (count < function.parameter_count && !omitted)
    fault(t, ERROR_LAUNCH_FAILED, format("%s takes more parameters", function.name), true);
  Code entry = enter(t, function, back);
  for (u32 i = 0; i < function.parameter_count; i++) t.r[i] = i < count ? parameters[i] : t.frame;
  return entry;
}

Code leave(Lane &lane) {
  Thread &t = thread_of(lane);
  if (t.frames.size() == 1) return end(t);
  Frame frame = t.frames.back();
  t.frames.pop_back();
  t.registers.size = frame.registers, t.local.size = frame.variables;
  resume(t);
  return frame.back;
}

Code end(Lane &lane) {
  Thread &t = thread_of(lane);
  t.yields = true;
  t.warp->live ^= 1u << t.id;
  t.home->live--;
  t.grid->progressed = true;
  settle(*t.home, *t.warp);
  return nullptr;
}

void trap(Lane &lane) { fault(lane, ERROR_LAUNCH_FAILED, "it trapped"); }
void bad_branch(Lane &lane) { fault(lane, ERROR_INVALID_PC, "it branched beyond a table"); }

static void check_access(Thread &t, const char *space, u64 address, u32 size, bool inside) {
  if (inside && !(address & (size - 1))) return;
  fault(t, inside ? ERROR_MISALIGNED_ADDRESS : ERROR_ILLEGAL_ADDRESS,
        format("%u bytes at %s address %#llx", size, space, address));
}

static void note(Thread &t, Access access) {
  if (access == Access::Write) t.grid->progressed = true, t.patient = false;
}

char *in_global(Lane &lane, u64 address, u32 size, Access access) {
  Thread &t = thread_of(lane);
  Region *region = region_at(t.grid->context, address, size);
  check_access(t, "global", address, size, region);
  if (access == Access::Update && region->on_host() && !attribute(HostAtomics))
    fault(t, ERROR_INVALID_ADDRESS_SPACE, "an atomic on host memory is not atomic", true);
  note(t, access);
  return region->at(address);
}

char *in_shared(Lane &lane, u64 address, u32 size, Access access) {
  Thread &t = thread_of(lane);
  std::string &shared = t.home->shared;
  check_access(t, "shared", address, size,
               address < shared.size() && address + size <= shared.size());
  note(t, access);
  return shared.data() + address;
}

char *in_local(Lane &lane, u64 address, u32 size, Access access) {
  Thread &t = thread_of(lane);
  check_access(t, "local", address, size, address < t.local.size && address + size <= t.local.size);
  if (access == Access::Update) fault(t, ERROR_INVALID_ADDRESS_SPACE, "an atomic on local memory");
  return t.local.bytes + address;
}

char *in_generic(Lane &lane, u64 address, u32 size, Access access) {
  switch (window(address)) {
  case shared_window:
    return in_shared(lane, address - shared_window, size, access);
  case local_window:
    return in_local(lane, address - local_window, size, access);
  default:
    return in_global(lane, address, size, access);
  }
}

} // namespace standin
