// Running a grid: OS threads take its blocks in order, and the first fault ends the launch.
#pragma once

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "block.h"

namespace rpcd::cpu {

// images.py has the same.
struct Request {
  void (*kernel)();
  unsigned blocks[3], threads[3], lanes;
  unsigned long long words[32];
  double reals[8];
};

namespace {

// Each fiber takes two mappings, and Linux allows a process about 65,000.
constexpr unsigned ResidentThreads = 16384;
constexpr unsigned ResidentBlocks = 256;

// A GPU runs many blocks at once, and they may wait for each other or for the host. So we start
// with a thread for each core, and add more whenever no block has ended for this long.
constexpr long StallNanoseconds = 20'000'000;

constexpr int FaultSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

struct Worker {
  Block block;
  pthread_t thread;
  char signal_stack[128 << 10];
};

// One launch at a time. It is static because workers run on after a fault.
struct {
  pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  Request request;
  unsigned long long block_count, started, finished;
  sem_t over;
  bool failed;
  char fault[256];
} grid;

// In both calling conventions a function ignores the arguments that it does not have.
template <int... W> void call_kernel(const Request &r) {
  using Kernel = void (*)(double, double, double, double, double, double, double, double,
                          decltype(W + 0ull)...);
  const double *f = r.reals;
  reinterpret_cast<Kernel>(r.kernel)(f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], r.words[W]...);
}

void run_lane() {
  call_kernel<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
              24, 25, 26, 27, 28, 29, 30, 31>(grid.request);
  end_thread();
}

void *work(void *argument) {
  Worker *worker = static_cast<Worker *>(argument);
  stack_t spare = {worker->signal_stack, 0, sizeof worker->signal_stack};
  sigaltstack(&spare, nullptr);
  block = &worker->block;
  for (;;) {
    unsigned long long index = __atomic_fetch_add(&grid.started, 1, __ATOMIC_RELAXED);
    if (index >= grid.block_count || __atomic_load_n(&grid.failed, __ATOMIC_RELAXED)) break;
    blockIdx = {unsigned(index % shape.grid.x), unsigned(index / shape.grid.x % shape.grid.y),
                unsigned(index / shape.grid.x / shape.grid.y)};
    block->run(run_lane);
    if (__atomic_add_fetch(&grid.finished, 1, __ATOMIC_RELAXED) == grid.block_count)
      sem_post(&grid.over);
  }
  return nullptr;
}

void dismiss(Worker *worker) {
  if (worker->block.stacks) worker->block.unmap_stacks();
  free(worker);
}

Worker *hire() {
  Worker *worker = static_cast<Worker *>(calloc(1, sizeof(Worker)));
  if (!worker) return nullptr;
  if (worker->block.map_stacks() && !pthread_create(&worker->thread, nullptr, work, worker))
    return worker;
  dismiss(worker);
  return nullptr;
}

void on_signal(int number, siginfo_t *info, void *) {
  if (!block || info->si_code <= 0) { // It is not a lane's doing.
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if (number == SIGFPE) fault("divided an integer by zero (SIGFPE)");
  if (number == SIGILL || number == SIGTRAP)
    fault("ran a trap, or came to the end of a function without a return");
  if (info->si_code == SI_KERNEL) fault("used a misaligned or wild address (SIGSEGV)");
  char what[96];
  if (block->is_guard(info->si_addr))
    snprintf(what, sizeof what, "overflowed its stack of %zu KiB; use malloc", StackSize >> 10);
  else
    snprintf(what, sizeof what, "used the bad address 0x%zx (%s)",
             reinterpret_cast<size_t>(info->si_addr), number == SIGBUS ? "SIGBUS" : "SIGSEGV");
  fault(what);
}

// False if the launch is over first.
bool wait_for_stall() {
  for (;;) {
    unsigned long long before = __atomic_load_n(&grid.finished, __ATOMIC_RELAXED);
    unsigned long long until = now() + StallNanoseconds;
    timespec deadline = {long(until / 1'000'000'000), long(until % 1'000'000'000)};
    if (!sem_clockwait(&grid.over, CLOCK_MONOTONIC, &deadline)) return false;
    if (errno == ETIMEDOUT && __atomic_load_n(&grid.finished, __ATOMIC_RELAXED) == before)
      return true;
  }
}

const char *run_grid() {
  Worker *workers[ResidentBlocks];
  unsigned count = 0, most = ResidentThreads / Block::thread_count();
  if (most > ResidentBlocks) most = ResidentBlocks;
  if (most > grid.block_count) most = unsigned(grid.block_count);

  cpu_set_t cores;
  unsigned wanted = sched_getaffinity(0, sizeof cores, &cores) ? 1 : unsigned(CPU_COUNT(&cores));
  for (;; wanted *= 2) {
    while (count < wanted && count < most && (workers[count] = hire())) count++;
    if (!count) return "there is no memory for a block's stacks; lower --threads";
    if (count < wanted || count == most) {
      while (sem_wait(&grid.over)) continue;
      break;
    }
    if (!wait_for_stall()) break;
  }

  if (__atomic_load_n(&grid.failed, __ATOMIC_RELAXED)) return grid.fault;
  for (unsigned i = 0; i < count; i++) {
    pthread_join(workers[i]->thread, nullptr);
    dismiss(workers[i]);
  }
  return nullptr;
}

} // namespace

// The block stays as it is for good, as the rest of a faulted GPU context does.
void fault(const char *what) {
  if (!__atomic_exchange_n(&grid.failed, true, __ATOMIC_RELAXED)) {
    snprintf(grid.fault, sizeof grid.fault, "thread (%u,%u,%u) of block (%u,%u,%u) %s", threadIdx.x,
             threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z, what);
    sem_post(&grid.over);
  }
  for (;;) pause();
}

// Returns when the grid has ended: null, or a description of the fault.
extern "C" const char *__rpcd_cpu_launch_1(const Request *request) {
  pthread_mutex_lock(&grid.turn);
  const char *outcome = grid.fault;
  if (!grid.failed) {
    const unsigned *b = request->blocks, *t = request->threads;
    shape = {{t[0], t[1], t[2]}, {b[0], b[1], b[2]}, int(request->lanes)};
    grid.request = *request;
    grid.block_count = 1ull * b[0] * b[1] * b[2];
    grid.started = grid.finished = 0;
    sem_init(&grid.over, 0, 0);

    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : FaultSignals) sigaction(number, &action, nullptr);
    outcome = run_grid();
  }
  pthread_mutex_unlock(&grid.turn);
  return outcome;
}

} // namespace rpcd::cpu
