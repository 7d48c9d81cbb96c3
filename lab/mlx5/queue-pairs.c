// Queue pairs: their commands and states.
#include "card.h"

#define UNLOCKED_DOORBELL 24 // a register that libmlx5 rings without a lock of its own

static void count_users(const struct qp *qp, int change) {
  card->pds[index_of(qp->pd)].users += change;
  card->cqs[index_of(qp->send_cq)].object.users += change;
  card->cqs[index_of(qp->receive_cq)].object.users += change;
  if (qp->srq) card->srqs[index_of(qp->srq)].object.users += change;
}

int create_qp(struct command *command) {
  const struct ib_uverbs_create_qp *in = command->in;
  const struct mlx5_ib_create_qp *driver = command->driver_in;
  const struct descriptor *device = command->device;
  if (in->qp_type != IBV_QPT_RC && in->qp_type != IBV_QPT_UC && in->qp_type != IBV_QPT_UD) {
    return unsupported("queue pairs other than RC, UC and UD");
  }
  const struct ib_uverbs_ex_create_qp *extended = (const void *)&in->user_handle;
  if ((command->extended && extended->create_flags) || (driver->flags & MLX5_QP_FLAG_SIGNATURE)) {
    return unsupported("creation flags of queue pairs");
  }
  if (!find_in(device, PD, in->pd_handle) || !find_in(device, CQ, in->send_cq_handle) ||
      !find_in(device, CQ, in->recv_cq_handle) || (in->is_srq && !find_in(device, SRQ, in->srq_handle))) return EINVAL;
  uint32_t stride = 1 << driver->rq_wqe_shift;
  uint64_t size = (uint64_t)driver->rq_wqe_count * stride + driver->sq_wqe_count * MLX5_SEND_WQE_BB;
  struct qp *qp = create_pinned(QP, device->object.handle, driver->buf_addr, size);
  if (qp == NULL) return errno;
  *qp = (struct qp){
    qp->object, {device->async_events, .user_handle = in->user_handle},
    .pd = in->pd_handle, .send_cq = in->send_cq_handle, .receive_cq = in->recv_cq_handle,
    .srq = in->is_srq ? in->srq_handle : 0, .type = in->qp_type, .user_index = driver->uidx, .device = device->device,
    .scatters_to_cqe = in->qp_type != IBV_QPT_UD && (driver->flags & MLX5_QP_FLAG_SCATTER_CQE),
    .receives = {driver->buf_addr, driver->db_addr, driver->rq_wqe_count, stride, 0},
    .send_ring = driver->buf_addr + (uint64_t)driver->rq_wqe_count * stride, .send_blocks = driver->sq_wqe_count,
    .attributes = {
      .max_send_wr = in->max_send_wr, .max_send_sge = in->max_send_sge, .max_inline_data = in->max_inline_data,
      .max_recv_wr = driver->rq_wqe_count, .max_recv_sge = stride / sizeof(struct mlx5_wqe_data_seg),
      .sq_sig_all = in->sq_sig_all,
    },
  };
  count_users(qp, 1);
  claim_spin_lock(1, SEND_LOCK, qp->object.handle);
  claim_spin_lock(0, RECEIVE_LOCK, qp->object.handle);
  *(struct ib_uverbs_create_qp_resp *)command->out = (struct ib_uverbs_create_qp_resp){
    .qp_handle = qp->object.handle, .qpn = qp->object.handle, .max_send_wr = in->max_send_wr,
    .max_recv_wr = in->max_recv_wr, .max_send_sge = in->max_send_sge, .max_recv_sge = in->max_recv_sge,
    .max_inline_data = in->max_inline_data,
  };
  ((struct mlx5_ib_create_qp_resp *)command->driver_out)->bfreg_index = UNLOCKED_DOORBELL;
  return 0;
}

int destroy_qp(struct command *command) {
  struct qp *qp = find_in(command->device, QP, ((const struct ib_uverbs_destroy_qp *)command->in)->qp_handle);
  if (qp == NULL) return EINVAL;
  ((struct ib_uverbs_destroy_qp_resp *)command->out)->events_reported =
      settle_events(&qp->async, sizeof(struct ib_uverbs_async_event_desc));
  count_users(qp, -1);
  destroy(QP, qp);
  return 0;
}

