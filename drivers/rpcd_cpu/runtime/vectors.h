// CUDA's vector types, with its alignments.
#pragma once

#include "runtime.h"

#define RPCD_VECTORS_2_4_(name, T)                                                                 \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                               \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                    \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                       \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                               \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define RPCD_VECTORS_(name, T)                                                                     \
  struct name##3 { T x, y, z; };                                                                   \
  RPCD_VECTORS_2_4_(name, T)

RPCD_VECTORS_(char, signed char)
RPCD_VECTORS_(uchar, unsigned char)
RPCD_VECTORS_(short, short)
RPCD_VECTORS_(ushort, unsigned short)
RPCD_VECTORS_(int, int)
RPCD_VECTORS_2_4_(uint, unsigned) // runtime.h has uint3.
RPCD_VECTORS_(long, long)
RPCD_VECTORS_(ulong, unsigned long)
RPCD_VECTORS_(longlong, long long)
RPCD_VECTORS_(ulonglong, unsigned long long)
RPCD_VECTORS_(float, float)
RPCD_VECTORS_(double, double)

#undef RPCD_VECTORS_
#undef RPCD_VECTORS_2_4_
