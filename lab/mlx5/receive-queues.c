// Receive queues, a queue pair's own or shared, and how a message consumes an entry of one.
#include "card.h"
#include <sys/param.h>

#define MAX_SCATTER_TO_CQE 32
#define HAS_ROUTING_HEADER (1 << 28)

int create_srq(struct command *command) {
  const struct ib_uverbs_create_srq *in = command->in;
  const struct mlx5_ib_create_srq *driver = command->driver_in;
  if (driver->flags & MLX5_SRQ_FLAG_SIGNATURE) return unsupported("MLX5_SRQ_SIGNATURE");
  uint32_t stride = 32;
  while (stride <= MAX_STRIDE && stride < (1ull + in->max_sge) * sizeof(struct mlx5_wqe_data_seg)) stride *= 2;
  struct object *pd = find_in(command->device, PD, in->pd_handle);
  if (pd == NULL || stride > MAX_STRIDE) return EINVAL;
  struct srq *srq = create_pinned(SRQ, pd->parent, driver->buf_addr, (in->max_wr + 1ull) * stride);
  if (srq == NULL) return errno;
  srq->async = (struct event_source){command->device->async_events, .user_handle = in->user_handle};
  srq->receives = (struct receive_ring){driver->buf_addr, driver->db_addr, in->max_wr + 1, stride, 0};
  srq->pd = pd->handle;
  srq->max_sge = stride / sizeof(struct mlx5_wqe_data_seg) - 1;
  pd->users++;
  handle number = srq->object.handle;
  *(struct ib_uverbs_create_srq_resp *)command->out = (struct ib_uverbs_create_srq_resp){number, in->max_wr, srq->max_sge, number};
  ((struct mlx5_ib_create_srq_resp *)command->driver_out)->srqn = number;
  return 0;
}

int modify_srq(struct command *command) {
  const struct ib_uverbs_modify_srq *in = command->in;
  struct srq *srq = find_in(command->device, SRQ, in->srq_handle);
  // A real ConnectX cannot resize one either.
  if (srq == NULL || (in->attr_mask & IBV_SRQ_MAX_WR)) return EINVAL;
  if (!(in->attr_mask & IBV_SRQ_LIMIT)) return 0;
  if (in->srq_limit >= srq->receives.entries) return EINVAL;
  srq->limit = in->srq_limit;
  return 0;
}

int query_srq(struct command *command) {
  struct srq *srq = find_in(command->device, SRQ, ((const struct ib_uverbs_query_srq *)command->in)->srq_handle);
  if (srq == NULL) return EINVAL;
  *(struct ib_uverbs_query_srq_resp *)command->out =
      (struct ib_uverbs_query_srq_resp){srq->receives.entries - 1, srq->max_sge, srq->limit, 0};
  return 0;
}

int destroy_srq(struct command *command) {
  struct srq *srq = find_in(command->device, SRQ, ((const struct ib_uverbs_destroy_srq *)command->in)->srq_handle);
  if (srq == NULL) return EINVAL;
  if (srq->object.users > 0) return EBUSY;
  ((struct ib_uverbs_destroy_srq_resp *)command->out)->events_reported =
      settle_events(&srq->async, sizeof(struct ib_uverbs_async_event_desc));
  card->pds[index_of(srq->pd)].users--;
  destroy(SRQ, srq);
  return 0;
}

// One posted receive.
struct entry {
  uint16_t counter; // by which its completion names it
  handle pd;
  const struct mlx5_wqe_data_seg *first, *end;
  union {
    struct mlx5_wqe_srq_next_seg link;
    struct mlx5_wqe_data_seg segments[MAX_STRIDE / sizeof(struct mlx5_wqe_data_seg)];
  };
};

// Copies a ring's entries from `position`. Gives how many are posted, or -1 if its process has gone.
static int fetch(uint32_t process, const struct receive_ring *ring, uint32_t position, void *bytes, size_t length) {
  __be32 posted;
  void *entries = pointer(ring->ring + (uint64_t)position * ring->stride);
  if (process == self) {
    posted = __atomic_load_n((__be32 *)pointer(ring->record), __ATOMIC_ACQUIRE);
    memcpy(bytes, entries, length);
  } else {
    struct iovec ours[] = {{&posted, sizeof posted}, {bytes, length}};
    struct iovec theirs[] = {{pointer(ring->record), sizeof posted}, {entries, length}};
    if (!reach(process, ours, 2, theirs, 2, sizeof posted + length, false)) return -1;
  }
  return (uint16_t)(be32toh(posted) - ring->consumed);
}

