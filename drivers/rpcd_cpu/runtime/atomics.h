// Atomics and fences. Each lets other lanes run, so that a lock or a flag can be waited for.
#pragma once

#include "runtime.h"

namespace rpcd::cpu {

// Stores `change(old)`, and returns `old`.
template <typename T, typename Change> T update(T *address, Change change) {
  yield();
  T old, next;
  __atomic_load(address, &old, __ATOMIC_SEQ_CST);
  do next = change(old);
  while (
      !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  return old;
}

} // namespace rpcd::cpu

inline void __threadfence() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  rpcd::cpu::yield();
}
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

// Exactly CUDA's overloads, so that what compiles here compiles there.
#define RPCD_IN_SCOPE_(name, T, next)                                                              \
  inline T name(T *address, T value) {                                                             \
    return rpcd::cpu::update(address, [=]([[maybe_unused]] T old) -> T { return next; });          \
  }
#define RPCD_ATOMIC_(name, T, next)                                                                \
  RPCD_IN_SCOPE_(name, T, next)                                                                    \
  RPCD_IN_SCOPE_(name##_block, T, next)                                                            \
  RPCD_IN_SCOPE_(name##_system, T, next)
#define RPCD_INTEGERS_(name, next)                                                                 \
  RPCD_ATOMIC_(name, int, next)                                                                    \
  RPCD_ATOMIC_(name, unsigned, next)                                                               \
  RPCD_ATOMIC_(name, unsigned long long, next)

RPCD_ATOMIC_(atomicAdd, int, int(unsigned(old) + unsigned(value)))
RPCD_ATOMIC_(atomicAdd, unsigned, old + value)
RPCD_ATOMIC_(atomicAdd, unsigned long long, old + value)
RPCD_ATOMIC_(atomicAdd, float, old + value)
RPCD_ATOMIC_(atomicAdd, double, old + value)
RPCD_ATOMIC_(atomicSub, int, int(unsigned(old) - unsigned(value)))
RPCD_ATOMIC_(atomicSub, unsigned, old - value)
RPCD_INTEGERS_(atomicExch, value)
RPCD_ATOMIC_(atomicExch, float, value)
RPCD_INTEGERS_(atomicMin, value < old ? value : old)
RPCD_ATOMIC_(atomicMin, long long, value < old ? value : old)
RPCD_INTEGERS_(atomicMax, value > old ? value : old)
RPCD_ATOMIC_(atomicMax, long long, value > old ? value : old)
RPCD_ATOMIC_(atomicInc, unsigned, old >= value ? 0 : old + 1)
RPCD_ATOMIC_(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
RPCD_INTEGERS_(atomicAnd, old &value)
RPCD_INTEGERS_(atomicOr, old | value)
RPCD_INTEGERS_(atomicXor, old ^ value)

#undef RPCD_IN_SCOPE_
#define RPCD_IN_SCOPE_(name, T, next)                                                              \
  inline T name(T *address, T expected, T value) {                                                 \
    return rpcd::cpu::update(address, [=](T old) -> T { return next; });                           \
  }
RPCD_INTEGERS_(atomicCAS, old == expected ? value : old)
RPCD_ATOMIC_(atomicCAS, unsigned short, old == expected ? value : old)

#undef RPCD_INTEGERS_
#undef RPCD_ATOMIC_
#undef RPCD_IN_SCOPE_
