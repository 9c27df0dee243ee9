// A program as LLVM's libc would make it, with nothing of rpcd's: a client, the start-up kernels,
// constructors and destructors.
//
//   -DLLVM=19|22|23  the client's layout          -DOLD        the older start-up convention
//   -DSILENT         no client at all             -DPADDING=N  a client of the wrong size
#include <gpuintrin.h>
#include <stdint.h>

enum { Exit = 1, WriteLine = 5 };

// Each thread calls alone, on a port that is its own.
static uint32_t port(void) {
  uint32_t block = __gpu_block_id(0) + __gpu_num_blocks(0) * __gpu_block_id(1);
  uint32_t thread = __gpu_thread_id(0) + __gpu_num_threads(0) * __gpu_thread_id(2);
  return block * __gpu_num_threads(0) * __gpu_num_threads(2) + thread;
}

#ifdef SILENT
static void say(const char *text) { (void)text; }
#else

typedef struct {
  uint32_t ports;
#if LLVM >= 23
  const uint64_t *doorbell;
#endif
  uint32_t *inbox, *outbox;
  struct {
    uint64_t mask;
    uint32_t opcode;
  } *headers;
  uint64_t (*slots)[32][8];
  uint32_t locks[(LLVM >= 23 ? 16384 : 4096) / 32];
#ifdef PADDING
  char padding[PADDING];
#endif
} Client;

#if LLVM == 19
static Client client;
Client *__llvm_libc_rpc_client = &client;
#define LIBC 0
#else
Client __llvm_rpc_client;
#define client __llvm_rpc_client
#define LIBC 0x63000000
#endif

static uint32_t peek(uint32_t *flags) {
  return __scoped_atomic_load_n(flags + port(), __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
}

static uint64_t *own(void) {
  while (peek(client.inbox) != peek(client.outbox)) __gpu_thread_suspend();
  __scoped_atomic_thread_fence(__ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM);
  return client.slots[port()][__gpu_lane_id()];
}

static void flip(void) {
  __scoped_atomic_thread_fence(__ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
  __scoped_atomic_store_n(client.outbox + port(), !peek(client.outbox), __ATOMIC_RELAXED,
                          __MEMORY_SCOPE_SYSTEM);
}

static uint64_t *open_port(uint32_t opcode) {
  uint64_t *slot = own();
#if LLVM >= 23
  if (*client.doorbell) __builtin_trap(); // LLVM's client reads this at every call.
#endif
  client.headers[port()].mask = 1ull << __gpu_lane_id();
  client.headers[port()].opcode = LIBC + opcode;
  return slot;
}

// At most 56 bytes of it.
__attribute__((noinline)) static void say(const char *text) {
  uint64_t *slot = open_port(WriteLine), size = 0;
  for (; size < 56 && text[size]; size++) ((char *)(slot + 1))[size] = text[size];
  slot[0] = size;
  flip();
  own();
}
#endif

static int constructed;

// Neither their order here nor their names give the order in which they run.
__attribute__((constructor)) static void a(void) { say("construct default"), constructed++; }
__attribute__((constructor(1000))) static void b(void) { say("construct 1000"), constructed++; }
__attribute__((constructor(200))) static void c(void) { say("construct 200"), constructed++; }
__attribute__((destructor(1000))) static void d(void) { say("destroy 1000"); }
__attribute__((destructor)) static void e(void) { say("destroy default"); }
__attribute__((destructor(200))) static void f(void) { say("destroy 200"); }

// Takes a little over 256 bytes of stack for each level.
__attribute__((noinline)) static int descend(int levels) {
  volatile char frame[256];
  for (int i = 0; i < 256; i++) frame[i] = 0;
  return levels ? descend(levels - 1) + frame[levels] : 0;
}

static int starts(const char *text, const char *prefix) {
  while (*prefix && *text == *prefix) text++, prefix++;
  return !*prefix;
}

static int program(int argc, char **argv, char **envp) {
  if (constructed != 3) return 64;
  if (port() == 0) {
    for (char **word = argv; *word; word++) say(*word);
    for (; *envp; envp++)
      if (starts(*envp, "FRANCE=") || starts(*envp, "GERMANY=")) say(*envp);
  }
  if (argc == 3 && starts(argv[1], "descend")) return descend(argv[2][0] - 'a');
  return __gpu_thread_id(0) == 2 ? 1 : __gpu_block_id(1) == 1 && __gpu_thread_id(2) == 1 ? 4 : 0;
}

__gpu_kernel void _start(int argc, char **argv, char **envp, int *status) {
  int result = program(argc, argv, envp);
  __scoped_atomic_fetch_or(status, result, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

__gpu_kernel void greet(void) { say("greet"); }

#ifdef OLD
typedef void (*Function)(void);
Function *__init_array_start, *__init_array_end, *__fini_array_start, *__fini_array_end;
#endif

__gpu_kernel void _begin(int argc, char **argv, char **envp) {
#ifdef OLD
  for (Function *at = __init_array_start; at != __init_array_end; at++) (*at)();
#endif
  say(!argv[argc] && envp ? "begin" : "begin with bad arguments");
}

#ifdef OLD
__gpu_kernel void _end(int result) {
  say("end");
  for (Function *at = __fini_array_end; at != __fini_array_start;) (*--at)();
  open_port(Exit);
  flip();
  own()[0] = (uint64_t)result + 16; // So that a test can tell it from the result word.
  flip();
}
#else
__gpu_kernel void _end(void) { say("end"); }
#endif
