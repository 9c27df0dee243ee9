// Where threads wait for each other: activemask, the *.sync instructions, and barriers.
#include "grid.h"
#include "settings.h"

#include <cstring>
#include <utility>

namespace standin {

static bool wait_in(u32 &set, Thread &t) {
  set |= 1u << t.id;
  t.yields = true;
  return false;
}

bool converge(Lane &lane, Code where) {
  Thread &t = thread_of(lane);
  if (std::exchange(t.released, false)) return true;
  t.value = u64(where);
  return wait_in(t.warp->converging, t);
}

void release_converging(Grid &grid, Warp &warp) {
  while (warp.converging) {
    u64 where = warp.lanes[__builtin_ctz(warp.converging)].value;
    u32 group = 0;
    FOR_EACH_LANE(id, warp.converging) group |= u32(warp.lanes[id].value == where) << id;
    // Since Volta, nothing keeps lanes together.
    if (grid.random() % 100 < settings().split_percent) group &= grid.random();
    FOR_EACH_LANE(id, group) warp.lanes[id].present = group, warp.lanes[id].released = true;
    warp.converging &= ~group;
  }
  warp.turns_converging = 0;
}

static void try_to_meet(Warp &warp, const Thread &first) {
  u32 group = first.mask & warp.live;
  if (group & ~warp.meeting) return;
  u64 values[32];
  memset(values, 0xa5, sizeof values); // what a shuffle reads from a lane that is not there
  FOR_EACH_LANE(id, group) {
    const Thread &t = warp.lanes[id];
    if (t.mask != first.mask || (t.kind != first.kind && strcmp(t.kind, first.kind))) return;
    values[id] = t.value;
  }
  FOR_EACH_LANE(id, group) {
    Thread &t = warp.lanes[id];
    memcpy(t.peers, values, sizeof values);
    t.present = group, t.released = true;
  }
  warp.meeting &= ~group;
}

bool meet(Lane &lane, const char *kind, u32 mask, u64 value) {
  Thread &t = thread_of(lane);
  if (std::exchange(t.released, false)) return true;
  if (!(mask >> t.id & 1))
    fault(t, ERROR_ILLEGAL_INSTRUCTION, format("it is not in its own mask %#x", mask), true);
  t.kind = kind, t.mask = mask, t.value = value;
  wait_in(t.warp->meeting, t);
  try_to_meet(*t.warp, t);
  return false;
}

static void try_to_open(Block &block, u32 number) {
  Barrier &barrier = block.barriers[number];
  u32 expected = barrier.expected ? std::min(barrier.expected, block.live) : block.live;
  if (!barrier.arrived || barrier.arrived < expected) return;
  for (Warp &warp : block.warps) {
    FOR_EACH_LANE(id, warp.at_barrier) {
      Thread &t = warp.lanes[id];
      if (t.barrier != number) continue;
      t.ayes = barrier.ayes, t.voters = barrier.arrived, t.released = true;
      warp.at_barrier ^= 1u << id;
    }
  }
  barrier = {};
}

bool arrive(Lane &lane, u32 number, u32 count, bool vote) {
  Thread &t = thread_of(lane);
  if (std::exchange(t.released, false)) return true;
  if (number >= 16 || count % 32) fault(t, ERROR_ILLEGAL_INSTRUCTION, "no such barrier", true);
  Barrier &barrier = t.home->barriers[t.barrier = number];
  barrier.arrived++, barrier.expected = count, barrier.ayes += vote;
  wait_in(t.warp->at_barrier, t);
  try_to_open(*t.home, number);
  return false;
}

void settle(Block &block, Warp &warp) {
  FOR_EACH_LANE(id, warp.meeting) try_to_meet(warp, warp.lanes[id]);
  for (u32 number = 0; number < 16; number++) try_to_open(block, number);
}

} // namespace standin
