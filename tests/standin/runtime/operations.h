// The vocabulary of translated steps: PTX's types, and operations that take more than an operator.
#pragma once
#include "machine.h"

#define INLINE [[gnu::always_inline]] inline

namespace standin {

using pred = bool;
using b8 = u8;
using b16 = u16;
using b32 = u32;
using b64 = u64;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using f32 = float;
using f64 = double;
using u128 = unsigned __int128;
using s128 = __int128;

// A register is 64 bits, and an integer fills it as its sign says.
#define INTEGER(type)                                                                              \
  INLINE type as_##type(u64 raw) { return type(raw); }
#define INTEGERS(bits) INTEGER(b##bits) INTEGER(u##bits) INTEGER(s##bits)
INTEGER(pred)
INTEGERS(8)
INTEGERS(16)
INTEGERS(32)
INTEGERS(64)

INLINE f32 as_f32(u64 raw) { return __builtin_bit_cast(f32, u32(raw)); }
INLINE f64 as_f64(u64 raw) { return __builtin_bit_cast(f64, raw); }
template <typename T> INLINE u64 bits(T value) { return u64(value); }
INLINE u64 bits(f32 value) { return __builtin_bit_cast(u32, value); }
INLINE u64 bits(f64 value) { return __builtin_bit_cast(u64, value); }

template <typename T> constexpr u32 width = 8 * sizeof(T);
template <typename T> constexpr bool is_signed = T(-1) < T(1);

template <typename T> INLINE T min(T a, T b) { return a < b ? a : b; }
template <typename T> INLINE T max(T a, T b) { return a < b ? b : a; }
template <typename T> INLINE T shl(T a, u32 count) { return count < width<T> ? T(a << count) : 0; }

template <typename T> INLINE T shr(T a, u32 count) {
  return count < width<T> ? T(a >> count) : is_signed<T> ? T(a >> (width<T> - 1)) : 0;
}

// A GPU's division never faults.
template <typename T> T quotient(T a, T b) {
  return !b ? T(-1) : is_signed<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <typename T> T modulus(T a, T b) { return T(a - quotient(a, b) * b); }

template <typename T> T keep_carry(Lane &lane, u128 exact) {
  lane.carry = exact >> width<T> & 1;
  return T(exact);
}

inline u32 popc(u64 a) {
  u32 count = 0;
  for (; a; a &= a - 1) count++;
  return count;
}

template <typename T> u32 clz(T a) { return a ? __builtin_clzll(a) - (64 - width<T>) : width<T>; }

template <typename T> T reverse(T a) {
  T result = 0;
  for (u32 i = 0; i < width<T>; i++, a >>= 1) result = result << 1 | (a & 1);
  return result;
}

template <typename T> u32 find_bit(T a, bool as_shift) {
  u64 magnitude = is_signed<T> && s64(a) < 0 ? ~a : a;
  if (!magnitude) return ~0u;
  u32 bit = 63 - clz(magnitude);
  return as_shift ? width<T> - 1 - bit : bit;
}

template <typename T> T extract(T a, u32 start, u32 length) {
  if (!length) return 0;
  u32 spare = width<T> - min(length, width<T>);
  return shr(shl(shr(a, start), spare), spare);
}

template <typename T> T insert(T field, T into, u32 start, u32 length) {
  T mask = shl(T(~shl(T(-1), length)), start);
  return (into & ~mask) | (shl(field, start) & mask);
}

inline u32 permute(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 i = 0; i < 4; i++, selectors >>= 4) {
    s8 byte = s8((u64(b) << 32 | a) >> 8 * (selectors & 7));
    result |= u32(u8(selectors & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

template <typename T> T saturate(T a) { return a > 0 ? min(a, T(1)) : 0; }
template <typename T> T flush(T a) { return __builtin_isnormal(a) || a - a != 0 ? a : a * 0; }

template <typename T, typename From> T clamp(From a) {
  constexpr T highest = T(~0ull >> (64 - width<T> + is_signed<T>)), lowest = T(~highest);
  return a != a ? 0 : a <= From(lowest) ? lowest : a >= From(highest) ? highest : T(a);
}

// Constants lie in global memory, and parameters in local memory.
constexpr auto in_const = in_global, in_param = in_local;

template <typename T> T watch(Lane &lane, T *word) {
  T value;
  __atomic_load(word, &value, __ATOMIC_ACQUIRE);
  polled(lane, word, false);
  return value;
}

template <typename T> void publish(T *word, T value) {
  __atomic_store(word, &value, __ATOMIC_RELEASE);
}

template <typename T> bool replace(Lane &lane, T *word, T &old, T value) {
  polled(lane, word, bits(old) != bits(value));
  return __atomic_compare_exchange(word, &old, &value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

enum class Shuffle { up, down, bfly, idx };

// The lane to read from, or -1 if that is out of range.
inline int source(const Lane &lane, Shuffle mode, u32 operand, u32 limits) {
  int me = lane.id, b = operand & 31, segment = limits >> 8 & 31;
  int bound = (me & segment) | (limits & 31 & ~segment);
  if (mode == Shuffle::up) return me - b >= bound ? me - b : -1;
  int from = mode == Shuffle::down   ? me + b
             : mode == Shuffle::bfly ? me ^ b
                                     : (me & segment) | (b & ~segment);
  return from <= bound ? from : -1;
}

inline u32 holding(const Lane &lane, u64 value) {
  u32 mask = 0;
  for (u32 i = 0; i < 32; i++) mask |= u32(lane.peers[i] == value) << i;
  return mask & lane.present;
}

template <typename T, typename Combine> T fold(const Lane &lane, Combine combine) {
  T result = T(lane.peers[lane.id]);
  for (u32 i = 0; i < 32; i++)
    if (i != lane.id && lane.present >> i & 1) result = combine(result, T(lane.peers[i]));
  return result;
}

} // namespace standin
