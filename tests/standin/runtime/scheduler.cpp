// Runs a kernel on one host thread, a turn of a lane at a time, in a seeded order.
#include "driver.h"
#include "grid.h"

#include <cfenv>
#include <cstring>
#include <ctime>
#include <list>

namespace standin {

constexpr int StepsInATurn = 2000;

static u64 read_clock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000ull + now.tv_nsec;
}

u64 nanoseconds() { return read_clock(CLOCK_MONOTONIC); }
u64 time_of_day() { return read_clock(CLOCK_REALTIME); }

void round_to(Rounding mode) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  fesetround(modes[int(mode)]);
}

void fault(Lane &lane, Result result, const std::string &reason, bool loud) {
  Thread &t = thread_of(lane);
  std::string line =
      format("fault in %s, block %u,%u,%u, thread %u,%u,%u: %s", t.frames.back().function->name,
             t.block.x, t.block.y, t.block.z, t.thread.x, t.thread.y, t.thread.z, reason.c_str());
  log(line);
  if (loud) fprintf(stderr, "stand-in: %s\n", line.c_str());
  throw result;
}

void doze(Lane &lane, u32 duration) {
  Thread &t = thread_of(lane);
  t.yields = true;
  t.patient = true;
  if (duration >= 1000) t.wakes_at = nanoseconds() + std::min(duration, 1'000'000u); // PTX's limit
}

// Where lanes communicate is where a change of turn finds races.
void polled(Lane &lane, const void *word, bool changed) {
  Thread &t = thread_of(lane);
  if (!t.patient && (changed || word != t.last_polled)) t.grid->progressed = true;
  t.last_polled = word;
  if (t.grid->random() % 2) t.yields = true;
}

u32 blocks_per_processor(u64 threads) { return std::min<u64>(32, 64 / ((threads + 31) / 32)); }

static Dim place(u64 rank, Dim shape) {
  return {u32(rank % shape.x), u32(rank / shape.x % shape.y), u32(rank / shape.x / shape.y)};
}

static void start_block(Grid &grid, Block &block, u64 index) {
  u32 count = block.live = grid.threads.volume();
  u64 dynamic_shared = (grid.image->shared_size + 127) / 128 * 128;
  block.shared.assign(
      grid.dynamic_shared ? dynamic_shared + grid.dynamic_shared : grid.image->shared_size, '\xa5');
  block.threads = std::vector<Thread>(count);
  block.warps.resize((count + 31) / 32);
  for (u32 rank = 0; rank < count; rank++) {
    Thread &t = block.threads[rank];
    t.grid = &grid, t.home = &block, t.warp = &block.warps[rank / 32];
    t.code = grid.image->code, t.data = grid.data, t.dynamic_shared = dynamic_shared;
    t.id = rank % 32, t.warp_id = rank / 32, t.processor = index % Processors;
    t.thread = place(rank, grid.threads), t.threads = grid.threads;
    t.block = place(index, grid.blocks), t.blocks = grid.blocks;
    t.warp->lanes = &t - t.id;
    t.warp->live |= 1u << t.id;

    u64 parameters = t.local.push(grid.parameters.size());
    memcpy(t.local.bytes + parameters, grid.parameters.data(), grid.parameters.size());
    t.next = enter(t, *grid.kernel, nullptr);
    for (u32 i = 0; i < grid.kernel->parameter_count; i++)
      t.r[i] = parameters + grid.kernel->parameters[i].offset;
  }
}

static void take_turn(Grid &grid, Thread &t) {
  const Step *steps = grid.image->steps;
  Code next = t.next;
  int taken = 0;
  for (t.yields = false; !t.yields && taken < StepsInATurn; taken++) next = steps[*next](t, next);
  t.next = next;
  if (!t.yields) grid.progressed = true;
}

static void run_warp(Grid &grid, Warp &warp, u64 now) {
  // An odd stride visits every lane once.
  u32 lane = grid.random(), stride = grid.random() | 1;
  for (u32 waiting = warp.runnable(); waiting; lane += stride) {
    if (!(waiting >> lane % 32 & 1)) continue;
    waiting ^= 1u << lane % 32;
    if (Thread &t = warp.lanes[lane % 32]; t.wakes_at <= now) take_turn(grid, t);
  }
  // Lanes at activemask give the rest a little time, but those may be waiting for them.
  if (warp.converging && (!warp.runnable() || ++warp.turns_converging > 8))
    release_converging(grid, warp);
}

static void run_block(Grid &grid, Block &block, u64 now) {
  u32 count = block.warps.size(), first = grid.random() % count;
  for (u32 i = 0; i < count; i++) run_warp(grid, block.warps[(first + i) % count], now);
  Thread *stuck = nullptr;
  for (Warp &warp : block.warps) {
    if (warp.runnable() || warp.converging) return;
    if (warp.live && (warp.meeting || !stuck))
      stuck = &warp.lanes[__builtin_ctz(warp.meeting ? warp.meeting : warp.live)];
  }
  if (stuck) fault(*stuck, ERROR_LAUNCH_FAILED, "it waits for lanes that can never come", true);
}

// Gives up the core while the kernel only spins, as whoever it waits for may need it.
class Backoff {
public:
  void after_round(bool progressed) {
    u64 now = nanoseconds();
    if (progressed) idle_since_ = awake_since_ = now;
    if (now - awake_since_ < 30'000) return;
    timespec pause = {0, long(std::min<u64>((now - idle_since_) / 8, 1'000'000))};
    nanosleep(&pause, nullptr);
    awake_since_ = nanoseconds();
  }

private:
  u64 idle_since_ = nanoseconds(), awake_since_ = idle_since_;
};

Result run(const Launch &launch) try {
  Grid grid{launch, settings().seed, false};
  const u64 room = Processors * blocks_per_processor(grid.threads.volume());
  std::list<Block> resident;
  Backoff backoff;
  for (u64 started = 0; !grid.context->error;) {
    while (resident.size() < room && started < grid.blocks.volume()) {
      Block &block = grid.random() % 2 ? resident.emplace_back() : resident.emplace_front();
      start_block(grid, block, started++);
    }
    if (resident.empty()) break;
    grid.progressed = false;
    u64 now = nanoseconds();
    for (Block &block : resident) run_block(grid, block, now);
    resident.remove_if([](const Block &block) { return !block.live; });
    backoff.after_round(grid.progressed);
  }
  return SUCCESS;
} catch (Result result) {
  return result;
}

} // namespace standin