// Like fetch, for the queue pair of another process. That costs a system call, so the next entries are read too.
static int fetch_ahead(struct qp *qp, uint32_t position, void *bytes) {
  const struct receive_ring *ring = &qp->receives;
  if ((uint16_t)(ring->consumed - qp->read_ahead.first) >= qp->read_ahead.count) {
    int count = MIN(MAX_STRIDE / ring->stride, ring->entries - position);
    int posted = fetch(qp->object.process, ring, position, qp->read_ahead.bytes, count * ring->stride);
    qp->read_ahead.first = ring->consumed;
    qp->read_ahead.count = MAX(0, MIN(count, posted));
    if (posted <= 0) return posted;
  }
  memcpy(bytes, qp->read_ahead.bytes + (uint16_t)(ring->consumed - qp->read_ahead.first) * ring->stride, ring->stride);
  return 1;
}

static int take_entry(struct qp *qp, struct entry *entry) {
  struct srq *srq = qp->srq ? slot(SRQ, index_of(qp->srq)) : NULL;
  struct receive_ring *ring = srq ? &srq->receives : &qp->receives;
  if (ring->entries == 0) return NO_RECEIVE;
  entry->counter = srq ? srq->next : ring->consumed;
  uint32_t position = entry->counter & (ring->entries - 1);
  bool reads_ahead = srq == NULL && qp->object.process != self;
  if (!reads_ahead) qp->read_ahead.count = 0;
  int available = reads_ahead ? fetch_ahead(qp, position, entry->segments)
                              : fetch(qp->object.process, ring, position, entry->segments, ring->stride);
  if (available <= 0) return available == 0 ? NO_RECEIVE : NO_ANSWER;
  ring->consumed++;
  entry->pd = srq ? srq->pd : qp->pd;
  entry->end = entry->first = entry->segments + (srq != NULL);
  const struct mlx5_wqe_data_seg *limit = entry->segments + ring->stride / sizeof *limit;
  while (entry->end < limit && entry->end->lkey != htobe32(MLX5_INVALID_LKEY)) entry->end++;
  if (srq == NULL) return SUCCESS;
  srq->next = be16toh(entry->link.next_wqe_index);
  if (available - 1u < srq->limit) {
    srq->limit = 0;
    raise_async(&srq->async, IBV_EVENT_SRQ_LIMIT_REACHED);
  }
  return SUCCESS;
}

// Finds where an entry puts a message. A short one goes into the completion, and the poll copies it from there.
static int scatter(const struct qp *qp, const struct entry *entry, struct message *message, struct mlx5_cqe64 *cqe) {
  const struct buffers *data = &message->data;
  bool into_cqe = qp->scatters_to_cqe && data->length > 0 && data->length <= MAX_SCATTER_TO_CQE, allowed = true;
  struct buffers *target = &message->target;
  uint64_t left = data->length;
  for (const struct mlx5_wqe_data_seg *segment = entry->first; segment < entry->end && left > 0; segment++) {
    uint64_t length = be32toh(segment->byte_count) < left ? be32toh(segment->byte_count) : left;
    left -= length;
    if (!into_cqe) allowed &= add_registered(target, entry->pd, be32toh(segment->lkey), be64toh(segment->addr), length, IBV_ACCESS_LOCAL_WRITE);
  }
  if (left > 0) return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
  if (into_cqe) {
    add_buffer(target, cqe, data->length);
    transfer(self, data, target, true);
    target->length = 0;
    cqe->op_own |= MLX5_INLINE_SCATTER_32;
  }
  return allowed ? SUCCESS : MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
}

// Completes a receive with a message. Gives the outcome for the sender.
int receive(struct qp *qp, struct message *message) {
  struct entry entry;
  int outcome = take_entry(qp, &entry);
  if (outcome != SUCCESS) return outcome;
  uint8_t kind = message->opcode == MLX5_OPCODE_SEND       ? MLX5_CQE_RESP_SEND
                 : message->opcode == MLX5_OPCODE_SEND_IMM ? MLX5_CQE_RESP_SEND_IMM
                                                           : MLX5_CQE_RESP_WR_IMM;
  uint32_t flags = qp->type == IBV_QPT_UD ? HAS_ROUTING_HEADER | message->packet_type << 24 : 0;
  struct mlx5_cqe64 cqe = {
    .flags_rqpn = htobe32(message->sender->object.handle | flags),
    .imm_inval_pkey = kind == MLX5_CQE_RESP_SEND ? 0 : message->immediate,
    .byte_cnt = htobe32(message->data.length), .wqe_counter = htobe16(entry.counter), .op_own = kind << 4,
  };
  int syndrome = kind == MLX5_CQE_RESP_WR_IMM ? SUCCESS : scatter(qp, &entry, message, &cqe);
  complete(qp->receive_cq, qp, &cqe, syndrome, message);
  if (syndrome == SUCCESS) return SUCCESS;
  fail_qp(qp);
  return syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
}

void flush_receives(struct qp *qp) {
  for (struct entry entry; !qp->srq && take_entry(qp, &entry) == SUCCESS;) {
    struct mlx5_cqe64 cqe = {.wqe_counter = htobe16(entry.counter), .op_own = MLX5_CQE_RESP_SEND << 4};
    complete(qp->receive_cq, qp, &cqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, NULL);
  }
}
