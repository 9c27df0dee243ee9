/* One port's state machine: the server's side of rpc.h's open, send, receive and close. */
#include "pump.h"

#include <stdlib.h>
#include <string.h>

/* A claimed length gets this much at most; beyond it, memory is taken as bytes arrive. */
enum { FIRST_CAPACITY = 1024 };

static uint64_t min(uint64_t a, uint64_t b) { return a < b ? a : b; }

void port_wake(struct port *port) {
  if (port->state == PORT_READY) return;
  port->state = PORT_READY;
  pump_push(port->channel->pump, port);
}

static void fail(struct port *port, enum fault fault, uint64_t culprit) {
  port->fault = fault;
  port->culprit = culprit;
  port_wake(port);
}

/* Release: all our reads and writes of the packet come before the client has it back. */
static void flip(struct port *port) {
  port->owned = false;
  port->flag = !port->flag;
  __atomic_store_n(port->channel->server_flags + port->index, port->flag, __ATOMIC_RELEASE);
}

static void open_call(struct port *port) {
  struct channel *channel = port->channel;
  const struct header *header = channel->headers + port->index;
  port->mask = __atomic_load_n(&header->mask, __ATOMIC_RELAXED);
  port->opcode = __atomic_load_n(&header->opcode, __ATOMIC_RELAXED) & channel->opcode_mask;
  port->lanes = (uint8_t)__builtin_popcountll(port->mask);
  port->last = LAST_NOTHING;
  channel->pump->calls++;
  if (!port->mask || port->mask >> (channel->lane_count - 1) > 1) {
    port->fault = FAULT_MASK;
    port->culprit = port->mask;
  }
}

/* True if the client has had its reply and has begun its next call, which is then RUNNING. */
bool port_close(struct port *port) {
  if (port->last != LAST_SENT) flip(port);
  if (port->owned)
    open_call(port);
  else
    port->state = PORT_FREE;
  return port->owned;
}

/* Between two receives we owe the client an empty flip. */
static void request_packet(struct port *port) {
  if (port->last == LAST_RECEIVED) flip(port);
  port->last = LAST_RECEIVED;
}

void port_begin_recv(struct port *port) {
  request_packet(port);
  if (!port->owned) port->state = PORT_PACKET;
}

void port_begin_send(struct port *port) {
  if (!port->owned) port->state = PORT_PACKET;
}

void port_end_send(struct port *port) {
  port->last = LAST_SENT;
  flip(port);
}

bool port_new_strings(struct port *port) {
  port->moved = port->longest = 0;
  port->strings = malloc(port->lanes * sizeof *port->strings);
  if (!port->strings) {
    fail(port, FAULT_MEMORY, 0);
    return false;
  }
  for (unsigned i = 0; i < port->lanes; i++) port->strings[i].capacity = 0;
  return true;
}

void port_drop_strings(struct port *port) {
  for (unsigned i = 0; port->strings && i < port->lanes; i++)
    if (port->strings[i].capacity) free(port->strings[i].data);
  free(port->strings);
  port->strings = NULL;
}

static bool grow(struct string *string) {
  uint64_t capacity = min(string->size, string->capacity ? 2 * string->capacity : FIRST_CAPACITY);
  uint8_t *data = realloc(string->capacity ? string->data : NULL, capacity);
  if (!data) return false;
  if (!string->capacity) memcpy(data, string->head, STRING_HEAD);
  string->data = data;
  string->capacity = capacity;
  return true;
}

/* A constant size lets the compiler make the usual case a few vector moves. */
static void copy_piece(uint8_t *to, const uint8_t *from, uint64_t size) {
  if (size == SLOT_SIZE)
    memcpy(to, from, SLOT_SIZE);
  else
    memcpy(to, from, size);
}

static void take_heads(struct port *port) {
  struct string *string = port->strings;
  FOR_EACH_LANE(rest, port) {
    const uint8_t *slot = port_slot(port, LANE(rest));
    string->size = __atomic_load_n((const uint64_t *)slot, __ATOMIC_RELAXED);
    if (string->size > port->channel->max_string) {
      fail(port, FAULT_LENGTH, string->size);
      return;
    }
    if (string->size > port->longest) port->longest = string->size;
    string->data = memcpy(string->head, slot + sizeof(uint64_t), STRING_HEAD);
    string++;
  }
  port->moved = STRING_HEAD;
}

static void take_pieces(struct port *port) {
  struct string *next = port->strings;
  FOR_EACH_LANE(rest, port) {
    struct string *string = next++;
    if (string->size <= port->moved) continue;
    uint64_t size = min(string->size - port->moved, SLOT_SIZE);
    if (port->moved + size > string->capacity && !grow(string)) {
      fail(port, FAULT_MEMORY, string->size);
      return;
    }
    copy_piece(string->data + port->moved, port_slot(port, LANE(rest)), size);
  }
  port->moved += SLOT_SIZE;
}

/* Takes one packet that we own. True if it was the last, which we go on owning. */
static bool take_strings(struct port *port) {
  if (port->moved)
    take_pieces(port);
  else
    take_heads(port);
  if (port->fault) return false;
  if (port->moved >= port->longest) return true;
  flip(port);
  return false;
}

/* Fills and sends one packet that we own. True if it was the last. */
static bool put_strings(struct port *port) {
  const struct string *next = port->strings;
  FOR_EACH_LANE(rest, port) {
    const struct string *string = next++;
    uint8_t *slot = port_slot(port, LANE(rest));
    if (!port->moved) {
      memcpy(slot, &string->size, sizeof string->size);
      memcpy(slot + sizeof string->size, string->data, min(string->size, STRING_HEAD));
      if (string->size > port->longest) port->longest = string->size;
    } else if (string->size > port->moved) {
      copy_piece(slot, string->data + port->moved, min(string->size - port->moved, SLOT_SIZE));
    }
  }
  port->moved += port->moved ? SLOT_SIZE : STRING_HEAD;
  port_end_send(port);
  return port->moved >= port->longest;
}

void port_recv_strings(struct port *port) {
  if (!port_new_strings(port)) return;
  request_packet(port);
  port->state = PORT_RECV_STRINGS;
  if (port->owned && take_strings(port)) port->state = PORT_RUNNING;
}

/* Sends what the caller has put in port_new_strings' array. */
void port_send_strings(struct port *port) {
  port->state = PORT_SEND_STRINGS;
  if (port->owned && put_strings(port)) port->state = PORT_RUNNING;
}

/* The client's flag has changed, and was read with acquire ordering: the packet is ours. */
void port_arrive(struct port *port, uint32_t client_flag) {
  if (port->fault || port->state == PORT_BROKEN) return;
  if (client_flag > 1 || port->owned) {
    fail(port, client_flag > 1 ? FAULT_FLAG : FAULT_TURN, client_flag);
    return;
  }
  port->owned = true;
  switch (port->state) {
  case PORT_FREE:
    open_call(port);
    port_wake(port);
    break;
  case PORT_PACKET:
    port_wake(port);
    break;
  case PORT_RECV_STRINGS:
    if (take_strings(port)) port_wake(port);
    break;
  case PORT_SEND_STRINGS:
    if (put_strings(port)) port_wake(port);
    break;
  default: /* The handler's next step will find the packet. */
    break;
  }
}
