// What every simulated card has. Preloaded into a program, such a library plays the kernel and the card for the real
// libibverbs and its provider. docs/guides/lab.md says what it does and does not simulate.
//
// The processes of one lab share one `struct card`, mapped from a file and guarded by one lock. There is no wire:
// the process that posts a request carries all of it out, and reaches into its peer's memory to do so.
//
// These files are compiled with those of one kind of card, whose card.h has its tables and queues.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_DEVICES 2
#define MAX_PROCESSES 256
#define MAX_OBJECTS 16384 // of each kind
#define USABLE_OBJECTS (MAX_OBJECTS - 2)
#define MAX_SEGMENTS 64 // in one work request
#define INLINE static inline __attribute__((always_inline))

// libc's own function, where this library has taken its name.
#define REAL(name) ({                                \
  static typeof(&name) real;                         \
  if (real == NULL) real = dlsym(RTLD_NEXT, #name);  \
  real;                                              \
})

struct ah;
struct qp;
struct cq;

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
  uint32_t in_doubt; // events whose sender was killed before it could count them
  uint64_t user_handle;
};

struct mr {
  struct object object;
  handle pd;
  uint32_t access;
  uint64_t start, length, iova;
  bool is_dmabuf;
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

// The start of `struct card`.
#define COMMON_STATE                                                  \
  pthread_mutex_t lock;                                               \
  uint32_t last_process;                                              \
  bool is_cut[MAX_DEVICES]; /* its link loses all that is sent */     \
  uint64_t last_serial;                                               \
  struct { uint32_t first_free, end; } slots[KINDS];                  \
  struct process processes[MAX_PROCESSES];                            \
  struct qp qps[MAX_OBJECTS];                                         \
  struct cq cqs[MAX_OBJECTS];                                         \
  struct mr mrs[MAX_OBJECTS];                                         \
  struct ah ahs[MAX_OBJECTS];                                         \
  struct object pds[MAX_OBJECTS];                                     \
  struct descriptor descriptors[MAX_OBJECTS]

// Where in `struct card` the objects of one kind are.
struct table { size_t offset, stride; };
#define TABLE(field) {offsetof(struct card, field), sizeof card->field[0]}
#define COMMON_TABLES \
  [QP] = TABLE(qps), [CQ] = TABLE(cqs), [MR] = TABLE(mrs), [AH] = TABLE(ahs), [PD] = TABLE(pds), [DESCRIPTOR] = TABLE(descriptors)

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

// A row in a card's table of commands.
struct command_row {
  int (*handler)(struct command *);
  size_t in_size, out_size; // without the driver's part
  const char *missing;
};
#define ANSWERS(name, handler, type) \
  [IB_USER_VERBS_CMD_##name] = {handler, sizeof(struct ib_uverbs_##type), sizeof(struct ib_uverbs_##type##_resp), NULL}
#define DOES(name, handler, type) [IB_USER_VERBS_CMD_##name] = {handler, sizeof(struct ib_uverbs_##type), 0, NULL}
#define LACKS(name, what) [IB_USER_VERBS_##name] = {.missing = what}

INLINE void *pointer(uint64_t address) { return (void *)(uintptr_t)address; }
INLINE uint32_t index_of(handle handle) { return handle >> 8; }

// What some cards and hosts do. lab/simulated-card.ts explains each.
struct traits { bool no_guid, pinning, busy_clock, real_time_clock, sends_only; };

// processes.c
extern struct traits traits;
extern struct card *card;
extern char *device_pages;
extern int devices;
extern uint32_t self; // this process's index, or 0 until it opens the card
int attach(void);
int open_state(void);
int count_devices(void);
void read_links(void);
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
void claim_next_spin_lock(int skipped, enum spin_lock_use, handle);
void schedule(struct qp *);
void watch(struct cq *);
void run_busy_qps(void);
void run_background(void);

// memory.c
int register_memory(struct command *), reregister_memory(struct command *), deregister_memory(struct command *);
void charge_registration(uint64_t since, uint64_t length);
void add_buffer(struct buffers *, const void *start, uint64_t length);
bool add_registered(struct buffers *, handle pd, uint32_t key, uint64_t address, uint64_t length, uint32_t access);
bool reach(uint32_t process, const struct iovec *ours, int our_count, const struct iovec *theirs, int their_count,
           size_t length, bool outward);
bool transfer(uint32_t process, const struct buffers *ours, const struct buffers *theirs, bool outward);

// pinning.c
int pin(struct object *, uint64_t start, uint64_t length);
void unpin(enum kind, const struct object *);
void *create_pinned(enum kind, handle parent, uint64_t start, uint64_t length);

// dmabuf.c
int verbs_ioctl(struct descriptor *, unsigned long request, void *argument);
void unmap_dmabuf(const struct mr *);

// commands.c
int verbs_command(struct descriptor *, const void *bytes, size_t length);
void reply(void *out, size_t room, const void *answer, size_t size);
int open_context(struct command *), allocate_pd(struct command *), deallocate_pd(struct command *);
int add_ah(struct command *, struct ah **), destroy_ah(struct command *);
int create_channel(struct command *), destroy_cq(struct command *);
bool is_allowed(enum ibv_qp_type, enum ibv_qp_state from, enum ibv_qp_state to, uint32_t mask);

// What each kind of card supplies.
extern const struct table tables[KINDS];
extern const struct command_row commands[IB_USER_VERBS_CMD_COMMAND_MASK + 1];
size_t size_of_device_pages(void);
void power_on(void); // in the first process to open the card
void release(enum kind, void *object);
int cm_command(struct descriptor *, const void *bytes, size_t length);
void polling(handle cq); // before a poll, without the card's lock
void posted(enum spin_lock_use, handle qp); // after a post, likewise
bool run_qp(struct qp *); // gives whether it has more to do
bool check_arming(struct cq *, bool *raised);
