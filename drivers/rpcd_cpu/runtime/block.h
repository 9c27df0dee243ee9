// Running one block: a fiber for each lane, all on one OS thread.
//
// The scheduler goes round the warps. It runs each runnable lane, lowest first, until that waits
// or yields, and then releases the lanes whose partners have all arrived. Lanes that have ended
// are nobody's partners.
#pragma once

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "fiber.h"
#include "runtime.h"

__thread uint3 threadIdx, blockIdx;

namespace rpcd::cpu {

__thread unsigned lane_id;
Shape shape;

namespace {

constexpr unsigned BlockThreads = 1024;
constexpr size_t StackSize = 256 << 10;
constexpr size_t GuardSize = 64 << 10; // a whole page of any size

// A GPU tends to bring diverged lanes together again. So lanes that gather wait this many rounds
// for the warp's other lanes, which may only be a few atomics behind.
constexpr unsigned GatherRounds = 16;

// A block that only waits first yields its core, then sleeps for a share of its wait so far.
constexpr unsigned long long YieldFor = 200'000, NapDivisor = 8, LongestNap = 2'000'000;

struct Lane {
  void *stack;
  uint3 thread;
  Meeting meeting;
  unsigned source;
  Mask partners, value, result; // `value` is also the site at which it gathers
};

// Each live lane is in exactly one of the other four masks.
struct Warp {
  Lane *lanes;
  Mask live, runnable, meeting, gathering, at_barrier;
  unsigned rounds_held;
};

unsigned lowest(Mask mask) { return static_cast<unsigned>(__builtin_ctzll(mask)); }
Mask bit(unsigned lane) { return Mask(1) << lane; }

struct Block {
  Lane lanes[BlockThreads];
  Warp warps[BlockThreads];
  unsigned warp_count;
  char *stacks;
  void *scheduler; // its stack pointer, while a lane runs
  Warp *warp;      // of the running lane
  unsigned votes, tally;
  bool progress;

  static unsigned thread_count() { return shape.block.x * shape.block.y * shape.block.z; }
  static size_t stacks_size() { return thread_count() * (GuardSize + StackSize); }

