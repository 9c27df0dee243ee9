// What device code can ask of the runtime. Both are linked into every image.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : x(nx), y(ny), z(nz) {}
  constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#pragma GCC visibility push(hidden)

// Where the running lane is. Every switch between fibers updates these, and `lane_id`.
extern __thread uint3 threadIdx, blockIdx;

namespace rpcd::cpu {

using Mask = unsigned long long;

extern __thread unsigned lane_id;

struct Shape {
  dim3 block, grid;
  int lanes;
};
extern Shape shape;

// What lanes work out from their values when they meet.
enum class Meeting {
  Shuffle, // the value of the lane `source`
  Ballot,  // the lanes whose value is not zero
  Match,   // the lanes whose value equals ours
};

// Each of these lets the block's other lanes run.
void yield();
void idle(); // as yield, from a lane that only waits for another OS thread or the host
void sleep(unsigned nanoseconds);
Mask gather(unsigned long site); // the lanes of our warp that come with the same site
Mask meet(Meeting meeting, Mask lanes, Mask value, unsigned source = 0);
unsigned barrier(bool vote); // counts the block's votes

// Mixes the calls that led here into `site`, so that two uses of one helper are two sites.
unsigned long call_path(unsigned long site);

[[noreturn]] void end_thread();
[[noreturn]] void fault(const char *what);

unsigned long long now(); // nanoseconds
void ring();

// printf's arguments as an NVIDIA GPU would lay them out, in memory from malloc.
unsigned *pack_arguments(const char *format, __builtin_va_list *list);

} // namespace rpcd::cpu
#pragma GCC visibility pop
