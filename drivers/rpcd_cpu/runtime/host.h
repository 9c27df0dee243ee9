// Where a program meets the host: its start, its asserts, and the doorbell.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "runtime.h"

// Weak, because an image need neither be a program nor include rpcd.h.
extern "C" __attribute__((weak)) int rpcd_main(int argc, char **argv);
extern "C" __attribute__((weak)) void __rpcd_assert_failed(const char *report);

extern "C" void __rpcd_start(int argc, char **argv, char **, int *status) {
  if (int result = rpcd_main(argc, argv)) __atomic_fetch_or(status, result, __ATOMIC_RELAXED);
}

// Takes the place of the C library's within the image.
extern "C" [[noreturn]] void __assert_fail(const char *condition, const char *file, unsigned line,
                                           const char *function) noexcept {
  char *report;
  if (asprintf(&report, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
               file, line, function, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y,
               threadIdx.z, condition) >= 0) {
    if (__rpcd_assert_failed) __rpcd_assert_failed(report); // returns if there is no server
    fputs(report, stderr);
  }
  abort();
}

namespace rpcd::cpu {

namespace {
int doorbell;
const unsigned *asleep;
unsigned last_rung;
} // namespace

extern "C" void __rpcd_cpu_connect_doorbell_1(int eventfd, const unsigned *word) {
  doorbell = eventfd;
  asleep = word;
}

// The fence pairs with the server's: either it sees the flag just stored, or we see that it sleeps.
void ring() {
  if (!asleep) return;
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  unsigned nap = __atomic_load_n(asleep, __ATOMIC_RELAXED);
  if (nap && __atomic_exchange_n(&last_rung, nap, __ATOMIC_RELAXED) != nap)
    eventfd_write(doorbell, 1);
}

} // namespace rpcd::cpu
