// Follows a script of file calls from stdin, and prints every result. Built with -DHOST it is an
// ordinary program on the C library, so the two can be compared.
#ifdef HOST
#include <stdio.h>
#define LIBC
#define DEVICE
using File = FILE;
inline File *input() { return stdin; }
#else
#include <rpcd.h>
#define LIBC rpcd
#define DEVICE __device__
using rpcd::File;
DEVICE File *input() { return rpcd::in(); }
#endif

DEVICE char buffer[200000];

DEVICE long number(const char *&at) {
  long value = 0, sign = *++at == '-' ? (at++, -1) : 1;
  while (*at >= '0' && *at <= '9') value = value * 10 + (*at++ - '0');
  return sign * value;
}

DEVICE long digest(size_t size) {
  unsigned hash = unsigned(size);
  for (size_t i = 0; i < size; i++) hash = hash * 31 + (buffer[i] & 0xff);
  return hash;
}

DEVICE long perform(char letter, long a, long b, File *&file) {
  const char *modes[] = {"r", "w", "a", "r+", "w+", "a+", "rb", "wb+", "wx", "q"};
  char name[] = {'f', char('0' + a), 0}, other[] = {'f', char('0' + b), 0};
  if (letter == 'o') return (file = LIBC::fopen(name, modes[b])) != nullptr;
  if (letter == 'x') return LIBC::remove(name);
  if (letter == 'm') return LIBC::rename(name, other);
  if (!file) return -99;

  switch (letter) {
  case 'w':
    for (long i = 0; i < a * b; i++) buffer[i] = char(i % 41 ? 1 + (i * 7 + a) % 255 : '\n');
    return long(LIBC::fwrite(buffer, size_t(b), size_t(a), file));
  case 'r':
    return digest(size_t(b) * LIBC::fread(buffer, size_t(b), size_t(a), file));
  case 'l': {
    size_t size = 0;
    if (!LIBC::fgets(buffer, int(a), file)) return -1;
    while (buffer[size]) size++;
    return digest(size);
  }
  case 'u': { // C promises one byte of push-back, and a position only after a read.
    int got = LIBC::fgetc(file);
    return got == EOF ? -2 : LIBC::ungetc(b ? got : int(a), file);
  }
  case 'g': return LIBC::fgetc(file);
  case 'p': return LIBC::fputc(int(a), file);
  case 'P': return LIBC::fputs(modes[b], file) >= 0;
  case 'F': return LIBC::fprintf(file, "%ld:%s\n", a, modes[b]);
  case 's': return LIBC::fseek(file, a, int(b));
  case 't': return LIBC::ftell(file);
  case 'f': return LIBC::fflush(file);
  case 'e': return 2 * !!LIBC::feof(file) + !!LIBC::ferror(file);
  case 'c': return LIBC::clearerr(file), 0;
  default: {
    int result = LIBC::fclose(file);
    file = nullptr;
    return result;
  }
  }
}

#ifdef HOST
int main() {
#else
DEVICE int rpcd_main(int, char **) {
#endif
  File *file = nullptr;
  for (char line[80]; LIBC::fgets(line, sizeof line, input());) {
    const char *at = line + 1;
    long a = number(at), b = number(at);
    LIBC::printf("%c %ld %ld: %ld\n", line[0], a, b, perform(line[0], a, b, file));
  }
  return 0;
}
