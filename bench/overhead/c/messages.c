/* The C baselines that send messages: echo and wake, and the sender that wakes both C and us. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include "rig.h"

enum {
  RECEIVES = 64,       /* as a connection posts */
  PAUSE_NS = 1000000,  /* many times as long as any receiver spins before it sleeps */
};

static inline void post_receive(struct rig *end, uint64_t slot) {
  struct ibv_sge segment = {(uintptr_t)end->memory + slot * MESSAGE, MESSAGE, end->mr->lkey};
  struct ibv_recv_wr receive = {.wr_id = slot, .sg_list = &segment, .num_sge = 1}, *bad;
  REQUIRE(!ibv_post_recv(end->qp, &receive, &bad));
}

/* It goes inline, so the bytes need no region and are free again at once. */
static inline void post_send(struct rig *end, const void *bytes) {
  struct ibv_sge segment = {(uintptr_t)bytes, MESSAGE, 0};
  struct ibv_send_wr *bad, send = {
    .sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE};
  REQUIRE(!ibv_post_send(end->qp, &send, &bad));
}

/* Polls once and checks what has completed. Gives the slot of the message that has come, or -1. */
static inline int poll_end(struct rig *end) {
  struct ibv_wc completions[BATCH];
  int count = ibv_poll_cq(end->cq, BATCH, completions), slot = -1;
  REQUIRE(count >= 0);
  for (int i = 0; i < count; i++) {
    REQUIRE(completions[i].status == IBV_WC_SUCCESS);
    if (completions[i].opcode != IBV_WC_RECV) continue;
    REQUIRE(completions[i].byte_len == MESSAGE);
    slot = completions[i].wr_id;
  }
  return slot;
}

static inline int await_message(struct rig *end) {
  int slot;
  while ((slot = poll_end(end)) < 0) {}
  return slot;
}

/* Connects an end to a queue pair, and posts its receives. */
void end_connect(struct rig *end, int gid_index, uint32_t peer, uint32_t psn) {
  connect_rig(end, gid_index, peer, psn);
  for (int slot = 0; slot < RECEIVES; slot++) post_receive(end, slot);
}

/* Makes one end of a connection. */
struct rig *end_open(const char *device) {
  struct rig *end = malloc(sizeof *end);
  REQUIRE(end);
  *end = open_rig(device, RECEIVES * MESSAGE, IBV_QPT_RC);
  return end;
}

uint32_t end_number(struct rig *end) { return end->qp->qp_num; }

/* The server's part in one round of echo. */
static inline void echo_answer(struct rig *server) {
  int slot = await_message(server);
  post_send(server, server->memory + slot * MESSAGE);
  post_receive(server, slot);
}

/*
 * echo: the client sends a numbered message, the server sends it back from its receive buffer, and each gives its
 * buffer back. The client checks the number of every reply, and every byte of the last. A server in another
 * process is NULL.
 */
void echo_run(struct rig *client, struct rig *server, int rounds) {
  static uint8_t message[MESSAGE];
  refill(message, MESSAGE);
  for (int round = 0; round < rounds; round++) {
    message[MESSAGE - 1] = round;
    post_send(client, message);
    if (server) echo_answer(server);
    int slot = await_message(client);
    const uint8_t *reply = client->memory + slot * MESSAGE;
    REQUIRE(reply[MESSAGE - 1] == message[MESSAGE - 1]);
    REQUIRE(round < rounds - 1 || !memcmp(reply, message, MESSAGE));
    post_receive(client, slot);
  }
}

static void *spin(void *unused) {
  for (;;) {}
  return unused;
}

/* Sees to it that this many threads do nothing but spin, for as long as the process lasts. */
void keep_cores_busy(int cores) {
  static int started;
  for (pthread_t thread; started < cores; started++) REQUIRE(!pthread_create(&thread, NULL, spin, NULL));
}

/* The clock of wake, in nanoseconds. */
uint64_t wake_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

struct waker {
  struct rig *end;
  sem_t asked;
};

/* A message is the time just before its post, and then its own number seven times. */
static void *send_when_asked(void *argument) {
  struct waker *waker = argument;
  for (uint64_t n = 0;; n++) {
    while (sem_wait(&waker->asked)) {}
    poll_end(waker->end);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    uint64_t message[MESSAGE / 8] = {wake_clock(), n, n, n, n, n, n, n};
    post_send(waker->end, message);
  }
  return NULL;
}

/* Starts a thread that sends from `end`. It is in the receiver's process, where the simulated card is quickest. */
struct waker *waker_start(struct rig *end) {
  struct waker *waker = malloc(sizeof *waker);
  pthread_t thread;
  REQUIRE(waker);
  waker->end = end;
  REQUIRE(!sem_init(&waker->asked, 0, 0));
  REQUIRE(!pthread_create(&thread, NULL, send_when_asked, waker));
  return waker;
}

/* Has it send one message after a pause. */
void waker_ask(struct waker *waker) { sem_post(&waker->asked); }

/* wake: sleeps in ibv_get_cq_event until message `number` has been polled. Gives the nanoseconds since its post. */
uint64_t wake_receive(struct rig *end, struct waker *waker, uint32_t number) {
  struct ibv_cq *cq;
  void *user;
  REQUIRE(!ibv_req_notify_cq(end->cq, 0));
  waker_ask(waker);
  REQUIRE(!ibv_get_cq_event(end->channel, &cq, &user));
  int slot = await_message(end);
  uint64_t now = wake_clock();
  const uint64_t *message = (uint64_t *)(end->memory + slot * MESSAGE);
  for (int i = 1; i < MESSAGE / 8; i++) REQUIRE(message[i] == number);
  uint64_t delay = now - message[0];
  ibv_ack_cq_events(cq, 1);
  post_receive(end, slot);
  return delay;
}
