// What CUDA's maths library has beyond <math.h>.
#pragma once

#include <math.h>

#define RPCD_MIN_MAX_(Result, A, B)                                                                \
  inline Result min(A a, B b) { return (Result)a < (Result)b ? (Result)a : (Result)b; }            \
  inline Result max(A a, B b) { return (Result)a > (Result)b ? (Result)a : (Result)b; }
#define RPCD_BOTH_SIGNS_(T)                                                                        \
  RPCD_MIN_MAX_(T, T, T)                                                                           \
  RPCD_MIN_MAX_(unsigned T, unsigned T, unsigned T)                                                \
  RPCD_MIN_MAX_(unsigned T, unsigned T, T)                                                         \
  RPCD_MIN_MAX_(unsigned T, T, unsigned T)
RPCD_BOTH_SIGNS_(int)
RPCD_BOTH_SIGNS_(long)
RPCD_BOTH_SIGNS_(long long)
#undef RPCD_BOTH_SIGNS_
#undef RPCD_MIN_MAX_

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(double(a), b); }
inline double max(float a, double b) { return fmax(double(a), b); }
inline double min(double a, float b) { return fmin(a, double(b)); }
inline double max(double a, float b) { return fmax(a, double(b)); }

// Macros, because glibc declares these names: some without defining them, some only of late.
#define __cosf cosf
#define __exp10f exp10f
#define __expf expf
#define __log10f log10f
#define __log2f log2f
#define __logf logf
#define __powf powf
#define __sincosf sincosf
#define __sinf sinf
#define __tanf tanf
#define cospi rpcd_cospi
#define cospif rpcd_cospif
#define rsqrt rpcd_rsqrt
#define rsqrtf rpcd_rsqrtf
#define sinpi rpcd_sinpi
#define sinpif rpcd_sinpif

// The argument is folded without error, so that whole and half numbers give exactly 0 and 1.
inline double sinpi(double x) {
  double turn = remainder(x, 2), size = fabs(turn);
  return size == 1 ? copysign(0, x) : copysign(sin(M_PI * fmin(size, 1 - size)), turn);
}
inline double cospi(double x) { return sinpi(0.5 - fabs(remainder(x, 2))); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

inline float sinpif(float x) { return float(sinpi(double(x))); }
inline float cospif(float x) { return float(cospi(double(x))); }
inline float rsqrtf(float x) { return float(rsqrt(double(x))); }
inline float sinpi(float x) { return sinpif(x); }
inline float cospi(float x) { return cospif(x); }
inline float rsqrt(float x) { return rsqrtf(x); }

inline float __fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(unsigned(x)) : 32; }
inline int __clzll(long long x) {
  return x ? __builtin_clzll(static_cast<unsigned long long>(x)) : 64;
}

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; bit++) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

inline int __mulhi(int a, int b) { return int(long(a) * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(a * (b + 0ul) >> 32); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned long long>(__uint128_t(a) * b >> 64);
}

#define RPCD_SAME_BITS_(name, To, From)                                                            \
  inline To name(From from) {                                                                      \
    To to;                                                                                         \
    __builtin_memcpy(&to, &from, sizeof to);                                                       \
    return to;                                                                                     \
  }
RPCD_SAME_BITS_(__float_as_int, int, float)
RPCD_SAME_BITS_(__float_as_uint, unsigned, float)
RPCD_SAME_BITS_(__int_as_float, float, int)
RPCD_SAME_BITS_(__uint_as_float, float, unsigned)
RPCD_SAME_BITS_(__double_as_longlong, long long, double)
RPCD_SAME_BITS_(__longlong_as_double, double, long long)
#undef RPCD_SAME_BITS_
