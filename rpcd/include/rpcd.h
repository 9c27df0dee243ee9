// rpcd.h: calls from a running kernel to the host, in LLVM libc's GPU RPC protocol.
//
// The functions in namespace rpcd have C's signatures and results. Any kernel may call them, from
// any lanes, and each lane's call is its own. With no server attached they fail at once.
//
// Define RPCD_LLVM as 20, 21 or 22 to get the client that those releases' own servers expect.
#ifndef RPCD_H
#define RPCD_H

#ifndef RPCD_LLVM
#define RPCD_LLVM 23
#endif
#if RPCD_LLVM < 20
#error "RPCD_LLVM must be 20 or later"
#endif

#if !defined(RPCD_CPU) && !defined(__CUDACC__) && !defined(__CUDA__)
#error "rpcd.h needs a CUDA compiler. For the CPU device, use `rpcd run` or `rpcd build --arch cpu`"
#endif

// Spelt as in glibc, so that including <stdio.h> later redefines them harmlessly.
#ifndef EOF
#define EOF (-1)
#endif
#ifndef SEEK_SET
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#endif

#if defined(RPCD_CPU)
#define RPCD_DEVICE_
#elif defined(__clang__) && defined(__CUDA__)
#define RPCD_DEVICE_ __attribute__((device)) // needs none of CUDA's headers
#define RPCD_NO_VARARGS_
#else
#define RPCD_DEVICE_ __device__
#endif

// For a function that opens a port. Inlined at each call, it would multiply a GPU's compile time.
#if defined(RPCD_CPU)
#define RPCD_CALL_ inline
#elif defined(__clang__) && defined(__CUDA__)
#define RPCD_CALL_ [[gnu::noinline]] RPCD_DEVICE_ inline
#else
#define RPCD_CALL_ RPCD_DEVICE_ __noinline__ inline
#endif

// Files that are linked together share one client. Without -rdc each file is an image of its own.
#if defined(RPCD_CPU)
#define RPCD_GLOBAL_ __attribute__((weak))
#elif defined(__CUDACC_RDC__) || defined(__CLANG_RDC__)
#define RPCD_GLOBAL_ RPCD_DEVICE_ __attribute__((used)) inline
#else
#define RPCD_GLOBAL_ RPCD_DEVICE_ __attribute__((used))
#endif

#if defined(__CUDACC_RTC__)
#define RPCD_VA_(name) va_##name
#else
#define RPCD_VA_(name) __builtin_va_##name
#endif

// What the client needs of the hardware. The CPU device brings its own.
#if !defined(RPCD_CPU)
namespace rpcd::platform {

using Mask = unsigned;

RPCD_DEVICE_ inline unsigned lane_count() { return 32; }

RPCD_DEVICE_ inline unsigned lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

RPCD_DEVICE_ inline unsigned lowest_bit(Mask mask) {
  unsigned bit;
  asm("{ .reg .b32 t; brev.b32 t, %1; clz.b32 %0, t; }" : "=r"(bit) : "r"(mask));
  return bit;
}

RPCD_DEVICE_ inline Mask active_lanes() {
  Mask mask;
  asm volatile("activemask.b32 %0;" : "=r"(mask));
  return mask;
}

// Waits for `lanes`, and orders their memory accesses.
RPCD_DEVICE_ inline void sync(Mask lanes) {
  asm volatile("bar.warp.sync %0;" ::"r"(lanes) : "memory");
}

// As sync, and gives every lane the value of `from`.
RPCD_DEVICE_ inline unsigned broadcast(Mask lanes, unsigned value, unsigned from) {
  sync(lanes);
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, %2;" : "+r"(value) : "r"(from), "r"(lanes));
  return value;
}

RPCD_DEVICE_ inline Mask ballot(Mask lanes, bool vote) {
  Mask ayes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
               : "=r"(ayes)
               : "r"(unsigned(vote)), "r"(lanes));
  return ayes;
}

// Host memory takes only loads, stores and fences: over PCIe nothing else is atomic.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define RPCD_RELAXED_ "volatile"
RPCD_DEVICE_ inline void fence() { asm volatile("membar.sys;" ::: "memory"); }
RPCD_DEVICE_ inline void pause() {}
#else
#define RPCD_RELAXED_ "relaxed.sys"
RPCD_DEVICE_ inline void fence() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
RPCD_DEVICE_ inline void pause() { asm volatile("nanosleep.u32 128;"); }
#endif

