// Laying printf's arguments out as an NVIDIA GPU does.
//
// There they lie in one run of memory, so the client need not know their types. Here they are
// spread over registers, so we read the format, by the grammar of rpcd/libc/format.py.
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

namespace rpcd::cpu {
namespace {

enum Kind : unsigned char { Int, Long, Double, LongDouble };

constexpr size_t MaxPosition = 4096;

class FormatReader {
public:
  // `kinds` starts as all Int, and has room for every position that the format can name.
  FormatReader(const char *format, Kind *kinds) : at_(format), kinds_(kinds) {}

  // Returns how many arguments there are.
  size_t read() {
    while ((at_ = strchr(at_, '%'))) {
      at_++;
      specification();
    }
    return count_;
  }

private:
  void specification() {
    size_t position = named();
    at_ += strspn(at_, "-+ #0'I");
    amount();
    if (skip(".")) amount();
    Kind integer = length();
    bool long_double = integer == Long && (at_[-1] == 'L' || at_[-1] == 'q' || at_[-2] == 'l');
    if (!*at_) return;

    char letter = *at_++;
    if (strchr("diuoxXbB", letter)) take(position, integer);
    if (strchr("fFeEgGaA", letter)) take(position, long_double ? LongDouble : Double);
    if (strchr("cC", letter)) take(position, Int);
    if (strchr("sSpn", letter)) take(position, Long);
  }

  // The N of `N$`, or 0.
  size_t named() {
    size_t digits = strspn(at_, "0123456789");
    size_t position = at_[digits] == '$' ? strtoul(at_, nullptr, 10) : 0;
    if (!digits || !position) return 0;
    at_ += digits + 1;
    return position;
  }

  void amount() {
    if (skip("*"))
      take(named(), Int);
    else
      at_ += strspn(at_, "0123456789");
  }

  Kind length() {
    static const char *const narrow[] = {"hh", "h", "w8", "w16", "w32", "wf8"};
    static const char *const wide[] = {"ll", "l", "q",   "L",    "j",    "z",
                                       "Z",  "t", "w64", "wf16", "wf32", "wf64"};
    for (const char *word : narrow)
      if (skip(word)) return Int;
    for (const char *word : wide)
      if (skip(word)) return Long;
    return Int;
  }

  bool skip(const char *word) {
    size_t size = 0;
    while (word[size] && word[size] == at_[size]) size++;
    if (!word[size]) at_ += size;
    return !word[size];
  }

  void take(size_t position, Kind kind) {
    if (position > MaxPosition) return; // The server refuses the format, and asks for nothing.
    if (!position) position = ++unnamed_;
    if (kind > kinds_[position - 1]) kinds_[position - 1] = kind;
    if (position > count_) count_ = position;
  }

  const char *at_;
  Kind *kinds_;
  size_t unnamed_ = 0, count_ = 0;
};

template <typename T> void append(char *area, size_t &size, T value) {
  size += -size % sizeof value;
  memcpy(area + size, &value, sizeof value);
  size += sizeof value;
}

} // namespace

unsigned *pack_arguments(const char *format, va_list *list) {
  size_t most = strlen(format) + (strchr(format, '$') ? MaxPosition : 1);
  auto *kinds = static_cast<Kind *>(calloc(most, sizeof(Kind)));
  size_t count = kinds ? FormatReader(format, kinds).read() : 0, size = 0;
  auto *area = static_cast<char *>(calloc(count + 1, sizeof(long)));
  if (!kinds || !area) fault("ran out of memory in printf");

  for (size_t i = 0; i < count; i++) {
    if (kinds[i] == Int) append(area, size, va_arg(*list, int));
    if (kinds[i] == Long) append(area, size, va_arg(*list, long));
    if (kinds[i] == Double) append(area, size, va_arg(*list, double));
    if (kinds[i] == LongDouble) append(area, size, double(va_arg(*list, long double)));
  }
  free(kinds);
  return reinterpret_cast<unsigned *>(area);
}

} // namespace rpcd::cpu