int query_qp(struct command *command) {
  struct qp *qp = find_in(command->device, QP, ((const struct ib_uverbs_query_qp *)command->in)->qp_handle);
  if (qp == NULL) return EINVAL;
  qp->attributes.cur_qp_state = qp->attributes.qp_state;
  memcpy(command->out, &qp->attributes, sizeof qp->attributes);
  return 0;
}

// Moves a queue pair to the error state. Its own process then flushes it.
void fail_qp(struct qp *qp) {
  if (qp->attributes.qp_state == IBV_QPS_ERR) return;
  qp->attributes.qp_state = IBV_QPS_ERR;
  if (qp->srq) raise_async(&qp->async, IBV_EVENT_QP_LAST_WQE_REACHED);
  schedule(qp);
}

static int check_values(const struct qp *qp, const struct ib_uverbs_modify_qp *in) {
  uint32_t mask = in->attr_mask;
  if (((mask & IBV_QP_PORT) && in->port_num != 1) || ((mask & IBV_QP_PKEY_INDEX) && in->pkey_index != 0) ||
      ((mask & IBV_QP_PATH_MTU) && (in->path_mtu < IBV_MTU_256 || in->path_mtu > IBV_MTU_4096)) ||
      ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && in->max_rd_atomic > MAX_READS) ||
      ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) && in->max_dest_rd_atomic > MAX_READS)) return EINVAL;
  if (!(mask & IBV_QP_AV)) return 0;
  return check_path(qp->device, in->dest.is_global, in->dest.port_num, in->dest.sgid_index, in->dest.dgid);
}

int modify_qp(struct command *command) {
  const struct ib_uverbs_modify_qp *in = command->in;
  struct qp *qp = find_in(command->device, QP, in->qp_handle);
  if (qp == NULL) return EINVAL;
  if (in->attr_mask & (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)) return unsupported("alternate paths");
  if (in->attr_mask & IBV_QP_RATE_LIMIT) return unsupported("rate limits");
  struct ib_uverbs_query_qp_resp *attributes = &qp->attributes;
  enum ibv_qp_state state = in->attr_mask & IBV_QP_STATE ? in->qp_state : attributes->qp_state;
  int error = is_allowed(qp->type, attributes->qp_state, state, in->attr_mask) ? check_values(qp, in) : EINVAL;
  if (error) return error;

#define TAKE(flag, field) if (in->attr_mask & IBV_QP_##flag) attributes->field = in->field
  TAKE(ACCESS_FLAGS, qp_access_flags);
  TAKE(PORT, port_num);
  TAKE(QKEY, qkey);
  TAKE(AV, dest);
  TAKE(PATH_MTU, path_mtu);
  TAKE(DEST_QPN, dest_qp_num);
  TAKE(RQ_PSN, rq_psn) & PSN_MASK;
  TAKE(SQ_PSN, sq_psn) & PSN_MASK;
  TAKE(TIMEOUT, timeout) & 31;
  TAKE(RETRY_CNT, retry_cnt) & 7;
  TAKE(RNR_RETRY, rnr_retry) & 7;
  TAKE(MIN_RNR_TIMER, min_rnr_timer) & 31;
  TAKE(MAX_QP_RD_ATOMIC, max_rd_atomic);
  TAKE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);

  if (state == IBV_QPS_ERR) fail_qp(qp);
  attributes->qp_state = state;
  if (state == IBV_QPS_RESET) {
    qp->sent = qp->receives.consumed = qp->read_ahead.count = qp->timeouts = qp->rnr_naks = qp->retry_at = 0;
    qp->established = false;
  }
  if ((in->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && in->en_sqd_async_notify) raise_async(&qp->async, IBV_EVENT_SQ_DRAINED);
  if (run_qp(qp)) schedule(qp);
  return 0;
}

void posted(enum spin_lock_use use, handle owner) {
  struct qp *qp = slot(QP, index_of(owner));
  // A receive needs the card only to be flushed.
  if (use == RECEIVE_LOCK && qp->attributes.qp_state != IBV_QPS_ERR) return;
  lock_card();
  if (qp->object.process == self && (executes_at_poll || run_qp(qp))) schedule(qp);
  unlock_card();
}
