// A simulated ConnectX. Preloaded into a program, this library plays the kernel and the card for the real
// libibverbs, libmlx5 and librdmacm. docs/guides/lab.md says what it does and does not simulate.
//
// The processes of one lab share one `struct card`, mapped from a file and guarded by one lock. There is no wire:
// the process that posts a request carries all of it out, and reaches into its peer's memory to do so. A lab's two
// devices share those tables, and each is a network of its own.
#pragma once
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/rdma_user_cm.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// lab/simulated-card.ts writes it into sysfs, with the GIDs.
#define NODE_GUID(device) (traits.no_guid ? 0 : 0x505400fffe000001 + ((device) << 8))
#define MAX_DEVICES 2
#define MAX_PROCESSES 256
#define MAX_OBJECTS 16384 // of each kind
#define MAX_SEGMENTS 64   // in one work request
#define MAX_STRIDE 512    // bytes in one receive
#define MAX_MESSAGE (1u << 30)
#define MAX_READS 16
#define PORT_MTU 4096
#define GIDS 6 // of each device
enum { IPV4_GID = 3, IPV6_GID = 5 }; // the RoCE v2 ones among them
#define INLINE static inline __attribute__((always_inline))
#define PSN_MASK 0xffffff

// A slot's index above 8 bits that count its uses, so that a stale handle finds nothing. It also serves as the
// object's public name: a queue pair's number, or a region's key.
typedef uint32_t handle;

enum kind { QP, CM_ID, CM_EVENT, SRQ, CQ, MR, AH, PD, DESCRIPTOR, KINDS };

struct object {
  handle handle;
  uint32_t process; // its index in card->processes, or 0 in a free slot
  handle parent;    // the descriptor whose closing destroys it
  uint32_t users;   // objects that depend on it
  uint32_t pinned_pages;
  uint32_t next_free; // the index of another free slot, or 0
};

// An open device, or a pipe through which events reach the program.
struct descriptor {
  struct object object;
  enum role { VERBS_DEVICE, CM_CHANNEL, EVENT_CHANNEL } role;
  uint64_t serial; // unlike its handle, never used again
  int fd;
  int card_end;        // of the pipe, or -1
  handle async_events; // of a device
  uint8_t device;      // which one it is
};

// Destroying an object tells the library how many of its events it must see acknowledged.
struct event_source {
  handle channel;
  uint32_t raised;
  uint64_t user_handle;
};

struct mr {
  struct object object;
  handle pd;
  uint32_t access;
  uint64_t start, length, iova;
  bool is_dmabuf;
};

struct ah {
  struct object object;
  handle pd;
};

struct cq {
  struct object object;
  struct event_source completions, async;
  uint64_t ring, record;
  uint32_t entries, produced, consumed;
  uint32_t solicited; // `produced` as it was after the last solicited or failed completion
  uint64_t disarmed_at; // the card's `armings` when another process last found it disarmed
  bool overrun, stamps_real_time;
};

struct receive_ring {
  uint64_t ring, record;
  uint32_t entries, stride;
  uint16_t consumed;
};

struct srq {
  struct object object;
  struct event_source async;
  struct receive_ring receives;
  handle pd;
  uint32_t max_sge, limit;
  uint16_t next; // entries are linked, since the program frees them in any order
};

struct qp {
  struct object object;
  struct event_source async;
  handle pd, send_cq, receive_cq, srq;
  enum ibv_qp_type type;
  uint32_t user_index; // by which the provider finds the queue pair of a completion
  uint8_t device;
  bool scatters_to_cqe, established;
  struct receive_ring receives;
  struct { uint16_t first, count; char bytes[MAX_STRIDE]; } read_ahead; // receives that another process has copied
  uint64_t send_ring;
  uint32_t send_blocks;
  uint16_t sent;
  uint8_t timeouts, rnr_naks; // of the oldest request
  uint64_t retry_at;
  struct ib_uverbs_query_qp_resp attributes;
};

