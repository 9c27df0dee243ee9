/* A plain image of one lane, with a few things to do.   plain.so WHAT */
#include "client.h"

#include <unistd.h>

enum { WRITE_TO_STDOUT = 0x63000002, INCREMENT = 0x63008000 };

static void post_line(uint32_t port, const char *line) {
  uint64_t size = strlen(line);
  open_port(port, 1, WRITE_TO_STDOUT);
  memcpy(packet(port, 1), &size, 8);
  memcpy(packet(port, 1) + 8, line, size);
  flip(port);
}

/* A kernel that waits for none of its calls, and checks that its last launch's were all served. */
void post_and_leave(void) {
  for (uint32_t port = 0; port < 100; port++)
    if (!ours(port)) abort();
  for (uint32_t port = 0; port < 100; port++) post_line(port, "posted\n");
}

/* The pauses sweep across the moment at which the server goes to sleep. */
static int call_as_it_dozes(void) {
  uint64_t *word = (uint64_t *)packet(0, 1);
  for (uint64_t call = 0; call < 10000; call++) {
    usleep(call % 300);
    open_port(0, 1, INCREMENT);
    *word = call;
    flip(0);
    wait_for(0);
    if (*word != call + 1) return 1;
  }
  return 0;
}

/* Nobody gets past this until all `count` threads are running. */
static int meet(unsigned count) {
  static unsigned arrived;
  unsigned place = __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < count) usleep(1);
  post_line(place, "here\n");
  return 1 << place % 3;
}

int main(int argc, char **argv, char **envp) {
  const char *what = argc > 1 ? argv[1] : "";
  if (!strcmp(what, "doze")) return call_as_it_dozes();
  if (!strcmp(what, "meet")) return meet(atoi(argv[2]));
  if (!strcmp(what, "environment")) {
    while (*envp) puts(*envp++);
    return 0;
  }

  post_line(0, "before\n");
  if (!strcmp(what, "exit")) exit(7);
  if (!strcmp(what, "abort")) abort();
  if (!strcmp(what, "fork")) { /* The child keeps the runner's socket open. */
    while (!fork()) pause();
    _exit(9);
  }
  return 0;
}
