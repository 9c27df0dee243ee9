/* The pump's core: ports and the scan over them. It knows nothing of Python, so it runs without
 * the GIL.
 *
 * Each port has two flags, and each side writes only its own. While they are equal the client
 * owns the packet; while they differ the server does. A side hands the packet over by inverting
 * its flag: a flip. Our flip is a release store and we read theirs with an acquire load, and that
 * is all the ordering that packets need.
 *
 * The device may write anywhere in a channel at any time. So whatever steers us (our own flag,
 * masks, lengths) is read once, checked, and kept in private memory. */
#ifndef RPCD_PUMP_H
#define RPCD_PUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  SLOT_SIZE = 64,
  SLOT_WORDS = 8,
  STRING_HEAD = 56, /* the bytes of a string that follow its length in the first packet */
};

struct header {
  uint64_t mask;
  uint32_t opcode;
};
_Static_assert(sizeof(struct header) == 16, "LLVM's header is 16 bytes");

/* One lane's string. `capacity` is zero unless `data` came from malloc. */
struct string {
  uint8_t *data;
  uint64_t size, capacity;
  uint8_t head[STRING_HEAD];
};

/* What a port waits for. */
enum state {
  PORT_FREE,         /* a call */
  PORT_PACKET,       /* the client's flip */
  PORT_RECV_STRINGS, /* more packets to take strings from */
  PORT_SEND_STRINGS, /* more packets to put strings in */
  PORT_PARKED,       /* port_wake */
  PORT_READY,        /* its turn; it is in the pump's queue */
  PORT_RUNNING,      /* its handler's next step */
  PORT_BROKEN,       /* nothing, ever again */
};

enum fault { FAULT_NONE, FAULT_FLAG, FAULT_TURN, FAULT_MASK, FAULT_LENGTH, FAULT_MEMORY };

/* What we last did with the packet decides who flips next. */
enum last { LAST_NOTHING, LAST_RECEIVED, LAST_SENT };

struct port {
  struct channel *channel;
  struct port *next; /* in the pump's queue */
  void *call;        /* the binding's object for the open call */
  struct string *strings;
  uint64_t moved, longest; /* bytes of the strings; none has moved while `moved` is zero */
  uint64_t mask;
  uint64_t culprit; /* the value that caused `fault` */
  uint32_t index, opcode;
  uint8_t lanes; /* how many are active */
  uint8_t state, last, fault;
  bool flag, owned;
};

struct channel {
  struct pump *pump;
  struct channel *next;

  /* Shared with the device. */
  uint32_t *server_flags, *asleep;
  const uint32_t *client_flags;
  const struct header *headers;
  uint8_t *packets;

  uint32_t port_count, lane_count, opcode_mask;
  uint64_t max_string;
  struct port *ports;
  uint32_t *seen;  /* the client's flags as we last acted on them */
  uint32_t hot;    /* ports below this are scanned on every pass */
  uint32_t recent; /* what `hot` shrinks to at the next full scan */
  uint32_t sweep;  /* where the search of the other ports goes on */
};

struct pump {
  struct channel *channels;
  struct port *first, *last; /* the queue of ready ports */
  uint64_t queued, turns;    /* how many have entered and left it */
  uint64_t calls;
  uint64_t last_traffic; /* nanoseconds */
  uint32_t sleeps;
  bool asleep;
  int doorbell;
};

/* port.c: one port's state machine. A step that can be done at once leaves the port RUNNING.
 * Otherwise the scan finishes it and queues the port. */
void port_arrive(struct port *port, uint32_t client_flag);
void port_begin_recv(struct port *port);
void port_begin_send(struct port *port);
void port_end_send(struct port *port);
void port_recv_strings(struct port *port);
bool port_new_strings(struct port *port);
void port_send_strings(struct port *port);
void port_drop_strings(struct port *port);
void port_wake(struct port *port);
bool port_close(struct port *port);

static inline uint8_t *port_slot(const struct port *port, unsigned lane) {
  const struct channel *channel = port->channel;
  return channel->packets + SLOT_SIZE * ((size_t)port->index * channel->lane_count + lane);
}

/* Runs its body for each active lane; `rest` has the lane as its lowest bit. */
#define FOR_EACH_LANE(rest, port) for (uint64_t rest = (port)->mask; rest; rest &= rest - 1)
#define LANE(rest) ((unsigned)__builtin_ctzll(rest))

/* scan.c: finding the ports that have work, and sleeping while none has. Times are nanoseconds. */
uint64_t pump_now(void);
bool pump_join(struct pump *pump, struct channel *channel);
void pump_leave(struct channel *channel);
void pump_push(struct pump *pump, struct port *port);
struct port *pump_pop(struct pump *pump);
void pump_scan(struct pump *pump);
bool pump_spin(struct pump *pump, uint64_t deadline, uint64_t patience);
bool pump_doze(struct pump *pump);
void pump_rouse(struct pump *pump);
void pump_ring(const struct pump *pump);
void pump_wait(const struct pump *pump);

#endif
