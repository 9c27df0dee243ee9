/* LLVM's client struct, by release (-DLLVM=19, 22 or 23), and the moves that a client has. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PADDING
#define PADDING 0
#endif

struct client {
  uint32_t ports;
#if LLVM >= 23
  struct { uint64_t *counter, *mailbox; } *doorbell;
#endif
  uint32_t *server_flags, *client_flags;
  struct { uint64_t mask; uint32_t opcode; } *headers;
  uint8_t *packets;
  uint8_t locks[(LLVM >= 23 ? 2048 : 512) + PADDING];
};

#if LLVM == 19
static struct client client;
struct client *__llvm_libc_rpc_client = &client;
#else
struct client __llvm_rpc_client;
#define client __llvm_rpc_client
#endif

static inline int ours(uint32_t port) {
  return __atomic_load_n(client.server_flags + port, __ATOMIC_ACQUIRE) == client.client_flags[port];
}

static inline void wait_for(uint32_t port) {
  while (!ours(port)) usleep(1); /* On a busy machine a yield would cost a whole time slice. */
}

static inline void flip(uint32_t port) {
  __atomic_store_n(client.client_flags + port, !client.client_flags[port], __ATOMIC_RELEASE);
}

static inline void open_port(uint32_t port, uint64_t mask, uint32_t opcode) {
  client.headers[port].mask = mask;
  client.headers[port].opcode = LLVM == 19 ? opcode | 0xeeee0000 : opcode; /* There it is padding. */
#if LLVM >= 23
  if (client.doorbell->counter) abort(); /* The address must be good, and the doorbell off. */
#endif
}

static inline uint8_t *packet(uint32_t port, size_t lanes) {
  return client.packets + 64 * lanes * port;
}
