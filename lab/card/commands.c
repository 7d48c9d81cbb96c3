// The commands that libibverbs writes to a device, and those of them that are the same on every card.
#include "card.h"

// An older library has room for only the start of a reply.
void reply(void *out, size_t room, const void *answer, size_t size) { memcpy(out, answer, size < room ? size : room); }

int open_context(struct command *command) {
  struct descriptor *events = open_descriptor(EVENT_CHANNEL);
  if (events == NULL) return errno;
  command->device->async_events = events->object.handle;
  *(struct ib_uverbs_get_context_resp *)command->out = (struct ib_uverbs_get_context_resp){events->fd, 1};
  return 0;
}

int allocate_pd(struct command *command) {
  struct object *pd = create(PD, command->device->object.handle);
  if (pd == NULL) return ENOMEM;
  ((struct ib_uverbs_alloc_pd_resp *)command->out)->pd_handle = pd->handle;
  return 0;
}

int deallocate_pd(struct command *command) {
  struct object *pd = find_in(command->device, PD, ((const struct ib_uverbs_dealloc_pd *)command->in)->pd_handle);
  if (pd == NULL) return EINVAL;
  if (pd->users > 0) return EBUSY;
  destroy(PD, pd);
  return 0;
}

int add_ah(struct command *command, struct ah **added) {
  const struct ib_uverbs_create_ah *in = command->in;
  struct object *pd = find_in(command->device, PD, in->pd_handle);
  if (pd == NULL) return EINVAL;
  struct ah *ah = *added = create(AH, pd->parent);
  if (ah == NULL) return ENOMEM;
  ah->pd = pd->handle;
  pd->users++;
  ((struct ib_uverbs_create_ah_resp *)command->out)->ah_handle = ah->object.handle;
  return 0;
}

int destroy_ah(struct command *command) {
  struct ah *ah = find_in(command->device, AH, ((const struct ib_uverbs_destroy_ah *)command->in)->ah_handle);
  if (ah == NULL) return EINVAL;
  card->pds[index_of(ah->pd)].users--;
  destroy(AH, ah);
  return 0;
}

int create_channel(struct command *command) {
  struct descriptor *channel = open_descriptor(EVENT_CHANNEL);
  if (channel == NULL) return errno;
  ((struct ib_uverbs_create_comp_channel_resp *)command->out)->fd = channel->fd;
  return 0;
}

int destroy_cq(struct command *command) {
  struct cq *cq = find_in(command->device, CQ, ((const struct ib_uverbs_destroy_cq *)command->in)->cq_handle);
  if (cq == NULL) return EINVAL;
  if (cq->object.users > 0) return EBUSY;
  uint32_t read = settle_events(&cq->completions, sizeof(struct ib_uverbs_comp_event_desc));
  // libibverbs waits for ever unless this count is its own.
  const struct ibv_cq *own = pointer(cq->completions.user_handle);
  *(struct ib_uverbs_destroy_cq_resp *)command->out = (struct ib_uverbs_destroy_cq_resp){
    own->comp_events_completed - read <= cq->completions.in_doubt ? own->comp_events_completed : read,
    settle_events(&cq->async, sizeof(struct ib_uverbs_async_event_desc)),
  };
  destroy(CQ, cq);
  return 0;
}

// Whether a change of state has the attributes that it needs and no others, as in the kernel's ib_modify_qp_is_ok.
bool is_allowed(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to, uint32_t mask) {
  uint32_t rc = type == IBV_QPT_RC ? ~0u : 0, connected = type == IBV_QPT_UD ? 0 : ~0u;
  uint32_t rights = connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY, needed = 0, optional = 0;
  uint32_t while_sending = IBV_QP_CUR_STATE | rights | (rc & IBV_QP_MIN_RNR_TIMER);
  if (to == IBV_QPS_INIT && from <= IBV_QPS_INIT) {
    *(from == IBV_QPS_RESET ? &needed : &optional) = IBV_QP_PKEY_INDEX | IBV_QP_PORT | rights;
  } else if (to == IBV_QPS_RTR && from == IBV_QPS_INIT) {
    needed = (connected & (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)) |
             (rc & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    optional = IBV_QP_PKEY_INDEX | rights;
  } else if (to == IBV_QPS_RTS && from == IBV_QPS_RTR) {
    needed = IBV_QP_SQ_PSN | (rc & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
    optional = while_sending;
  } else if (to == IBV_QPS_RTS && from >= IBV_QPS_RTS && from <= IBV_QPS_SQE) {
    optional = while_sending;
  } else if (to == IBV_QPS_SQD && from == IBV_QPS_RTS) {
    optional = IBV_QP_EN_SQD_ASYNC_NOTIFY;
  } else if (to != IBV_QPS_RESET && (to != IBV_QPS_ERR || from == IBV_QPS_RESET)) {
    return false;
  }
  return (mask & needed) == needed && !(mask & ~(needed | optional | IBV_QP_STATE));
}

int verbs_command(struct descriptor *device, const void *bytes, size_t length) {
  const struct ib_uverbs_cmd_hdr *header = bytes;
  if (length < sizeof *header) return EINVAL;
  const struct command_row *known = &commands[header->command & IB_USER_VERBS_CMD_COMMAND_MASK];
  if (known->handler == NULL) return unsupported(known->missing ?: "this verb");
  if (length < sizeof *header + known->in_size) return EINVAL;

  const char *body = (const char *)(header + 1);
  struct command command = {device, .extended = header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED};
  if (command.extended) {
    const struct ib_uverbs_ex_cmd_hdr *more = (const void *)body;
    body += sizeof *more;
    // An extended command starts like the plain one, less the address of the reply.
    command.in = known->out_size > 0 ? body - sizeof more->response : body;
    command.driver_in = body + header->in_words * 8;
    command.out = pointer(more->response);
    command.out_size = header->out_words * 8;
    command.driver_out_size = more->provider_out_words * 8;
  } else {
    command.in = body;
    command.driver_in = body + known->in_size;
    if (known->out_size > 0) {
      command.out = pointer(*(const uint64_t *)body);
      command.out_size = known->out_size;
      command.driver_out_size = header->out_words * 4 - known->out_size;
    }
  }
  if (command.out != NULL) {
    command.driver_out = (char *)command.out + command.out_size;
    memset(command.out, 0, command.out_size + command.driver_out_size);
  }
  lock_card();
  // A real card gets through what was posted in less time than a command takes.
  run_busy_qps();
  int error = known->handler(&command);
  unlock_card();
  return error;
}
