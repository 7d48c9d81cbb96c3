// Completion queues: their commands, the writing of a completion, and the event that an armed one raises.
//
// A queue's doorbell record is two big-endian words: the consumer's index, and then the index at which it was
// armed. Arming makes no call, and may store what the word holds already. So the card overwrites the word, which
// libmlx5 never reads, to tell each arming from the last.
#include "card.h"

#define INDEX_MASK 0xffffff
#define ARMING_DOORBELL 0x20 // in the first doorbell page
#define CQE_SIZE sizeof(struct mlx5_cqe64)

static const uint32_t disarmed = UINT32_MAX;

// Whether one 24-bit index is beyond another.
static bool is_beyond(uint32_t index, uint32_t other) { return (int32_t)((index - other) << 8) > 0; }

int create_cq(struct command *command) {
  const struct ib_uverbs_create_cq *in = command->in;
  const struct mlx5_ib_create_cq *driver = command->driver_in;
  if (driver->cqe_size != CQE_SIZE || driver->cqe_comp_en) return unsupported("large or compressed completions");
  const struct ib_uverbs_ex_create_cq *extended = (const void *)&in->user_handle;
  if (command->extended && (extended->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)) return unsupported("ignoring overruns");
  struct descriptor *channel = descriptor_of(in->comp_channel);
  if (in->comp_vector != 0 || in->cqe >= 1 << 22 || (in->comp_channel >= 0 && channel == NULL)) return EINVAL;
  struct cq *cq = create_pinned(CQ, command->device->object.handle, driver->buf_addr, (in->cqe + 1) * CQE_SIZE);
  if (cq == NULL) return errno;
  cq->stamps_real_time = driver->flags & MLX5_IB_CREATE_CQ_FLAGS_REAL_TIME_TS;
  cq->completions = (struct event_source){channel ? channel->object.handle : 0, .user_handle = in->user_handle};
  cq->async = (struct event_source){command->device->async_events, .user_handle = in->user_handle};
  cq->ring = driver->buf_addr;
  cq->record = driver->db_addr;
  cq->entries = in->cqe + 1;
  poke(self, cq->record + 4, &disarmed, sizeof disarmed);
  claim_spin_lock(0, POLL_LOCK, cq->object.handle);
  *(struct ib_uverbs_create_cq_resp *)command->out = (struct ib_uverbs_create_cq_resp){cq->object.handle, in->cqe};
  ((struct mlx5_ib_create_cq_resp *)command->driver_out)->cqn = cq->object.handle;
  return 0;
}

// A poll leaves the arming as it is.
void polling(handle cq) { (void)cq; }

static uint32_t unpolled(struct cq *cq) {
  __be32 consumed;
  if (peek(cq->object.process, cq->record, &consumed, sizeof consumed)) cq->consumed = be32toh(consumed);
  return (cq->produced - cq->consumed) & INDEX_MASK;
}

// Delivers a completion, after the bytes of the message that it is for.
INLINE void produce(struct cq *cq, struct mlx5_cqe64 *cqe, struct message *received) {
  cqe->op_own |= (cq->produced & cq->entries) != 0; // the parity of the lap
  uint32_t process = cq->object.process;
  uint64_t place = cq->ring + (cq->produced++ & (cq->entries - 1)) * CQE_SIZE;
  if (received != NULL && received->target.length > 0) {
    // For another process both go in one system call.
    if (process != self) {
      add_buffer(&received->data, cqe, CQE_SIZE);
      add_buffer(&received->target, pointer(place), CQE_SIZE - 1);
      add_buffer(&received->target, pointer(place + CQE_SIZE - 1), 1);
    }
    bool moved = transfer(process, &received->data, &received->target, true);
    if (process != self) received->data.length -= CQE_SIZE;
    if (process != self && moved) return;
  }
  poke(process, place, cqe, CQE_SIZE);
}

// The old ring ends in a marker, up to which libmlx5 copies it into the new one.
int resize_cq(struct command *command) {
  const struct ib_uverbs_resize_cq *in = command->in;
  struct cq *cq = find_in(command->device, CQ, in->cq_handle);
  if (cq == NULL || in->cqe >= 1 << 22 || unpolled(cq) > in->cqe || unpolled(cq) >= cq->entries) return EINVAL;
  uint64_t ring = ((const struct mlx5_ib_resize_cq *)command->driver_in)->buf_addr;
  int error = pin(&cq->object, ring, (in->cqe + 1) * CQE_SIZE);
  if (error) return error;
  produce(cq, &(struct mlx5_cqe64){.op_own = MLX5_CQE_RESIZE_CQ << 4}, NULL);
  // libmlx5 steps over the marker too, but says so only at its next poll.
  poke(self, cq->record, &(__be32){htobe32((cq->consumed + 1) & INDEX_MASK)}, sizeof(__be32));
  cq->ring = ring;
  cq->entries = in->cqe + 1;
  ((struct ib_uverbs_resize_cq_resp *)command->out)->cqe = in->cqe;
  return 0;
}

