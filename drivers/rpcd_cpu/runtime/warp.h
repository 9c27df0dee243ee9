// Barriers, votes and shuffles.
#pragma once

#include "runtime.h"

namespace rpcd::cpu {

// A mask argument. CUDA's have 32 bits, and there all ones means the whole warp, however wide.
struct Lanes {
  Mask mask;
  Lanes(unsigned narrow) : mask(narrow == ~0u ? ~0ull : narrow) {}
  Lanes(int narrow) : Lanes(static_cast<unsigned>(narrow)) {}
  Lanes(long wide) : mask(static_cast<Mask>(wide)) {}
  Lanes(long long wide) : mask(static_cast<Mask>(wide)) {}
  Lanes(unsigned long wide) : mask(wide) {}
  Lanes(unsigned long long wide) : mask(wide) {}
};

// A mask result.
#ifdef RPCD_WIDE_MASKS
inline Mask result(Mask mask) { return mask; }
#else
inline unsigned result(Mask mask) {
  if (mask >> 32) fault("needs a mask of 64 lanes; build the image with -DRPCD_WIDE_MASKS");
  return static_cast<unsigned>(mask);
}
#endif

template <typename T> Mask to_bits(T value) {
  static_assert(sizeof value <= sizeof(Mask), "lanes exchange at most 8 bytes");
  Mask bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

// The warp is cut into segments of `width`. `pick` maps our place in ours to the source's.
template <typename T, typename Pick> T shuffle(Lanes lanes, T value, int width, Pick pick) {
  if (width < 1 || width & (width - 1)) fault("shuffled with a width that is not a power of two");
  long size = width < shape.lanes ? width : shape.lanes;
  long offset = lane_id % size, base = lane_id - offset, source = base + pick(offset, size);
  if (source < 0 || source >= base + size) source = lane_id;
  Mask bits = meet(Meeting::Shuffle, lanes.mask, to_bits(value), static_cast<unsigned>(source));
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T, typename Combine> T reduce(Lanes lanes, T value, Combine combine) {
  auto from = [&](Mask rest) {
    auto source = static_cast<unsigned>(__builtin_ctzll(rest));
    return static_cast<T>(meet(Meeting::Shuffle, lanes.mask, to_bits(value), source));
  };
  Mask rest = meet(Meeting::Ballot, lanes.mask, true);
  T total = from(rest);
  while (rest &= rest - 1) total = combine(total, from(rest));
  return total;
}

} // namespace rpcd::cpu

inline void __syncthreads() { rpcd::cpu::barrier(false); }
inline int __syncthreads_count(int vote) { return static_cast<int>(rpcd::cpu::barrier(vote)); }
inline int __syncthreads_or(int vote) { return rpcd::cpu::barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return rpcd::cpu::barrier(!vote) == 0; }

// A macro, so that the compiler cannot merge two of them.
#define __activemask() ::rpcd::cpu::result(::rpcd::cpu::gather(::rpcd::cpu::call_path(__COUNTER__)))

inline void __syncwarp(rpcd::cpu::Lanes lanes = ~0u) {
  rpcd::cpu::meet(rpcd::cpu::Meeting::Ballot, lanes.mask, false);
}

inline auto __ballot_sync(rpcd::cpu::Lanes lanes, int vote) {
  return rpcd::cpu::result(rpcd::cpu::meet(rpcd::cpu::Meeting::Ballot, lanes.mask, vote != 0));
}

inline int __any_sync(rpcd::cpu::Lanes lanes, int vote) {
  return rpcd::cpu::meet(rpcd::cpu::Meeting::Ballot, lanes.mask, vote != 0) != 0;
}

inline int __all_sync(rpcd::cpu::Lanes lanes, int vote) { return !__any_sync(lanes, !vote); }

inline int __uni_sync(rpcd::cpu::Lanes lanes, int vote) {
  return __all_sync(lanes, vote) || !__any_sync(lanes, vote);
}

template <typename T> auto __match_any_sync(rpcd::cpu::Lanes lanes, T value) {
  using namespace rpcd::cpu;
  return result(meet(Meeting::Match, lanes.mask, to_bits(value)));
}

template <typename T> auto __match_all_sync(rpcd::cpu::Lanes lanes, T value, int *same) {
  auto alike = __match_any_sync(lanes, value);
  *same = alike == __ballot_sync(lanes, true);
  return *same ? alike : 0;
}

template <typename T> T __shfl_sync(rpcd::cpu::Lanes lanes, T value, int from, int width = 64) {
  return rpcd::cpu::shuffle(lanes, value, width,
                            [=](long, long size) { return from & (size - 1); });
}

template <typename T>
T __shfl_up_sync(rpcd::cpu::Lanes lanes, T value, unsigned by, int width = 64) {
  return rpcd::cpu::shuffle(lanes, value, width,
                            [=](long at, long) { return at < by ? at : at - by; });
}

template <typename T>
T __shfl_down_sync(rpcd::cpu::Lanes lanes, T value, unsigned by, int width = 64) {
  return rpcd::cpu::shuffle(lanes, value, width, [=](long at, long) { return at + by; });
}

// This one may reach into an earlier segment.
template <typename T> T __shfl_xor_sync(rpcd::cpu::Lanes lanes, T value, int bits, int width = 64) {
  long lane = rpcd::cpu::lane_id;
  return rpcd::cpu::shuffle(lanes, value, width,
                            [=](long at, long) { return (lane ^ bits) - (lane - at); });
}

#define RPCD_REDUCTION_(name, combined)                                                            \
  template <typename T> T __reduce_##name##_sync(rpcd::cpu::Lanes lanes, T value) {                \
    static_assert(sizeof(T) == 4 && T(1) / 2 == 0, "CUDA reduces only 32-bit integers");           \
    return rpcd::cpu::reduce(lanes, value, [](T a, T b) { return T(combined); });                  \
  }
RPCD_REDUCTION_(add, unsigned(a) + unsigned(b))
RPCD_REDUCTION_(min, a < b ? a : b)
RPCD_REDUCTION_(max, a < b ? b : a)
RPCD_REDUCTION_(and, a &b)
RPCD_REDUCTION_(or, a | b)
RPCD_REDUCTION_(xor, a ^ b)
#undef RPCD_REDUCTION_
