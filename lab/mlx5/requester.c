// What the card does with a send queue: it reads each request, executes it, retries it and completes it.
#include "card.h"

#define SEGMENT 16 // bytes. A request is up to 63 segments, in blocks of MLX5_SEND_WQE_BB bytes
#define FOR_EVER 7 // as a count of RNR retries
#define ROUTING_HEADER 40
#define OWN_QKEY 0x80000000

static uint32_t size_of(const struct mlx5_wqe_ctrl_seg *control) { return (be32toh(control->qpn_ds) & 0x3f) * SEGMENT; }

// The oldest request. One that wraps around the ring's end is joined in `spare`.
static const struct mlx5_wqe_ctrl_seg *oldest_request(const struct qp *qp, char *spare) {
  uint32_t block = qp->sent & (qp->send_blocks - 1), room = (qp->send_blocks - block) * MLX5_SEND_WQE_BB;
  const struct mlx5_wqe_ctrl_seg *control = pointer(qp->send_ring + block * MLX5_SEND_WQE_BB);
  if (size_of(control) <= room) return control;
  memcpy(spare, control, room);
  memcpy(spare + room, pointer(qp->send_ring), size_of(control) - room);
  return (const void *)spare;
}

static bool gather(const struct qp *qp, const char *next, const char *end, uint32_t access, struct buffers *data) {
  while (next < end) {
    const struct mlx5_wqe_data_seg *segment = (const void *)next;
    uint32_t length = be32toh(segment->byte_count);
    if (length & MLX5_INLINE_SEG) {
      length &= ~MLX5_INLINE_SEG;
      add_buffer(data, next + sizeof length, length);
      next += (sizeof length + length + SEGMENT - 1) / SEGMENT * SEGMENT;
    } else {
      if (!add_registered(data, qp->pd, be32toh(segment->lkey), be64toh(segment->addr), length, access)) return false;
      next += SEGMENT;
    }
  }
  return true;
}

static struct qp *find_responder(const struct qp *qp, uint32_t number) {
  struct qp *peer = find(QP, number);
  if (peer == NULL || peer->device != qp->device || card->is_cut[qp->device]) return NULL;
  if (peer->type != qp->type || !is_alive(peer->object.process)) return NULL;
  return peer->attributes.qp_state >= IBV_QPS_RTR && peer->attributes.qp_state != IBV_QPS_ERR ? peer : NULL;
}

static int send_datagram(const struct qp *qp, const struct mlx5_wqe_av *path, struct message *message) {
  uint32_t length = message->data.length - ROUTING_HEADER, qkey = be32toh(path->key.qkey.qkey);
  if (length > PORT_MTU) return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
  struct qp *peer = find_responder(qp, be32toh(path->dqp_dct) & 0xffffff);
  if (peer == NULL || peer->attributes.qkey != (qkey & OWN_QKEY ? qp->attributes.qkey : qkey)) return SUCCESS;
  message->packet_type = write_routing_header(message->data.pieces[0].iov_base, qp->device, path, length);
  respond(peer, message);
  return SUCCESS;
}

static int send_connected(struct qp *qp, struct message *message) {
  struct qp *peer = find_responder(qp, qp->attributes.dest_qp_num);
  if (peer != NULL && peer->attributes.dest_qp_num != qp->object.handle) peer = NULL;
  if (qp->type == IBV_QPT_UC) {
    if (peer != NULL) respond(peer, message);
    return SUCCESS;
  }
  if (peer == NULL || peer->attributes.rq_psn != qp->attributes.sq_psn) return NO_ANSWER;
  int outcome = respond(peer, message);
  if (outcome != SUCCESS) return outcome;
  uint32_t packets = message->data.length == 0 ? 1 : ((message->data.length - 1) >> (7 + qp->attributes.path_mtu)) + 1;
  peer->attributes.rq_psn = qp->attributes.sq_psn = (qp->attributes.sq_psn + packets) & PSN_MASK;
  return SUCCESS;
}

