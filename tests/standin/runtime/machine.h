// What a translated image and the library know of each other. It includes nothing, for speed.
#pragma once

namespace standin {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 Processors = 4;

struct Lane;
using Code = const u32 *;            // the index of a step, then its operands
using Step = Code (*)(Lane &, Code); // returns what to run next

struct Dim {
  u32 x, y, z;

  u64 volume() const { return u64(x) * y * z; }
};

struct Parameter {
  u32 offset, size;
};

struct Function {
  const char *name;
  bool is_kernel;
  u32 entry, registers;
  u32 frame_size; // .local variables, and the parameters of the calls it makes
  u32 local_size, shared_size, most_threads;
  Dim required_threads;
  u32 parameter_count;
  const Parameter *parameters;
};

struct Variable {
  const char *name;
  u64 offset, size;
};

// Holds no state, so every module loaded from the same PTX shares one.
struct Image {
  const Step *steps;
  Code code;
  const Function *functions;
  u32 function_count;
  const Variable *variables; // up to one with no name
  u64 data_size, shared_size;
  void (*initialise)(char *to, u64 data);
};

// Where each state space lies among the generic addresses.
constexpr u64 global_window = 0, const_window = 0;
constexpr u64 shared_window = 0xf00ull << 32, local_window = 0xf01ull << 32;
constexpr u64 param_window = local_window, code_window = 0xf02ull << 32;

inline u64 window(u64 address) {
  u64 base = address >> 32 << 32;
  return base == shared_window || base == local_window ? base : global_window;
}

// One thread, as its steps see it.
struct Lane {
  u64 *r;      // the current function's registers
  u64 frame;   // and the local address of its variables
  bool yields; // ends its turn
  bool carry;
  Code code;
  u64 data, dynamic_shared;
  u32 id, warp_id, processor;
  Dim thread, threads, block, blocks;

  // What it learnt when it last met other lanes.
  u32 present, ayes, voters;
  u64 peers[32];
};

// Each gives the host's address for `size` bytes, or faults.
enum class Access { Read, Write, Update };
char *in_global(Lane &, u64 address, u32 size, Access);
char *in_shared(Lane &, u64 address, u32 size, Access);
char *in_local(Lane &, u64 address, u32 size, Access);
char *in_generic(Lane &, u64 address, u32 size, Access);

Code call(Lane &, u64 function, const u64 *parameters, u32 count, Code back);
Code leave(Lane &);
Code end(Lane &);
[[noreturn]] void trap(Lane &);
[[noreturn]] void bad_branch(Lane &);

// Each is false if the lane has to wait, and true when it asks again after its release.
bool converge(Lane &, Code where);
bool meet(Lane &, const char *kind, u32 mask, u64 value);
bool arrive(Lane &, u32 barrier, u32 count, bool vote);

void doze(Lane &, u32 duration);
void polled(Lane &, const void *word, bool changed);

enum class Rounding { rn, rz, rm, rp };
void round_to(Rounding);
u64 nanoseconds();
u64 time_of_day();

void built_in_vprintf(Lane &);
void built_in_assertfail(Lane &);
void built_in_malloc(Lane &);
void built_in_free(Lane &);

} // namespace standin
