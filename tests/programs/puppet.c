/* A plain image that does what it is told over a socket.   puppet.so ABSTRACT_SOCKET LANES */
#include "client.h"

#include <signal.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static uint64_t add(const uint64_t *pair) { return pair[0] + pair[1]; }

int main(int argc, char **argv) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  int sock = socket(AF_UNIX, SOCK_STREAM, 0);
  if (argc != 3) return 100;
  strcpy(address.sun_path + 1, argv[1]);
  socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(argv[1]);
  if (connect(sock, (struct sockaddr *)&address, length)) return 101;

  size_t lanes = atoi(argv[2]);
  struct { uint32_t what, port; uint64_t a, b; } order;
  while (recv(sock, &order, sizeof order, MSG_WAITALL) == sizeof order) {
    uint64_t answer = order.what == 'a' ? (uintptr_t)add : client.ports;
    switch (order.what) {
    case 'o': open_port(order.port, order.a, order.b); break;
    case 'g': send(sock, packet(order.port, lanes), 64 * lanes, 0); break;
    case 'p': recv(sock, packet(order.port, lanes), 64 * lanes, MSG_WAITALL); break;
    case 'f': flip(order.port); break;
    case 's': __atomic_store_n(client.client_flags + order.port, order.a, __ATOMIC_RELEASE); break;
    case 't': memset((void *)order.a, 0xaa, order.b); break;
    case 'C': flip(order.port); /* fall through */
    case 'c': raise(SIGSEGV); break;
    case 'r': return 0;
    case 'w': wait_for(order.port); /* fall through */
    default: send(sock, &answer, sizeof answer, 0);
    }
  }
  return 102;
}
