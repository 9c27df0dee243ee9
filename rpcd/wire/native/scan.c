/* Finding the ports that have work, and sleeping while none has.
 *
 * We compare the client's flags with a private copy, not with our own flags. So a port that waits
 * on us looks quiet, and nothing has to keep busy ports out of the scan. */
#define _GNU_SOURCE
#include "pump.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

enum {
  GROUP = 16,      /* flags in a cache line */
  SWEEP = 256,     /* cold ports looked at between two readings of the clock */
  HOT_PASSES = 16, /* passes over the hot ports in that time */

  /* After this much silence we let others run: the client may be waiting for our core. */
  YIELD_AFTER = 5000,

  /* A sleeping server looks again after this share of the silence so far, within bounds. */
  NAP_DIVISOR = 8,
  SHORTEST_NAP = 20 * 1000,
  LONGEST_NAP = 10 * 1000 * 1000,
};

uint64_t pump_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Also a compiler barrier, so that each pass reads the flags anew. */
static void relax(void) {
#if defined(__x86_64__)
  __asm__ volatile("pause" ::: "memory");
#elif defined(__aarch64__)
  __asm__ volatile("yield" ::: "memory");
#else
  __asm__ volatile("" ::: "memory");
#endif
}

bool pump_join(struct pump *pump, struct channel *channel) {
  channel->ports = calloc(channel->port_count, sizeof *channel->ports);
  channel->seen = calloc(channel->port_count, sizeof *channel->seen);
  if (!channel->ports || !channel->seen) {
    free(channel->ports);
    free(channel->seen);
    return false;
  }
  channel->pump = pump;
  channel->next = pump->channels;
  pump->channels = channel;
  return true;
}

void pump_leave(struct channel *channel) {
  struct pump *pump = channel->pump;
  struct channel **link = &pump->channels;
  while (*link != channel) link = &(*link)->next;
  *link = channel->next;

  pump->last = NULL;
  for (struct port **place = &pump->first; *place;) {
    if ((*place)->channel == channel) {
      *place = (*place)->next;
      pump->turns++;
    } else {
      pump->last = *place;
      place = &(*place)->next;
    }
  }

  for (uint32_t i = 0; i < channel->port_count; i++)
    if (channel->ports[i].strings) port_drop_strings(channel->ports + i);
  free(channel->ports);
  free(channel->seen);
  channel->pump = NULL;
}

void pump_push(struct pump *pump, struct port *port) {
  port->next = NULL;
  *(pump->first ? &pump->last->next : &pump->first) = port;
  pump->last = port;
  pump->queued++;
}

struct port *pump_pop(struct pump *pump) {
  struct port *port = pump->first;
  if (port) {
    pump->first = port->next;
    pump->turns++;
    if (port->state == PORT_READY) port->state = PORT_RUNNING;
  }
  return port;
}

/* Only a hint, so it needs no ordering: scan_range reads the flags again. */
static bool differs(const struct channel *channel, uint32_t from, uint32_t count) {
  return memcmp(channel->client_flags + from, channel->seen + from, count * sizeof(uint32_t));
}

static bool scan_range(struct channel *channel, uint32_t from, uint32_t to) {
  bool traffic = false;
  if (to > channel->port_count) to = channel->port_count;
  if (from >= to || !differs(channel, from, to - from)) return false;
  for (uint32_t group = from; group < to; group += GROUP) {
    uint32_t end = group + GROUP < to ? group + GROUP : to;
    if (end - group == GROUP && !differs(channel, group, GROUP)) continue;
    for (uint32_t i = group; i < end; i++) {
      /* Acquire: pairs with the client's flip, so the header and packet are whole. */
      uint32_t flag = __atomic_load_n(channel->client_flags + i, __ATOMIC_ACQUIRE);
      if (flag == channel->seen[i]) continue;
      channel->seen[i] = flag;
      struct port *port = channel->ports + i;
      port->channel = channel; /* Set here so that unused ports cost no memory. */
      port->index = i;
      port_arrive(port, flag);
      if (i >= channel->recent) channel->recent = i + 1;
      traffic = true;
    }
  }
  if (channel->recent > channel->hot) channel->hot = channel->recent;
  return traffic;
}

void pump_scan(struct pump *pump) {
  for (struct channel *channel = pump->channels; channel; channel = channel->next) {
    channel->hot = channel->recent;
    channel->recent = 0;
    if (scan_range(channel, 0, channel->port_count)) pump->last_traffic = pump_now();
  }
}

/* Clients search for a free port upwards from 0, so the traffic is on the low ones. */
static bool scan_hot(struct pump *pump) {
  bool traffic = false;
  for (struct channel *channel = pump->channels; channel; channel = channel->next)
    traffic |= scan_range(channel, 0, channel->hot);
  return traffic;
}

static bool scan_cold(struct pump *pump) {
  bool traffic = false;
  for (struct channel *channel = pump->channels; channel; channel = channel->next) {
    if (channel->sweep < channel->hot || channel->sweep >= channel->port_count)
      channel->sweep = channel->hot;
    traffic |= scan_range(channel, channel->sweep, channel->sweep + SWEEP);
    channel->sweep += SWEEP;
  }
  return traffic;
}

/* Moves packets until a port is ready or the deadline has come. False if it gave up first, after
 * `patience` of silence. */
bool pump_spin(struct pump *pump, uint64_t deadline, uint64_t patience) {
  for (;;) {
    bool traffic = false;
    for (int pass = 0; pass < HOT_PASSES; pass++) {
      traffic |= scan_hot(pump);
      if (pump->first) return true;
      relax();
    }
    traffic |= scan_cold(pump);

    uint64_t now = pump_now();
    if (traffic) pump->last_traffic = now;
    if (pump->first || now >= deadline) return true;
    uint64_t silence = now - pump->last_traffic;
    if (silence > patience) return false;
    if (silence > YIELD_AFTER) sched_yield();
  }
}

static bool any_flag_changed(const struct pump *pump) {
  for (const struct channel *channel = pump->channels; channel; channel = channel->next)
    if (differs(channel, 0, channel->port_count)) return true;
  return false;
}

static void announce(struct pump *pump, uint32_t sleep) {
  pump->asleep = sleep;
  for (struct channel *channel = pump->channels; channel; channel = channel->next)
    __atomic_store_n(channel->asleep, sleep, __ATOMIC_RELAXED);
}

/* We store `asleep`, fence, and load the flags. A device that rings stores its flag, fences, and
 * loads `asleep`. At least one of us sees the other's store, so no wake-up is lost. */
bool pump_doze(struct pump *pump) {
  if (!++pump->sleeps) pump->sleeps = 1;
  announce(pump, pump->sleeps);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return !pump->first && !any_flag_changed(pump);
}

void pump_rouse(struct pump *pump) {
  if (pump->asleep) announce(pump, 0);
}

void pump_ring(const struct pump *pump) {
  if (pump->asleep) eventfd_write(pump->doorbell, 1);
}

/* Runs on a thread of its own, so it only reads, and never touches the queue or a port. */
void pump_wait(const struct pump *pump) {
  struct pollfd doorbell = {.fd = pump->doorbell, .events = POLLIN};
  while (!any_flag_changed(pump)) {
    uint64_t nap = (pump_now() - pump->last_traffic) / NAP_DIVISOR;
    nap = nap < SHORTEST_NAP ? SHORTEST_NAP : nap > LONGEST_NAP ? LONGEST_NAP : nap;
    if (ppoll(&doorbell, 1, &(struct timespec){.tv_nsec = (long)nap}, NULL) > 0) return;
  }
}
