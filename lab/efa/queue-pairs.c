// Queue pairs: their commands and states. SRD's states are UD's.
#include "card.h"

#define ATTRIBUTES (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY)

static void count_users(const struct qp *qp, int change) {
  card->pds[index_of(qp->pd)].users += change;
  card->cqs[index_of(qp->send_cq)].object.users += change;
  card->cqs[index_of(qp->receive_cq)].object.users += change;
}

int create_qp(struct command *command) {
  const struct ib_uverbs_create_qp *in = command->in;
  const struct efa_ibv_create_qp *driver = command->driver_in;
  const struct descriptor *device = command->device;
  struct qp_pages *pages;
  if (in->qp_type != IBV_QPT_UD && in->qp_type != IBV_QPT_DRIVER) return EOPNOTSUPP;
  if (!find_in(device, PD, in->pd_handle) || !find_in(device, CQ, in->send_cq_handle) ||
      !find_in(device, CQ, in->recv_cq_handle) || in->max_inline_data > MAX_INLINE ||
      driver->sq_ring_size > sizeof pages->sends || driver->rq_ring_size > sizeof pages->receives) return EINVAL;
  struct qp *qp = create_queue(QP, device);
  if (qp == NULL) return ENOMEM;
  handle name = qp->object.handle;
  *qp = (struct qp){
    qp->object, in->pd_handle, in->send_cq_handle, in->recv_cq_handle, device->device, in->qp_type == IBV_QPT_DRIVER,
    driver->sq_ring_size / sizeof(struct request), driver->rq_ring_size / sizeof(struct receive_piece), .seed = name,
    .attributes = {
      .max_send_wr = in->max_send_wr, .max_recv_wr = in->max_recv_wr, .max_send_sge = in->max_send_sge,
      .max_recv_sge = in->max_recv_sge, .max_inline_data = in->max_inline_data, .port_num = 1, .rnr_retry = FOR_EVER,
    },
  };
  count_users(qp, 1);
  pages = pages_of_qp(name);
  pages->send_doorbell = pages->receive_doorbell = 0;
  // libefa makes the receive queue's lock first, if there is such a queue.
  claim_next_spin_lock(in->max_recv_wr > 0, SEND_LOCK, name);
  *(struct ib_uverbs_create_qp_resp *)command->out = (struct ib_uverbs_create_qp_resp){
    name, index_of(name), in->max_send_wr, in->max_recv_wr, in->max_send_sge, in->max_recv_sge, in->max_inline_data,
  };
  struct efa_ibv_create_qp_resp answer = {
    .rq_mmap_key = key_of(pages->receives), .rq_mmap_size = driver->rq_ring_size,
    .rq_db_mmap_key = key_of(&pages->receive_doorbell), .sq_db_mmap_key = key_of(&pages->send_doorbell),
    .llq_desc_mmap_key = key_of(pages->sends),
  };
  reply(command->driver_out, command->driver_out_size, &answer, sizeof answer);
  return 0;
}

// Its completions stay in their queues.
int destroy_qp(struct command *command) {
  struct qp *qp = find_in(command->device, QP, ((const struct ib_uverbs_destroy_qp *)command->in)->qp_handle);
  if (qp == NULL) return EINVAL;
  count_users(qp, -1);
  destroy(QP, qp);
  return 0;
}

int query_qp(struct command *command) {
  const struct ib_uverbs_query_qp *in = command->in;
  struct qp *qp = find_in(command->device, QP, in->qp_handle);
  if (qp == NULL) return EINVAL;
  if (in->attr_mask & ~(ATTRIBUTES | IBV_QP_CAP)) return EOPNOTSUPP;
  qp->attributes.cur_qp_state = qp->attributes.qp_state;
  memcpy(command->out, &qp->attributes, sizeof qp->attributes);
  return 0;
}

int modify_qp(struct command *command) {
  const struct ib_uverbs_modify_qp *in = command->in;
  struct qp *qp = find_in(command->device, QP, in->qp_handle);
  if (qp == NULL) return EINVAL;
  uint32_t mask = in->attr_mask;
  if (mask & ~(ATTRIBUTES | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY)) return EOPNOTSUPP;
  struct ib_uverbs_query_qp_resp *attributes = &qp->attributes;
  enum ibv_qp_state from = attributes->qp_state, to = mask & IBV_QP_STATE ? in->qp_state : from;
  uint32_t own = qp->is_srd && from == IBV_QPS_RTR && to == IBV_QPS_RTS ? IBV_QP_RNR_RETRY : 0;
  if (!is_allowed(IBV_QPT_UD, from, to, mask & ~own)) return EINVAL;
  if (((mask & IBV_QP_PORT) && in->port_num != 1) || ((mask & IBV_QP_PKEY_INDEX) && in->pkey_index != 0)) return EOPNOTSUPP;
  if (mask & IBV_QP_QKEY) attributes->qkey = in->qkey;
  if (mask & IBV_QP_SQ_PSN) attributes->sq_psn = in->sq_psn;
  if (mask & IBV_QP_RNR_RETRY) attributes->rnr_retry = in->rnr_retry;
  attributes->qp_state = to;
  if (to == IBV_QPS_RESET) {
    struct qp_pages *pages = pages_of_qp(in->qp_handle);
    qp->seen = qp->sent = qp->received = pages->send_doorbell = pages->receive_doorbell = 0;
  }
  if (run_qp(qp)) schedule(qp);
  return 0;
}

// A poll takes the send queue's lock too, for every completion.
void posted(enum spin_lock_use use, handle owner) {
  struct qp *qp = &card->qps[index_of(owner)];
  uint16_t count = count_of(&pages_of_qp(owner)->send_doorbell);
  if (use != SEND_LOCK || count == qp->seen) return;
  lock_card();
  qp->seen = count;
  if (qp->object.process == self && (executes_at_poll || run_qp(qp))) schedule(qp);
  unlock_card();
}
