// Completion queues: their creation, the writing of a completion, and the event that an armed one raises.
#include "card.h"

#define ARMING (1u << 31)

int create_cq(struct command *command) {
  const struct ib_uverbs_create_cq *in = command->in;
  const struct efa_ibv_create_cq *driver = command->driver_in;
  struct descriptor *channel = descriptor_of(in->comp_channel);
  if (in->comp_vector != 0 || in->cqe == 0 || in->cqe > MAX_COMPLETIONS || (in->comp_channel >= 0 && channel == NULL) ||
      driver->cq_entry_size > sizeof(struct completion)) return EINVAL;
  struct cq *cq = create_queue(CQ, command->device);
  if (cq == NULL) return ENOMEM;
  handle name = cq->object.handle;
  cq->completions = (struct event_source){channel ? channel->object.handle : 0, .user_handle = in->user_handle};
  cq->entries = in->cqe;
  cq->entry_size = driver->cq_entry_size;
  struct cq_pages *pages = pages_of_cq(name);
  memset(pages->ring, 0, cq->entries * cq->entry_size);
  pages->doorbell = 0;
  claim_next_spin_lock(0, POLL_LOCK, name);
  *(struct ib_uverbs_create_cq_resp *)command->out = (struct ib_uverbs_create_cq_resp){name, in->cqe};
  struct efa_ibv_create_cq_resp answer = {
    .comp_mask = EFA_CREATE_CQ_RESP_DB_OFF, .q_mmap_key = key_of(pages->ring), .q_mmap_size = cq->entries * cq->entry_size,
    .cq_idx = index_of(name), .db_mmap_key = key_of(&pages->doorbell),
  };
  reply(command->driver_out, command->driver_out_size, &answer, sizeof answer);
  return 0;
}

static uint16_t unpolled(const struct cq *cq) { return cq->produced - count_of(&pages_of_cq(cq->object.handle)->doorbell); }

static bool raise_if_armed(struct cq *cq) {
  uint32_t *doorbell = &pages_of_cq(cq->object.handle)->doorbell;
  if (__atomic_load_n(doorbell, __ATOMIC_SEQ_CST) & ARMING) {
    cq->armed_at = __atomic_fetch_and(doorbell, ~ARMING, __ATOMIC_SEQ_CST);
    cq->is_armed = true;
  }
  if (!cq->is_armed || cq->armed_at == (uint16_t)cq->produced) return false;
  cq->is_armed = false;
  return raise_event(&cq->completions, &cq->completions.user_handle, sizeof(struct ib_uverbs_comp_event_desc));
}

// A poll overwrites the doorbell, so the card must see an arming first.
void polling(handle cq) {
  if (!(__atomic_load_n(&pages_of_cq(cq)->doorbell, __ATOMIC_RELAXED) & ARMING)) return;
  lock_card();
  raise_if_armed(&card->cqs[index_of(cq)]);
  unlock_card();
}

bool check_arming(struct cq *cq, bool *raised) {
  *raised |= raise_if_armed(cq);
  return unpolled(cq) > 0;
}

void complete(handle queue, struct completion *completion) {
  struct cq *cq = &card->cqs[index_of(queue)];
  // The device has no event for this.
  if (unpolled(cq) >= cq->entries) return (void)unsupported("more completions than their queue holds: one was lost");
  char *place = pages_of_cq(queue)->ring + (cq->produced & (cq->entries - 1)) * cq->entry_size;
  completion->phase = !(cq->produced++ & cq->entries);
  // The first word has the phase, which makes the entry valid.
  uint32_t first;
  memcpy(&first, completion, sizeof first);
  memcpy(place + sizeof first, (char *)completion + sizeof first, cq->entry_size - sizeof first);
  __atomic_store_n((uint32_t *)place, first, __ATOMIC_RELEASE);
  if (cq->completions.channel == 0) return;
  watch(cq);
  raise_if_armed(cq);
}