struct cm_id {
  struct object object;
  struct event_source events;
  enum cm_state {
    IDLE, BOUND, LISTENING, ADDRESS_RESOLVED, ROUTE_RESOLVED, REQUEST_SENT, REQUEST_RECEIVED, REPLY_SENT,
    REPLY_RECEIVED, ESTABLISHED, DISCONNECT_SENT, DISCONNECT_RECEIVED, ENDED,
  } state;
  handle peer, next_on_port;
  struct sockaddr_in6 local, remote; // either may hold a sockaddr_in
  bool reuses_address, one_family;
  uint32_t remote_qp, psn; // both directions start at one sequence number
  uint8_t responder_resources, initiator_depth, retries, rnr_retries, ack_timeout, tos;
};

// A channel's pipe could hold only a few thousand of these, so it gets their handles.
struct cm_event {
  struct object object;
  struct rdma_ucm_event_resp body;
};

struct set {
  uint32_t size;
  uint64_t bits[MAX_OBJECTS / 64];
};

struct process {
  pid_t pid;
  pthread_mutex_t life; // held by its background thread, so that the kernel marks it when the process dies
  uint32_t asleep, pinned_pages, queues;
  struct set busy_qps;    // with requests to execute, retry or flush
  struct set watched_cqs; // with completions for which a later arming must raise an event
};

struct card {
  pthread_mutex_t lock;
  uint16_t last_port;
  uint32_t last_process;
  bool is_cut[MAX_DEVICES]; // its link loses all that is sent
  uint64_t armings; // grows whenever any queue may have been armed
  uint64_t last_serial, last_stamp, last_stamp_cycles;
  struct { uint32_t first_free, end; } slots[KINDS];
  struct process processes[MAX_PROCESSES];
  struct qp qps[MAX_OBJECTS];
  struct cm_id ids[MAX_OBJECTS];
  handle first_on_port[1 << 16]; // by the port in network order
  struct cm_event cm_events[MAX_OBJECTS];
  struct srq srqs[MAX_OBJECTS];
  struct cq cqs[MAX_OBJECTS];
  struct mr mrs[MAX_OBJECTS];
  struct ah ahs[MAX_OBJECTS];
  struct object pds[MAX_OBJECTS];
  struct descriptor descriptors[MAX_OBJECTS];
};

// A verbs command. Each handler gives 0 or an errno.
struct command {
  struct descriptor *device;
  bool extended;
  const void *in, *driver_in;
  void *out, *driver_out;
  size_t out_size, driver_out_size;
};

// Pieces of one process's memory, in order.
struct buffers {
  int count;
  uint64_t length;
  struct iovec pieces[MAX_SEGMENTS + 2]; // with room for a completion
};

// A datagram's completion gives this in place of a service level. UCX finds the destination's address by it.
enum packet_type { ROCE_V1, ROCE_V2_IPV6, ROCE_V2_IPV4 };

// What a request carries to its responder.
struct message {
  uint8_t opcode;
  bool solicited;
  __be32 immediate;
  enum packet_type packet_type;
  const struct qp *sender;
  const struct mlx5_wqe_raddr_seg *remote;
  const struct mlx5_wqe_atomic_seg *atomic;
  struct buffers data;
  struct buffers target; // where the responder puts it
};

// A request ends in success, in one of the MLX5_CQE_SYNDROME_ values, or in one of these, which are retried.
enum { SUCCESS = 0, NO_ANSWER = 0x100, NO_RECEIVE };

INLINE void *pointer(uint64_t address) { return (void *)(uintptr_t)address; }
INLINE uint32_t index_of(handle handle) { return handle >> 8; }

// What some cards and hosts do. lab/simulated-card.ts explains each.
struct traits { bool no_guid, pinning, busy_clock, real_time_clock; };

// processes.c
extern struct traits traits;
extern struct card *card;
extern char *device_pages;
extern int devices;
extern uint32_t self; // this process's index, or 0 until it opens the card
int attach(void);
int open_state(void);
int count_devices(void);
const char *in_folder(const char *path, char *buffer, size_t size);
void lock_card(void);
void unlock_card(void);
bool is_alive(uint32_t process);
void bury_the_dead(void);
int unsupported(const char *what);
uint64_t now(void);

// objects.c
void *create(enum kind, handle parent);
void *find(enum kind, handle);
void *find_in(const struct descriptor *parent, enum kind, handle);
void *next_object(enum kind, const void *previous);
void *slot(enum kind, uint32_t index);
void set_parent(struct object *, handle parent);
void destroy(enum kind, void *object);
void destroy_all(uint32_t process, handle parent);
#define EACH(kind, type, name) for (type *name = NULL; (name = next_object(kind, name));)