// Reading another process's record takes a system call. But arming also rings a doorbell, which all processes share.
static bool may_be_armed(const struct cq *cq) {
  card->armings += __atomic_exchange_n((uint64_t *)(device_pages + ARMING_DOORBELL), 0, __ATOMIC_SEQ_CST) != 0;
  return cq->disarmed_at != card->armings;
}

static bool raise_if_armed(struct cq *cq) {
  if (cq->object.process != self && !may_be_armed(cq)) return false;
  __be32 word;
  if (!peek(cq->object.process, cq->record + 4, &word, sizeof word)) return false;
  if (word == disarmed) {
    if (cq->object.process != self) cq->disarmed_at = card->armings;
    return false;
  }
  uint32_t arming = be32toh(word);
  if (!is_beyond(arming & MLX5_CQ_DB_REQ_NOT_SOL ? cq->solicited : cq->produced, arming)) return false;
  void *place = pointer(cq->record + 4);
  if (cq->object.process == self) *(volatile uint32_t *)place = disarmed;
  else reach(cq->object.process, &(struct iovec){(void *)&disarmed, 4}, 1, &(struct iovec){place, 4}, 1, 4, true);
  return raise_event(&cq->completions, &cq->completions.user_handle, sizeof(struct ib_uverbs_comp_event_desc));
}

// Catches an arming that came after a completion, and notes that in `raised`. Gives whether one still may.
bool check_arming(struct cq *cq, bool *raised) {
  bool waiting = unpolled(cq) > 0;
  *raised |= raise_if_armed(cq) && waiting;
  return waiting;
}

static void overrun(struct cq *cq) {
  cq->overrun = true;
  raise_async(&cq->async, IBV_EVENT_CQ_ERR);
  EACH(QP, struct qp, qp) {
    if (qp->send_cq != cq->object.handle && qp->receive_cq != cq->object.handle) continue;
    raise_async(&qp->async, IBV_EVENT_QP_FATAL);
    fail_qp(qp);
  }
}

// Reading the clock takes as long as the rest of a write, so completions within a microsecond or two share a reading.
static uint64_t stamp(void) {
#ifdef __x86_64__
  uint64_t cycles = __builtin_ia32_rdtsc();
  if (cycles - card->last_stamp_cycles < 4096) return ++card->last_stamp;
  card->last_stamp_cycles = cycles;
#endif
  return card->last_stamp = now();
}

// Seconds in the high half, and nanoseconds in the low.
static uint64_t real_time_stamp(void) {
  struct timespec wall;
  clock_gettime(CLOCK_REALTIME, &wall);
  return (uint64_t)wall.tv_sec << 32 | wall.tv_nsec;
}

// Fills in what all completions have, and delivers one, with its message if it is that of a receive.
void complete(handle queue, const struct qp *qp, struct mlx5_cqe64 *cqe, uint8_t syndrome, struct message *received) {
  struct cq *cq = slot(CQ, index_of(queue));
  if (cq->overrun) return;
  if (((cq->produced - cq->consumed) & INDEX_MASK) >= cq->entries && unpolled(cq) >= cq->entries) return overrun(cq);
  cqe->srqn_uidx = htobe32(qp->user_index);
  cqe->sop_drop_qpn |= htobe32(qp->object.handle);
  // libmlx5 does not say which queues want stamps. A failure has its syndrome in the stamp's last byte.
  cqe->timestamp = htobe64(syndrome ?: cq->stamps_real_time ? real_time_stamp() : stamp());
  if (syndrome) cqe->op_own = (cqe->op_own >> 4 == MLX5_CQE_REQ ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR) << 4;
  produce(cq, cqe, syndrome ? NULL : received);
  if (cq->completions.channel == 0) return;
  if (syndrome || (received != NULL && received->solicited)) cq->solicited = cq->produced;
  watch(cq);
  raise_if_armed(cq);
}
