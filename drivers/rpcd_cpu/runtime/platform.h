// What rpcd.h's client needs of the hardware. rpcd.h has the same for NVIDIA's GPUs.
#pragma once

#include "runtime.h"

namespace rpcd::platform {

using cpu::end_thread, cpu::Mask, cpu::ring;

inline unsigned lane_count() { return static_cast<unsigned>(cpu::shape.lanes); }
inline unsigned lane_id() { return cpu::lane_id; }
inline unsigned lowest_bit(Mask mask) { return static_cast<unsigned>(__builtin_ctzll(mask)); }

inline Mask active_lanes() { return cpu::gather(0); }
inline Mask ballot(Mask lanes, bool vote) { return cpu::meet(cpu::Meeting::Ballot, lanes, vote); }
inline void sync(Mask lanes) { ballot(lanes, false); }
inline unsigned broadcast(Mask lanes, unsigned value, unsigned from) {
  return static_cast<unsigned>(cpu::meet(cpu::Meeting::Shuffle, lanes, value, from));
}

inline void fence() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
inline void pause() { cpu::idle(); }

inline unsigned load(const unsigned *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
inline void store(unsigned *word, unsigned value) {
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
inline unsigned fetch_or(unsigned *word, unsigned bits) {
  return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}
inline unsigned fetch_and(unsigned *word, unsigned bits) {
  return __atomic_fetch_and(word, bits, __ATOMIC_RELAXED);
}

class Arguments {
public:
  Arguments(const char *format, __builtin_va_list *list)
      : words_(cpu::pack_arguments(format ? format : "", list)), next_(words_) {}
  Arguments(const Arguments &) = delete;
  ~Arguments() { __builtin_free(words_); }
  unsigned next() { return *next_++; }

private:
  unsigned *words_, *next_;
};

} // namespace rpcd::platform