static int execute(struct qp *qp, const struct mlx5_wqe_ctrl_seg *control, struct message *message) {
  const char *next = (const char *)(control + 1);
  bool fetches = false;
  switch (message->opcode) {
  case MLX5_OPCODE_ATOMIC_CS:
  case MLX5_OPCODE_ATOMIC_FA:
    message->atomic = (const void *)(next + SEGMENT);
    // fall through
  case MLX5_OPCODE_RDMA_READ:
    fetches = true;
    // fall through
  case MLX5_OPCODE_RDMA_WRITE:
  case MLX5_OPCODE_RDMA_WRITE_IMM:
    if (qp->type == IBV_QPT_UD || (fetches && qp->type != IBV_QPT_RC)) return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    message->remote = (const void *)next;
    next += message->atomic ? 2 * SEGMENT : SEGMENT;
    break;
  case MLX5_OPCODE_SEND:
  case MLX5_OPCODE_SEND_IMM:
    break;
  default:
    unsupported("requests other than sends, writes, reads and atomics");
    return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
  }
  const struct mlx5_wqe_av *path = (const void *)next;
  static uint8_t routing_header[ROUTING_HEADER]; // the card's lock guards it
  if (qp->type == IBV_QPT_UD) {
    next += sizeof *path;
    add_buffer(&message->data, routing_header, sizeof routing_header);
  }
  const char *end = (const char *)control + size_of(control);
  if (!gather(qp, next, end, fetches ? IBV_ACCESS_LOCAL_WRITE : 0, &message->data)) return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
  if (message->data.length > MAX_MESSAGE || (message->atomic && message->data.length != 8)) {
    return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
  }
  return qp->type == IBV_QPT_UD ? send_datagram(qp, path, message) : send_connected(qp, message);
}

// The nanoseconds that a code of the RNR timer stands for: 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on.
static uint64_t rnr_delay(uint8_t code) {
  if (code == 0) code = 32;
  return code == 1 ? 10000 : (code % 2 == 0 ? 20000ull : 30000ull) << (code / 2 - 1);
}

// Sets the time of the next attempt, or gives the syndrome if there is to be none.
static int plan_retry(struct qp *qp, int outcome) {
  const struct ib_uverbs_query_qp_resp *attributes = &qp->attributes;
  if (outcome == NO_RECEIVE) {
    if (attributes->rnr_retry != FOR_EVER && qp->rnr_naks++ == attributes->rnr_retry) return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
    qp->timeouts = 0;
    qp->retry_at = now() + rnr_delay(card->qps[index_of(attributes->dest_qp_num)].attributes.min_rnr_timer);
  } else {
    // With a timeout of 0 the card waits for ever.
    qp->timeouts += attributes->timeout != 0;
    qp->retry_at = now() + (4096ull << attributes->timeout);
  }
  return outcome;
}

// Executes or flushes what has been posted. Gives whether a request waits to be retried.
bool run_qp(struct qp *qp) {
  const __be32 *record = pointer(qp->receives.record);
  uint16_t posted = be32toh(__atomic_load_n(&record[MLX5_SND_DBR], __ATOMIC_ACQUIRE));
  while (qp->sent != posted) {
    enum ibv_qp_state state = qp->attributes.qp_state;
    bool flushes = state == IBV_QPS_ERR || state == IBV_QPS_SQE;
    if (!flushes && state != IBV_QPS_RTS) return false;
    if (!flushes && qp->retry_at != 0 && now() < qp->retry_at) return true;

    _Alignas(SEGMENT) char spare[MAX_SEGMENTS * SEGMENT];
    const struct mlx5_wqe_ctrl_seg *control = oldest_request(qp, spare);
    struct message message; // set field by field, since zeroing its list of buffers would cost more than a write
    message.opcode = be32toh(control->opmod_idx_opcode);
    message.solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
    message.immediate = control->imm;
    message.sender = qp;
    message.remote = NULL;
    message.atomic = NULL;
    message.data.count = message.data.length = message.target.count = message.target.length = 0;
    int outcome = flushes                                   ? MLX5_CQE_SYNDROME_WR_FLUSH_ERR
                  : qp->timeouts > qp->attributes.retry_cnt ? MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR
                                                            : execute(qp, control, &message);
    if (outcome >= NO_ANSWER && (outcome = plan_retry(qp, outcome)) >= NO_ANSWER) return true;

    uint16_t counter = qp->sent;
    qp->sent += (size_of(control) + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB ?: 1;
    qp->retry_at = qp->timeouts = qp->rnr_naks = 0;
    if (outcome != SUCCESS && !flushes) {
      if (qp->type == IBV_QPT_RC) fail_qp(qp);
      else qp->attributes.qp_state = IBV_QPS_SQE;
    }
    if (outcome == SUCCESS && !(control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE)) continue;
    struct mlx5_cqe64 cqe = {
      .byte_cnt = htobe32(message.data.length), .sop_drop_qpn = htobe32((uint32_t)message.opcode << 24),
      .wqe_counter = htobe16(counter), .op_own = MLX5_CQE_REQ << 4,
    };
    complete(qp->send_cq, qp, &cqe, outcome, NULL);
  }
  if (qp->attributes.qp_state == IBV_QPS_ERR) flush_receives(qp);
  return false;
}
