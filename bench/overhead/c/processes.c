/* A program that prints the nanoseconds of the echo of messages.c between two processes: its quickest run. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include "messages.c"

enum {
  ROUNDS = 200,
  MEASURE_NS = 200000000,
  GID_INDEX = 3, /* the simulated card's IPv4 address under RoCE v2 */
};

/* Gives the other process a number, and waits for its own. */
static uint32_t swap(int socket, uint32_t number) {
  REQUIRE(write(socket, &number, sizeof number) == sizeof number);
  REQUIRE(read(socket, &number, sizeof number) == sizeof number);
  return number;
}

int main(int argc, char **argv) {
  REQUIRE(argc == 2);
  int sockets[2];
  REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  bool serves = fork() == 0;
  if (serves) prctl(PR_SET_PDEATHSIG, SIGKILL);
  close(sockets[!serves]);
  struct rig *end = end_open(argv[1]);
  end_connect(end, GID_INDEX, swap(sockets[serves], end_number(end)), 0);
  swap(sockets[serves], 0);
  while (serves) echo_answer(end);
  uint64_t least = UINT64_MAX;
  for (uint64_t until = wake_clock() + MEASURE_NS, start; (start = wake_clock()) < until;) {
    echo_run(end, NULL, ROUNDS);
    uint64_t elapsed = wake_clock() - start;
    if (elapsed < least) least = elapsed;
  }
  printf("%f\n", (double)least / ROUNDS);
}