RPCD_DEVICE_ inline unsigned load(const unsigned *word) {
  unsigned value;
  asm volatile("ld." RPCD_RELAXED_ ".u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

RPCD_DEVICE_ inline void store(unsigned *word, unsigned value) {
  asm volatile("st." RPCD_RELAXED_ ".u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}
#undef RPCD_RELAXED_

// These two are for the locks, which are in device memory.
RPCD_DEVICE_ inline unsigned fetch_or(unsigned *word, unsigned bits) {
  asm volatile("atom.or.b32 %0, [%1], %0;" : "+r"(bits) : "l"(word) : "memory");
  return bits;
}

RPCD_DEVICE_ inline unsigned fetch_and(unsigned *word, unsigned bits) {
  asm volatile("atom.and.b32 %0, [%1], %0;" : "+r"(bits) : "l"(word) : "memory");
  return bits;
}

// An NVIDIA GPU cannot interrupt the host.
RPCD_DEVICE_ inline void ring() {}

// Not a trap, which would ruin the context for everyone who shares it.
[[noreturn]] RPCD_DEVICE_ inline void end_thread() {
  for (;;) asm volatile("exit;" ::: "memory");
}

// printf's arguments, four bytes at a time, each aligned to its size.
#if !defined(RPCD_NO_VARARGS_)
// They already lie like that, but in memory that only va_arg is sure to reach.
class Arguments {
public:
  RPCD_DEVICE_ Arguments(const char *, RPCD_VA_(list) * list) : list_(list) {}
  RPCD_DEVICE_ unsigned next() { return RPCD_VA_(arg)(*list_, unsigned); }

private:
  RPCD_VA_(list) * list_;
};
#else
class Arguments {
public:
  // `area` has two words for each value.
  template <typename... Values>
  RPCD_DEVICE_ explicit Arguments(unsigned *area, Values... values) : area_(area) {
    (append(values), ...);
  }
  RPCD_DEVICE_ unsigned next() { return taken_ < size_ ? area_[taken_++] : 0; }

private:
  RPCD_DEVICE_ void append(float value) { append(double(value)); }
  RPCD_DEVICE_ void append(decltype(nullptr)) { append(0ull); }
  template <typename Value> RPCD_DEVICE_ void append(Value value) {
    auto promoted = +value;
    static_assert(sizeof promoted <= 8, "printf takes nothing wider than 8 bytes");
    if (sizeof promoted == 8) size_ += size_ % 2;
    __builtin_memcpy(area_ + size_, &promoted, sizeof promoted);
    size_ += sizeof promoted / 4;
  }

  unsigned *area_, size_ = 0, taken_ = 0;
};
#endif

} // namespace rpcd::platform
#endif

namespace rpcd {

using size_t = decltype(sizeof 0);
struct File; // never defined: a File * is the server's handle

namespace detail {

using u32 = unsigned;
using u64 = unsigned long long;

enum Opcode : u32 {
  Exit = 0x63000001,
  WriteToStdout,
  WriteToStderr,
  WriteToStream,
  WriteToStdoutNewline,
  ReadFromStream,
  ReadFgets,
  OpenFile,
  CloseFile,
  Malloc,
  Free,
  HostCall,
  Abort,
  Feof,
  Ferror,
  Clearerr,
  Fseek,
  Ftell,
  Fflush,
  Ungetc,
  PrintfToStdout,
  PrintfToStderr,
  PrintfToStream,
  Remove = 0x6300001b,
  Rename,
  System,
};

// The low bits of a handle.
enum Tag : u64 { Stdin = 1, Stdout, Stderr };

struct Header {
  u64 mask;
  u32 opcode;
};

struct Slot {
  u64 word[8];
};

// The host fills this in before a kernel runs. All zero means that there is no server.
struct Client {
  u32 port_count;
#if RPCD_LLVM >= 23
  void *doorbell; // Only AMD's hosts use it.
#endif
  const u32 *server_flags;
  u32 *client_flags;
  Header *headers;
  Slot *slots;
  u32 locks[(RPCD_LLVM >= 23 ? 16384 : 4096) / 32];
};
static_assert(sizeof(Client) == (RPCD_LLVM >= 23 ? 2096 : 552), "a host knows it by its size");

} // namespace detail
} // namespace rpcd

extern "C" {
RPCD_GLOBAL_ rpcd::detail::Client __llvm_rpc_client;

// rpcd's own additions, which stay null under any other server.
RPCD_GLOBAL_ const unsigned *__rpcd_stop;
RPCD_GLOBAL_ char **__rpcd_environment;

// Define this to make a program. Every thread runs it, and the status is the OR of the results.
RPCD_DEVICE_ int rpcd_main(int argc, char **argv);
}

namespace rpcd {

// True once the host wants the kernel to end. Every thread then ends at its next call.
RPCD_DEVICE_ inline bool stopping() { return __rpcd_stop && platform::load(__rpcd_stop); }

namespace detail {

RPCD_DEVICE_ inline bool attached() { return __llvm_rpc_client.port_count; }

RPCD_DEVICE_ inline u64 length(const char *text) {
  u64 size = 0;
  while (text[size]) size++;
  return size;
}

RPCD_DEVICE_ inline u64 smaller(u64 a, u64 b) { return a < b ? a : b; }

// One call, made together by the lanes that arrive together with the same opcode.
//
// A port has two flags. We own its packet while they are equal, and hand it over by inverting
// ours: a flip. The lowest lane alone touches the flags and the lock. It syncs with the others on
// either side, so that its flag covers their slots too.
class Port {
public:
  RPCD_DEVICE_ explicit Port(u32 opcode) {
    Client &client = __llvm_rpc_client;
    for (platform::Mask rest = platform::active_lanes();; rest &= ~lanes_) {
      leader_ = platform::lowest_bit(rest);
      bool joins = platform::broadcast(rest, opcode, leader_) == opcode;
      lanes_ = platform::ballot(rest, joins);
      if (joins) break;
    }

    index_ = follow(leads() ? claim() : 0);
    slot_ = client.slots + u64(index_) * platform::lane_count() + platform::lane_id();
    if (leads()) {
      client.headers[index_].mask = lanes_;
      client.headers[index_].opcode = opcode;
    }
  }

  Port(const Port &) = delete;
  Port &operator=(const Port &) = delete;

  // Closing does not wait. If we sent last, nobody claims the port until the server has flipped.
  RPCD_DEVICE_ ~Port() {
    platform::fence();
    platform::sync(lanes_);
    if (leads()) {
      platform::fence(); // Release: the next holder sees our flag, and we are done reading.
      unlock(index_);
    }
  }

  RPCD_DEVICE_ bool any(bool vote) const { return platform::ballot(lanes_, vote); }

  template <typename... Words> RPCD_DEVICE_ void send(Words... words) {
    [[maybe_unused]] u64 *word = own()->word;
    ((*word++ = u64(words)), ...);
    flip();
  }

  // The slot is good until the next operation.
  RPCD_DEVICE_ const Slot &recv() {
    if (received_) flip();
    received_ = true;
    return *own();
  }

  // A string is its length and 56 bytes, then 64 bytes a packet until the longest lane is done.
  // `fill(to, offset, count)` provides the bytes, in order.
  template <typename Fill> RPCD_DEVICE_ void send_string(u64 size, Fill fill) {
    own()->word[0] = size;
    fill(reinterpret_cast<char *>(slot_->word + 1), 0, smaller(size, Head));
    flip();
    for (u64 sent = Head; any(sent < size); sent += sizeof(Slot)) {
      char *to = reinterpret_cast<char *>(own());
      if (sent < size) fill(to, sent, smaller(size - sent, sizeof(Slot)));
      flip();
    }
  }

  RPCD_DEVICE_ void send_bytes(const void *data, u64 size) {
    send_string(size, [data](char *to, u64 offset, u64 count) {
      put(to, static_cast<const char *>(data) + offset, count);
    });
  }

  RPCD_DEVICE_ void send_text(const char *text) { send_bytes(text, text ? length(text) + 1 : 0); }

  // Stores at most `capacity` bytes, whatever the server sends. Returns how many it stored.
  RPCD_DEVICE_ u64 recv_bytes(void *data, u64 capacity) {
    char *to = static_cast<char *>(data);
    u64 size = recv().word[0], kept = smaller(size, capacity);
    get(to, slot_->word + 1, smaller(kept, Head));
    for (u64 got = Head; any(got < size); got += sizeof(Slot)) {
      recv();
      if (got < kept) get(to + got, slot_->word, smaller(kept - got, sizeof(Slot)));
    }
    return kept;
  }

  // Waits for the server's flip, and acquires what it wrote.
  RPCD_DEVICE_ Slot *own() {
    if (!owned_) {
      follow(leads() ? wait() : 0);
      platform::fence();
      owned_ = true;
    }
    return slot_;
  }

private:
  static constexpr u64 Head = sizeof(Slot) - sizeof(u64);
  static constexpr u32 Stopped = ~0u;

  // A slot is host memory, so it is worth touching it in whole words.
  RPCD_DEVICE_ static void put(char *to, const char *from, u64 count) {
    for (u64 at = 0; at < count; at += 8) {
      u64 word = 0;
      for (u64 i = smaller(count - at, 8); i--;) word = word << 8 | (from[at + i] & 0xff);
      reinterpret_cast<u64 *>(to)[at / 8] = word;
    }
  }

  RPCD_DEVICE_ static void get(char *to, const u64 *from, u64 count) {
    for (u64 at = 0, word = 0; at < count; at++, word >>= 8) {
      if (at % 8 == 0) word = from[at / 8];
      to[at] = char(word);
    }
  }

  RPCD_DEVICE_ bool leads() const { return platform::lane_id() == leader_; }

  // Gives every lane what the leader found, or ends them all.
  RPCD_DEVICE_ u32 follow(u32 finding) const {
    finding = platform::broadcast(lanes_, finding, leader_);
    if (finding == Stopped) platform::end_thread();
    return finding;
  }

  RPCD_DEVICE_ static void unlock(u32 index) {
    platform::fetch_and(__llvm_rpc_client.locks + index / 32, ~(1u << index % 32));
  }

  // The lowest port that no warp holds and that the server has finished with.
  RPCD_DEVICE_ u32 claim() {
    Client &client = __llvm_rpc_client;
    for (; !stopping(); platform::pause()) {
      for (u32 index = 0; index < client.port_count; index++) {
        u32 *locks = client.locks + index / 32, bit = 1u << index % 32;
        u32 held = platform::load(locks);
        if (held == ~0u) index |= 31;
        if (held & bit || platform::fetch_or(locks, bit) & bit) continue;
        platform::fence(); // Acquire: from the port's last holder.
        flag_ = platform::load(client.client_flags + index);
        bool free = platform::load(client.server_flags + index) == flag_;
        platform::fence(); // Acquire: from the server, which is then done with the header.
        if (free) return index;
        unlock(index);
      }
    }
    return Stopped;
  }

  RPCD_DEVICE_ u32 wait() const {
    for (; platform::load(__llvm_rpc_client.server_flags + index_) != flag_; platform::pause())
      if (stopping()) return Stopped;
    platform::fence();
    return 0;
  }

  // Release: every lane's slot, and the header, are written before the server sees the flag.
  RPCD_DEVICE_ void flip() {
    platform::fence();
    platform::sync(lanes_);
    if (leads()) {
      platform::fence();
      platform::store(__llvm_rpc_client.client_flags + index_, flag_ ^= 1);
      platform::ring();
    }
    owned_ = received_ = false;
  }

  Slot *slot_;
  platform::Mask lanes_;
  u32 leader_, index_;
  u32 flag_ = 0; // the leader's alone
  bool owned_ = true, received_ = false;
};

// A call of one packet each way, or `failure` if there is no server.
template <typename Result, typename... Words>
RPCD_CALL_ Result call(u32 opcode, Result failure, Words... words) {
  if (!attached()) return failure;
  Port port(opcode);
  port.send(words...);
  return Result(port.recv().word[0]);
}

// A call that sends one or more C strings.
template <typename... Texts> RPCD_CALL_ int call_with_texts(u32 opcode, Texts... texts) {
  if (!attached()) return -1;
  Port port(opcode);
  (port.send_text(texts), ...);
  return int(port.recv().word[0]);
}

// Writes and printf each have three opcodes in a row: stdout, stderr, and any other stream.
RPCD_DEVICE_ inline u32 for_stream(u32 to_stdout, File *stream) {
  return to_stdout + (u64(stream) == Stdout ? 0 : u64(stream) == Stderr ? 1 : 2);
}

RPCD_CALL_ u64 write(u32 opcode, File *stream, const void *data, u64 size) {
  if (!attached()) return 0;
  Port port(opcode);
  if (opcode == WriteToStream) port.send(stream);
  port.send_bytes(data, size);
  return port.recv().word[0];
}

RPCD_DEVICE_ inline u64 write(File *stream, const void *data, u64 size) {
  return write(for_stream(WriteToStdout, stream), stream, data, size);
}

// The server parses the format, and asks for so many bytes of arguments, then for each string.
RPCD_DEVICE_ inline int print(File *stream, const char *format, platform::Arguments &&arguments) {
  if (!attached() || !format) return EOF;
  u32 opcode = for_stream(PrintfToStdout, stream);
  Port port(opcode);
  if (opcode == PrintfToStream) port.send(stream);
  port.send_text(format);
  port.send_string(port.recv().word[0], [&arguments](char *to, u64, u64 count) {
    for (u64 at = 0; at < count; at += 8) {
      u64 word = arguments.next();
      if (at + 4 < count) word |= u64(arguments.next()) << 32;
      reinterpret_cast<u64 *>(to)[at / 8] = word;
    }
  });
  for (;;) {
    const Slot &reply = port.recv();
    u64 result = reply.word[0], wanted = reply.word[1];
    if (!port.any(wanted)) return int(result);
    port.send_text(reinterpret_cast<const char *>(wanted));
  }
}

// The last packet is never answered. Waiting for an answer all the same keeps the caller alive,
// and so keeps others at their barriers, until the host has stopped them.
[[noreturn]] RPCD_CALL_ void end_program(u32 opcode, int status) {
  if (attached()) {
    Port port(opcode);
    port.send();
    port.recv();
    port.send(status);
    port.own();
  }
  platform::end_thread();
}

} // namespace detail

RPCD_DEVICE_ inline File *in() { return reinterpret_cast<File *>(detail::Stdin); }
RPCD_DEVICE_ inline File *out() { return reinterpret_cast<File *>(detail::Stdout); }
RPCD_DEVICE_ inline File *err() { return reinterpret_cast<File *>(detail::Stderr); }

// NVIDIA's compilers and g++ check a format only for C's varargs. Clang has none in device code,
// but checks a template's.
#if !defined(RPCD_NO_VARARGS_)
__attribute__((format(printf, 2, 3))) RPCD_DEVICE_ inline int fprintf(File *stream,
                                                                      const char *format, ...) {
  RPCD_VA_(list) list;
  RPCD_VA_(start)(list, format);
  int result = detail::print(stream, format, platform::Arguments(format, &list));
  RPCD_VA_(end)(list);
  return result;
}

__attribute__((format(printf, 1, 2))) RPCD_DEVICE_ inline int printf(const char *format, ...) {
  RPCD_VA_(list) list;
  RPCD_VA_(start)(list, format);
  int result = detail::print(out(), format, platform::Arguments(format, &list));
  RPCD_VA_(end)(list);
  return result;
}
#else
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
template <typename... Values>
__attribute__((format(printf, 2, 3))) RPCD_DEVICE_ int fprintf(File *stream, const char *format,
                                                               Values... values) {
  unsigned area[2 * sizeof...(values) + 1] = {};
  return detail::print(stream, format, platform::Arguments(area, values...));
}

template <typename... Values>
__attribute__((format(printf, 1, 2))) RPCD_DEVICE_ int printf(const char *format,
                                                              Values... values) {
  unsigned area[2 * sizeof...(values) + 1] = {};
  return detail::print(out(), format, platform::Arguments(area, values...));
}
#pragma clang diagnostic pop
#endif

RPCD_DEVICE_ inline size_t fwrite(const void *data, size_t size, size_t count, File *stream) {
  return size && count ? detail::write(stream, data, size * count) / size : 0;
}

RPCD_DEVICE_ inline int fputs(const char *text, File *stream) {
  detail::u64 size = detail::length(text);
  return detail::attached() && detail::write(stream, text, size) == size ? 1 : EOF;
}

RPCD_DEVICE_ inline int puts(const char *text) {
  detail::u64 size = detail::length(text);
  return detail::write(detail::WriteToStdoutNewline, out(), text, size) == size + 1
             ? int(detail::smaller(size + 1, 0x7fffffff))
             : EOF;
}

RPCD_DEVICE_ inline int fputc(int character, File *stream) {
  unsigned char byte = static_cast<unsigned char>(character);
  return detail::write(stream, &byte, 1) == 1 ? byte : EOF;
}

RPCD_DEVICE_ inline int putchar(int character) { return fputc(character, out()); }

RPCD_CALL_ size_t fread(void *data, size_t size, size_t count, File *stream) {
  if (!detail::attached() || !size || !count) return 0;
  detail::Port port(detail::ReadFromStream);
  port.send(size * count, stream);
  detail::u64 got = port.recv_bytes(data, size * count);
  port.recv(); // the length once more
  return got / size;
}

RPCD_DEVICE_ inline int fgetc(File *stream) {
  unsigned char byte = 0;
  return rpcd::fread(&byte, 1, 1, stream) ? byte : EOF;
}

RPCD_CALL_ char *fgets(char *line, int size, File *stream) {
  if (!detail::attached() || size < 1) return nullptr;
  detail::Port port(detail::ReadFgets);
  port.send(size, stream);
  return port.recv_bytes(line, detail::u64(size)) ? line : nullptr;
}

RPCD_CALL_ File *fopen(const char *path, const char *mode) {
  if (!detail::attached() || !path || !mode) return nullptr;
  detail::u64 letters = 0; // No mode means more than its first seven.
  for (int i = 0; i < 7 && mode[i]; i++) letters |= detail::u64(mode[i] & 0xff) << 8 * i;
  detail::Port port(detail::OpenFile);
  port.send_text(path);
  port.send(letters);
  return reinterpret_cast<File *>(port.recv().word[0]);
}

RPCD_DEVICE_ inline int fflush(File *stream) { return detail::call(detail::Fflush, EOF, stream); }

// The standard streams are the host's, so closing one only flushes it.
RPCD_DEVICE_ inline int fclose(File *stream) {
  if (!stream) return EOF;
  return detail::call(detail::u64(stream) & 3 ? detail::Fflush : detail::CloseFile, EOF, stream);
}

RPCD_DEVICE_ inline int ungetc(int character, File *stream) {
  return detail::call(detail::Ungetc, EOF, character, stream);
}

RPCD_DEVICE_ inline int fseek(File *stream, long offset, int origin) {
  return detail::call(detail::Fseek, -1, stream, offset, origin);
}

RPCD_DEVICE_ inline long ftell(File *stream) { return detail::call(detail::Ftell, -1L, stream); }

// With no server, both are true: a loop that reads until one of them is must end.
RPCD_DEVICE_ inline int feof(File *stream) { return detail::call(detail::Feof, EOF, stream); }
RPCD_DEVICE_ inline int ferror(File *stream) { return detail::call(detail::Ferror, EOF, stream); }
RPCD_DEVICE_ inline void clearerr(File *stream) { detail::call(detail::Clearerr, 0, stream); }

RPCD_DEVICE_ inline int remove(const char *path) {
  return detail::call_with_texts(detail::Remove, path);
}

RPCD_DEVICE_ inline int rename(const char *from, const char *to) {
  return detail::call_with_texts(detail::Rename, from, to);
}

// A null command asks whether there is a shell.
RPCD_DEVICE_ inline int system(const char *command) {
  return command ? detail::call_with_texts(detail::System, command) : detail::attached();
}

RPCD_DEVICE_ inline void *malloc(size_t size) {
  return reinterpret_cast<void *>(detail::call(detail::Malloc, detail::u64(0), size));
}

// Does not wait for the server.
RPCD_CALL_ void free(void *block) {
  if (block && detail::attached()) detail::Port(detail::Free).send(block);
}

[[noreturn]] RPCD_DEVICE_ inline void exit(int status) {
  detail::end_program(detail::Exit, status);
}

[[noreturn]] RPCD_DEVICE_ inline void abort() { detail::end_program(detail::Abort, 0); }

RPCD_DEVICE_ inline char *getenv(const char *name) {
  for (char **entry = __rpcd_environment; entry && *entry; entry++) {
    size_t i = 0;
    while (name[i] && name[i] != '=' && name[i] == (*entry)[i]) i++;
    if (!name[i] && (*entry)[i] == '=') return *entry + i + 1;
  }
  return nullptr;
}

} // namespace rpcd

#if defined(RPCD_CPU)
// The CPU device's assert speaks through this, so that its text keeps its place in the output.
extern "C" __attribute__((weak)) void __rpcd_assert_failed(const char *report) {
  if (rpcd::fputs(report, rpcd::err()) != EOF) rpcd::abort();
}
#endif

#undef RPCD_CALL_
#undef RPCD_DEVICE_
#undef RPCD_GLOBAL_
#undef RPCD_NO_VARARGS_
#undef RPCD_VA_

#endif