  bool map_stacks() {
    void *memory = mmap(nullptr, stacks_size(), PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return false;
    stacks = static_cast<char *>(memory);
    for (unsigned i = 0; i < thread_count(); i++)
      if (mprotect(stack_top(i) - StackSize, StackSize, PROT_READ | PROT_WRITE)) return false;
    return true;
  }

  void unmap_stacks() { munmap(stacks, stacks_size()); }

  bool is_guard(const void *address) const {
    uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(stacks);
    return offset < stacks_size() && offset % (GuardSize + StackSize) < GuardSize;
  }

  uintptr_t top_above(const void *address) const {
    auto offset = static_cast<size_t>(static_cast<const char *>(address) - stacks);
    return reinterpret_cast<uintptr_t>(stack_top(unsigned(offset / (GuardSize + StackSize))));
  }

  // Runs `entry` on every lane, until each has called end_thread.
  void run(void (*entry)()) {
    start(entry);
    for (unsigned long long idle_since = 0;;) {
      Mask live = 0, away = 0, runnable = 0;
      progress = false;
      for (warp = warps; warp < warps + warp_count; warp++) {
        step();
        live |= warp->live;
        away |= warp->live & ~warp->at_barrier;
        runnable |= warp->runnable;
      }
      if (!live) return;
      if (!away)
        release_barrier();
      else if (!runnable)
        report_deadlock();

      if (progress)
        idle_since = 0;
      else
        back_off(idle_since ? idle_since : idle_since = now());
    }
  }

  Lane &lane() { return warp->lanes[lane_id]; }

  // From a lane: back to the scheduler.
  void suspend() { rpcd_switch_stacks(&lane().stack, scheduler); }

  void wait_in(Mask Warp::*set) {
    warp->runnable &= ~bit(lane_id);
    warp->*set |= bit(lane_id);
    progress = true;
    suspend();
  }

private:
  char *stack_top(unsigned index) const { return stacks + (index + 1) * (GuardSize + StackSize); }

  void start(void (*entry)()) {
    auto width = static_cast<unsigned>(shape.lanes);
    warp_count = (thread_count() + width - 1) / width;
    for (unsigned w = 0; w < warp_count; w++) warps[w] = {lanes + w * width, 0, 0, 0, 0, 0, 0};
    for (unsigned i = 0; i < thread_count(); i++) {
      // Staggered, or the tops of all stacks would compete for one set of the cache.
      lanes[i].stack = new_fiber(stack_top(i) - i % 16 * 192, entry);
      lanes[i].thread = {i % shape.block.x, i / shape.block.x % shape.block.y,
                         i / shape.block.x / shape.block.y};
      warps[i / width].runnable = warps[i / width].live |= bit(i % width);
    }
  }

  void step() {
    for (Mask rest = warp->runnable; rest; rest &= rest - 1) {
      Lane &next = warp->lanes[lane_id = lowest(rest)];
      threadIdx = next.thread;
      rpcd_switch_stacks(&scheduler, next.stack);
    }
    if (warp->meeting) release_meetings();
    if (warp->gathering) release_gatherings();
  }

  template <typename Test> Mask those(Mask among, Test test) const {
    Mask found = 0;
    for (; among; among &= among - 1)
      if (test(warp->lanes[lowest(among)])) found |= bit(lowest(among));
    return found;
  }

  void release_meetings() {
    for (Mask rest = warp->meeting; rest;) {
      Mask partners = warp->lanes[lowest(rest)].partners & warp->live;
      Mask present = those(rest & partners, [&](const Lane &other) {
        return (other.partners & warp->live) == partners;
      });
      rest &= ~present;
      if (present == partners) hold_meeting(partners);
    }
  }

  void hold_meeting(Mask partners) {
    Mask ayes = those(partners, [](const Lane &other) { return other.value; });
    for (Mask rest = partners; rest; rest &= rest - 1) {
      Lane &self = warp->lanes[lowest(rest)];
      if (self.meeting == Meeting::Ballot)
        self.result = ayes;
      else if (self.meeting == Meeting::Match)
        self.result = those(partners, [&](const Lane &other) { return other.value == self.value; });
      else
        self.result = partners & bit(self.source) ? warp->lanes[self.source].value : self.value;
    }
    warp->meeting &= ~partners;
    warp->runnable |= partners;
  }

  void release_gatherings() {
    progress = true;
    if (warp->runnable && ++warp->rounds_held < GatherRounds) return;
    warp->rounds_held = 0;
    warp->runnable |= warp->gathering;
    while (warp->gathering) {
      Mask site = warp->lanes[lowest(warp->gathering)].value;
      Mask group = those(warp->gathering, [&](const Lane &other) { return other.value == site; });
      for (Mask rest = group; rest; rest &= rest - 1) warp->lanes[lowest(rest)].result = group;
      warp->gathering &= ~group;
    }
  }

  void release_barrier() {
    for (Warp *each = warps; each < warps + warp_count; each++) {
      each->runnable = each->at_barrier;
      each->at_barrier = 0;
    }
    tally = votes;
    votes = 0;
  }

  [[noreturn]] void report_deadlock() {
    for (warp = warps; !warp->meeting;) warp++;
    threadIdx = warp->lanes[lowest(warp->meeting)].thread;
    fault("is deadlocked: a lane in its mask waits at __syncthreads, or with another mask");
  }

  static void back_off(unsigned long long idle_since) {
    unsigned long long waited = now() - idle_since, share = waited / NapDivisor;
    timespec nap = {0, static_cast<long>(share < LongestNap ? share : LongestNap)};
    if (waited < YieldFor)
      sched_yield();
    else
      nanosleep(&nap, nullptr);
  }
};

__thread Block *block;

Block &running_block() {
  if (block) return *block;
  fputs("a device function was called outside a kernel, as from a global's constructor\n", stderr);
  abort();
}

} // namespace

unsigned long long now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<unsigned long long>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

void idle() { running_block().suspend(); }

void yield() {
  running_block().progress = true;
  idle();
}

void sleep(unsigned nanoseconds) {
  constexpr unsigned Longest = 1'000'000; // as on a GPU
  unsigned long long until = now() + (nanoseconds < Longest ? nanoseconds : Longest);
  do idle();
  while (now() < until);
  block->progress = true;
}

// Follows the frame pointers for as long as they lead up this lane's stack.
unsigned long call_path(unsigned long site) {
  auto *frame = static_cast<unsigned long *>(__builtin_frame_address(0));
  for (unsigned long top = running_block().top_above(frame);;) {
    site = site * 0x9e3779b97f4a7c15 + frame[1];
    if (frame[0] <= reinterpret_cast<unsigned long>(frame) || frame[0] > top - 16) return site;
    frame = reinterpret_cast<unsigned long *>(frame[0]);
  }
}

Mask gather(unsigned long site) {
  Lane &self = running_block().lane();
  self.value = site;
  block->wait_in(&Warp::gathering);
  return self.result;
}

Mask meet(Meeting meeting, Mask lanes, Mask value, unsigned source) {
  Block &ours = running_block();
  if (!(lanes & bit(lane_id))) fault("is not in the mask that it gave to a warp function");
  Lane &self = ours.lane();
  self.meeting = meeting;
  self.partners = lanes;
  self.value = value;
  self.source = source;
  ours.wait_in(&Warp::meeting);
  return self.result;
}

unsigned barrier(bool vote) {
  running_block().votes += vote;
  block->wait_in(&Warp::at_barrier);
  return block->tally;
}

void end_thread() {
  Block &ours = running_block();
  ours.warp->live &= ~bit(lane_id);
  ours.warp->runnable &= ~bit(lane_id);
  ours.progress = true;
  ours.suspend();
  __builtin_unreachable();
}

} // namespace rpcd::cpu
