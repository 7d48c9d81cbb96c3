// A simulated AWS EFA, for the real libefa. A lab's two devices reach each other.
//
// The device owns every ring and doorbell, and libefa maps them by key. Here a key is an offset in the lab's shared
// file, so any process can take a peer's receive and write its completion.
#pragma once
#include "../card/common.h"
#include <netinet/in.h>
#include <rdma/efa-abi.h>

#define DEVICE_NAME "efa"
#define MAX_QUEUES 1024 // queue pairs, and completion queues
#define MAX_SENDS 4096
#define MAX_RECEIVES 32768
#define MAX_COMPLETIONS 32768 // a doorbell counts to 65,535
#define MAX_PIECES 2          // of a send or a receive. A read or a write has one
#define MAX_INLINE 32
#define MAX_SEND 8928
#define MAX_RDMA (1u << 30)
#define NO_DEVICE MAX_DEVICES
#define NO_AH 0xffff
#define FOR_EVER 7 // as a number of retries

enum operation { SEND, READ, WRITE };

// How a request ends. libefa reports it as the vendor error.
enum status {
  SUCCESS, BAD_OPERATION = 3, BAD_AH, BAD_LOCAL_KEY, TOO_LONG, BAD_REMOTE_KEY, NO_SUCH_QP = 9, NO_RECEIVE, SHORT_RECEIVE,
  FELL_SILENT = 13, UNKNOWN_PEER, NEVER_REACHED,
  WAITING = 0x100, // it has not ended
};

// The three formats of the device's rings.

struct piece { uint32_t length, key; uint64_t address; };

struct request {
  uint16_t id;
  uint8_t operation : 4, has_immediate : 1, is_inline : 1, : 2, : 8;
  uint16_t qp_number;
  uint16_t count; // of its pieces, or of its inline bytes
  uint32_t immediate;
  uint16_t ah, : 16;
  uint32_t queue_key, unused[3];
  union {
    struct piece pieces[MAX_PIECES];
    struct { struct piece remote, local; };
    uint8_t bytes[MAX_INLINE];
  };
};

struct receive_piece {
  uint64_t address;
  uint16_t id, length;
  uint32_t key : 24, : 7, is_last : 1;
};

// Before rdma-core 46 an entry ends after `immediate`.
struct completion {
  uint16_t id;
  uint8_t status;
  uint8_t phase : 1, is_send : 1, is_receive : 1, has_immediate : 1, operation : 3;
  uint16_t qp_number, length, ah, source_qp_number;
  uint32_t immediate;
  union { uint16_t length_high; uint8_t source_gid[16]; };
};

// Each part is mapped by itself, and so starts a page of any size.
#define MAPPED __attribute__((aligned(65536)))

struct qp_pages {
  struct request sends[MAX_SENDS] MAPPED;
  struct receive_piece receives[MAX_RECEIVES * MAX_PIECES] MAPPED;
  uint32_t send_doorbell MAPPED, receive_doorbell MAPPED; // how many entries have been posted
};

struct cq_pages {
  char ring[MAX_COMPLETIONS * sizeof(struct completion)] MAPPED;
  uint32_t doorbell MAPPED; // how many have been polled, and whether this store was an arming
};

struct device_pages {
  struct qp_pages qps[MAX_QUEUES];
  struct cq_pages cqs[MAX_QUEUES];
};

struct ah {
  struct object object;
  handle pd;
  uint8_t device; // at its far end
  bool has_answered;
  uint64_t silent_since;
};

struct cq {
  struct object object;
  struct event_source completions, async;
  uint32_t entries, entry_size, produced;
  bool is_armed;
  uint16_t armed_at;
};

// Its number is its index, so that the next queue pair takes it over, as on the device.
struct qp {
  struct object object;
  handle pd, send_cq, receive_cq;
  uint8_t device;
  bool is_srd;
  uint32_t send_entries, receive_entries;
  uint16_t seen, sent, received; // the requests that it knows of and has ended, and the pieces of receives used
  unsigned seed;
  struct ib_uverbs_query_qp_resp attributes;
};

struct card { COMMON_STATE; };

INLINE struct qp_pages *pages_of_qp(handle qp) { return &((struct device_pages *)device_pages)->qps[index_of(qp)]; }
INLINE struct cq_pages *pages_of_cq(handle cq) { return &((struct device_pages *)device_pages)->cqs[index_of(cq)]; }
INLINE uint64_t key_of(const void *part) { return (const char *)part - device_pages; }
INLINE uint16_t count_of(const uint32_t *doorbell) { return __atomic_load_n(doorbell, __ATOMIC_ACQUIRE); }

// device.c
struct in6_addr gid_of(int device);
bool has_rdma(void);
void *create_queue(enum kind, const struct descriptor *device);

// completion-queues.c
int create_cq(struct command *);
void complete(handle cq, struct completion *);

// queue-pairs.c
int create_qp(struct command *), modify_qp(struct command *), query_qp(struct command *), destroy_qp(struct command *);
