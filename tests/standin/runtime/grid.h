// A running kernel: its blocks, their warps, and their threads.
#pragma once
#include "machine.h"
#include "results.h"

#include <string>
#include <vector>

namespace standin {

struct Context;
struct Warp;
struct Block;
struct Grid;

struct Launch {
  Context *context;
  const Image *image;
  const Function *kernel;
  u64 data;
  Dim blocks, threads;
  u32 dynamic_shared;
  u64 stack_limit, heap_limit;
  std::string parameters;
};

Result run(const Launch &);
u32 blocks_per_processor(u64 threads);

// Grows, and is not cleared, so that the pages of unused registers are never touched.
struct Stack {
  char *bytes = nullptr;
  u64 size = 0, capacity = 0;

  Stack() = default;
  Stack(const Stack &) = delete;
  ~Stack() { free(bytes); }
  u64 push(u64 count);
};

struct Frame {
  const Function *function;
  Code back;
  u64 registers, variables; // offsets in the two stacks
  u64 depth;                // bytes, as the stack limit counts them
};

struct Thread : Lane {
  Grid *grid;
  Block *home;
  Warp *warp;
  Code next;
  Stack registers, local;
  std::vector<Frame> frames;

  // What it is waiting at.
  bool released;
  const char *kind;
  u32 mask, barrier;
  u64 value, wakes_at;

  // What tells spinning from working.
  bool patient;
  const void *last_polled;
};

// Each mask is a set of lanes. A live lane that is in none of the others can run.
struct Warp {
  Thread *lanes;
  u32 live, converging, meeting, at_barrier;
  u32 turns_converging;

  u32 runnable() const { return live & ~(converging | meeting | at_barrier); }
};

struct Barrier {
  u32 arrived, expected, ayes;
};

struct Block {
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::string shared;
  Barrier barriers[16] = {};
  u32 live;
};

struct Grid : Launch {
  u64 seed;
  bool progressed;

  u32 random() { return (seed = seed * 6364136223846793005 + 1442695040888963407) >> 32; }
};

inline Thread &thread_of(Lane &lane) { return static_cast<Thread &>(lane); }

#define FOR_EACH_LANE(id, mask)                                                                    \
  for (u32 rest_ = (mask), id; rest_ && (id = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

Code enter(Thread &, const Function &, Code back);
void settle(Block &, Warp &); // releases the lanes that need wait no longer, now that one has ended
void release_converging(Grid &, Warp &);

// The reason goes to the log. A real GPU would hang or go wrong silently where this is `loud`.
[[noreturn]] void fault(Lane &, Result, const std::string &reason, bool loud = false);

} // namespace standin
