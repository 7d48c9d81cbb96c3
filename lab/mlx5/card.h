// A simulated ConnectX, for the real libmlx5 and librdmacm. Each of a lab's two devices is a network of its own.
#pragma once
#include "../card/common.h"
#include <infiniband/mlx5dv.h>
#include <netinet/in.h>
#include <rdma/mlx5-abi.h>
#include <rdma/rdma_user_cm.h>

#define DEVICE_NAME "mlx5"
// lab/simulated-card.ts writes it into sysfs, with the GIDs.
#define NODE_GUID(device) (traits.no_guid ? 0 : 0x505400fffe000001 + ((device) << 8))
#define MAX_STRIDE 512    // bytes in one receive
#define MAX_MESSAGE (1u << 30)
#define MAX_READS 16
#define PORT_MTU 4096
#define GIDS 6 // of each device
enum { IPV4_GID = 3, IPV6_GID = 5 }; // the RoCE v2 ones among them
#define PSN_MASK 0xffffff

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

struct card {
  COMMON_STATE;
  uint16_t last_port;
  uint64_t armings; // grows whenever any queue may have been armed
  uint64_t last_stamp, last_stamp_cycles;
  struct cm_id ids[MAX_OBJECTS];
  handle first_on_port[1 << 16]; // by the port in network order
  struct cm_event cm_events[MAX_OBJECTS];
  struct srq srqs[MAX_OBJECTS];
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

// addresses.c
extern const struct in6_addr gids[MAX_DEVICES * GIDS];
int gid_index_of(const struct sockaddr_in6 *);
int check_path(int device, bool global, uint8_t port, uint8_t source_index, const uint8_t *destination);
bool is_wildcard(const struct sockaddr_in6 *);
bool is_loopback(const struct sockaddr_in6 *);
enum packet_type write_routing_header(uint8_t header[40], int device, const struct mlx5_wqe_av *, uint32_t length);

// completion-queues.c
int create_cq(struct command *), resize_cq(struct command *);
void complete(handle cq, const struct qp *, struct mlx5_cqe64 *, uint8_t syndrome, struct message *received);

// queue-pairs.c
int create_qp(struct command *), modify_qp(struct command *), query_qp(struct command *), destroy_qp(struct command *);
void fail_qp(struct qp *);

// receive-queues.c
int create_srq(struct command *), modify_srq(struct command *), query_srq(struct command *);
int destroy_srq(struct command *);
int receive(struct qp *, struct message *);
void flush_receives(struct qp *);

// responder.c
int respond(struct qp *, struct message *);

// cm-ids.c and cm-connections.c
void hang_up(struct cm_id *), release_port(struct cm_id *);