// descriptors.c
struct descriptor *open_descriptor(enum role);
struct descriptor *descriptor_of(int fd);
void close_descriptor(struct descriptor *);
bool raise_event(struct event_source *, const void *event, size_t size);
void close_idle_pipes(void), forget_pipes(void);
void raise_async(struct event_source *, enum ibv_event_type);
size_t withdraw_events(struct event_source *, size_t size, void **withdrawn);
uint32_t settle_events(struct event_source *, size_t size);

// scheduler.c
extern bool executes_at_poll;
enum spin_lock_use { SEND_LOCK = 1, RECEIVE_LOCK, POLL_LOCK };
void claim_spin_lock(int age, enum spin_lock_use, handle);
void schedule(struct qp *);
void watch(struct cq *);
void run_busy_qps(void);
void run_background(void);

// memory.c
int register_memory(struct command *), reregister_memory(struct command *), deregister_memory(struct command *);
void charge_registration(uint64_t since, uint64_t length);
void add_buffer(struct buffers *, const void *start, uint64_t length);
bool add_registered(struct buffers *, handle pd, __be32 key, __be64 address, uint64_t length, uint32_t access);
bool reach(uint32_t process, const struct iovec *ours, int our_count, const struct iovec *theirs, int their_count,
           size_t length, bool outward);
bool transfer(uint32_t process, const struct buffers *ours, const struct buffers *theirs, bool outward);

INLINE bool peek(uint32_t process, uint64_t address, void *bytes, size_t length) {
  if (process == self) return memcpy(bytes, pointer(address), length);
  return reach(process, &(struct iovec){bytes, length}, 1, &(struct iovec){pointer(address), length}, 1, length, false);
}

// The last byte lands last, which is what makes a completion valid.
INLINE bool poke(uint32_t process, uint64_t address, const void *bytes, size_t length) {
  uint8_t *last = pointer(address + length - 1);
  if (process != self) {
    struct iovec ours = {(void *)bytes, length}, theirs[] = {{pointer(address), length - 1}, {last, 1}};
    return reach(process, &ours, 1, theirs, 2, length, true);
  }
  memcpy(pointer(address), bytes, length - 1);
  __atomic_store_n(last, ((const uint8_t *)bytes)[length - 1], __ATOMIC_RELEASE);
  return true;
}

// pinning.c
int pin(struct object *, uint64_t start, uint64_t length);
void unpin(enum kind, const struct object *);
void *create_pinned(enum kind, handle parent, uint64_t start, uint64_t length);

// dmabuf.c
int verbs_ioctl(struct descriptor *, unsigned long request, void *argument);
void unmap_dmabuf(const struct mr *);

// commands.c
int verbs_command(struct descriptor *, const void *bytes, size_t length);

// addresses.c
extern const struct in6_addr gids[MAX_DEVICES * GIDS];
int gid_index_of(const struct sockaddr_in6 *);
int check_path(int device, bool global, uint8_t port, uint8_t source_index, const uint8_t *destination);
void read_links(void);
bool is_wildcard(const struct sockaddr_in6 *);
bool is_loopback(const struct sockaddr_in6 *);
enum packet_type write_routing_header(uint8_t header[40], int device, const struct mlx5_wqe_av *, uint32_t length);

// completion-queues.c
int create_cq(struct command *), resize_cq(struct command *), destroy_cq(struct command *);
void complete(handle cq, const struct qp *, struct mlx5_cqe64 *, uint8_t syndrome, struct message *received);
bool check_arming(struct cq *, bool *raised);

// queue-pairs.c
int create_qp(struct command *), modify_qp(struct command *), query_qp(struct command *), destroy_qp(struct command *);
void fail_qp(struct qp *);

// receive-queues.c
int create_srq(struct command *), modify_srq(struct command *), query_srq(struct command *);
int destroy_srq(struct command *);
int receive(struct qp *, struct message *);
void flush_receives(struct qp *);

// requester.c and responder.c
bool run_qp(struct qp *);
int respond(struct qp *, struct message *);

// cm-ids.c and cm-connections.c
int cm_command(struct descriptor *, const void *bytes, size_t length);
void hang_up(struct cm_id *), release_port(struct cm_id *);
