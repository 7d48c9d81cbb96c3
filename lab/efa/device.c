// The device as a whole: its tables, its pages, and the commands that concern no queue.
#include "card.h"

#define CAN_WRITE (1 << 5) // newer than Debian 12's headers

const struct table tables[KINDS] = {COMMON_TABLES};

size_t size_of_device_pages(void) { return sizeof(struct device_pages); }
void power_on(void) {}
void release(enum kind kind, void *object) { (void)kind, (void)object; }

// The lab has no node for a connection manager.
int cm_command(struct descriptor *channel, const void *bytes, size_t length) {
  return (void)channel, (void)bytes, (void)length, ENODEV;
}

// lab/simulated-card.ts writes it into sysfs.
struct in6_addr gid_of(int device) { return (struct in6_addr){{{0xfe, 0x80, [8] = 0x50, 0x54, 0, 0xff, 0xfe, 0, device, 1}}}; }

bool has_rdma(void) { return !traits.sends_only; }

// Only so many queues have pages.
void *create_queue(enum kind kind, const struct descriptor *device) {
  struct object *queue = create_pinned(kind, device->object.handle, 0, 0);
  if (queue == NULL || index_of(queue->handle) < MAX_QUEUES) return queue;
  destroy(kind, queue);
  return NULL;
}

static int get_context(struct command *command) {
  struct efa_ibv_alloc_ucontext_resp answer = {
    .cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
    .sub_cqs_per_cq = 1, .inline_buf_size = MAX_INLINE, .max_llq_size = MAX_SENDS * sizeof(struct request), .min_sq_wr = 32,
  };
  reply(command->driver_out, command->driver_out_size, &answer, sizeof answer);
  return open_context(command);
}

static int query_device(struct command *command) {
  struct ib_uverbs_ex_query_device_resp answer = {
    .base = {
      .vendor_id = 0x1d0f, .vendor_part_id = 0xefa1, .max_mr_size = 1ull << 36, .page_size_cap = ~0xfffull,
      .max_qp = MAX_QUEUES - 2, .max_cq = MAX_QUEUES - 2, .max_mr = USABLE_OBJECTS, .max_pd = USABLE_OBJECTS,
      .max_ah = USABLE_OBJECTS, .max_qp_wr = MAX_SENDS, .max_sge = MAX_PIECES, .max_sge_rd = has_rdma(),
      .max_cqe = MAX_COMPLETIONS, .max_pkeys = 1, .phys_port_cnt = 1,
    },
    .response_length = command->out_size < sizeof answer ? command->out_size : sizeof answer,
  };
  struct efa_ibv_ex_query_device_resp own = {
    .max_sq_wr = MAX_SENDS, .max_rq_wr = MAX_RECEIVES, .max_sq_sge = MAX_PIECES, .max_rq_sge = MAX_PIECES,
    .max_rdma_size = has_rdma() ? MAX_RDMA : 0,
    .device_caps = EFA_QUERY_DEVICE_CAPS_RNR_RETRY | EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS |
                   EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID | (has_rdma() ? EFA_QUERY_DEVICE_CAPS_RDMA_READ | CAN_WRITE : 0),
  };
  reply(command->out, command->out_size, &answer, sizeof answer);
  reply(command->driver_out, command->driver_out_size, &own, sizeof own);
  return 0;
}

static int query_port(struct command *command) {
  if (((const struct ib_uverbs_query_port *)command->in)->port_num != 1) return EINVAL;
  *(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
    .max_msg_sz = MAX_SEND, .gid_tbl_len = 1, .pkey_tbl_len = 1, .state = IBV_PORT_ACTIVE, .max_mtu = IBV_MTU_4096,
    .active_mtu = IBV_MTU_4096, .lmc = 1, .max_vl_num = 1,
    .active_width = 2, .active_speed = 32, .phys_state = 5, // four lanes of 25 Gb/s, and the link is up
  };
  return 0;
}

static int register_checked(struct command *command) {
  uint32_t rights = IBV_ACCESS_LOCAL_WRITE | (has_rdma() ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE : 0);
  uint32_t access = ((const struct ib_uverbs_reg_mr *)command->in)->access_flags;
  return access & (IBV_ACCESS_OPTIONAL_FIRST - 1) & ~rights ? EOPNOTSUPP : register_memory(command);
}

// Any GID will do. Whether it leads anywhere shows only when a request goes there.
static int create_ah(struct command *command) {
  const struct ib_uverbs_ah_attr *path = &((const struct ib_uverbs_create_ah *)command->in)->attr;
  struct ah *ah;
  int error = path->port_num != 1 || path->grh.sgid_index != 0 ? EINVAL : add_ah(command, &ah);
  if (error) return error;
  ah->device = NO_DEVICE;
  for (int device = 0; device < devices; device++) {
    if (memcmp(path->grh.dgid, gid_of(device).s6_addr, sizeof path->grh.dgid) == 0) ah->device = device;
  }
  ((struct efa_ibv_create_ah_resp *)command->driver_out)->efa_address_handle = index_of(ah->object.handle);
  return 0;
}

const struct command_row commands[IB_USER_VERBS_CMD_COMMAND_MASK + 1] = {
  ANSWERS(GET_CONTEXT, get_context, get_context),
  ANSWERS(QUERY_DEVICE, query_device, query_device),
  ANSWERS(QUERY_PORT, query_port, query_port),
  ANSWERS(ALLOC_PD, allocate_pd, alloc_pd),
  DOES(DEALLOC_PD, deallocate_pd, dealloc_pd),
  ANSWERS(CREATE_AH, create_ah, create_ah),
  DOES(DESTROY_AH, destroy_ah, destroy_ah),
  ANSWERS(REG_MR, register_checked, reg_mr),
  DOES(DEREG_MR, deregister_memory, dereg_mr),
  ANSWERS(CREATE_COMP_CHANNEL, create_channel, create_comp_channel),
  ANSWERS(CREATE_CQ, create_cq, create_cq),
  ANSWERS(DESTROY_CQ, destroy_cq, destroy_cq),
  ANSWERS(CREATE_QP, create_qp, create_qp),
  ANSWERS(QUERY_QP, query_qp, query_qp),
  DOES(MODIFY_QP, modify_qp, modify_qp),
  ANSWERS(DESTROY_QP, destroy_qp, destroy_qp),
};
