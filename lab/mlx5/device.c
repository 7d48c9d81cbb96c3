// The card as a whole: its tables, its pages, and the commands that concern no queue and no memory.
#include "card.h"

#define MAX_DEPTH 32768

const struct table tables[KINDS] = {COMMON_TABLES, [CM_ID] = TABLE(ids), [CM_EVENT] = TABLE(cm_events), [SRQ] = TABLE(srqs)};

void release(enum kind kind, void *object) {
  if (kind == CM_ID) hang_up(object), release_port(object);
}

// Each kind of page has 256 places. Doorbell pages come first, and the clock's last.
static size_t offset_of_pages(int kind) { return (size_t)getpagesize() * 256 * kind; }

size_t size_of_device_pages(void) { return offset_of_pages(MLX5_IB_MMAP_CLOCK_INFO + 1); }

// The card's clock ticks in nanoseconds.
void power_on(void) {
  struct timespec wall;
  clock_gettime(CLOCK_REALTIME, &wall);
  *(struct mlx5_ib_clock_info *)(device_pages + offset_of_pages(MLX5_IB_MMAP_CLOCK_INFO)) = (struct mlx5_ib_clock_info){
    .nsec = wall.tv_sec * 1000000000ull + wall.tv_nsec, .cycles = now(), .mult = 1, .mask = INT64_MAX,
    .sign = traits.busy_clock ? MLX5_IB_CLOCK_INFO_KERNEL_UPDATING : 0,
  };
}

static int get_context(struct command *command) {
  const char *single = getenv("MLX5_SINGLE_THREADED");
  if (single != NULL && strcmp(single, "1") == 0) return unsupported("MLX5_SINGLE_THREADED");
  const struct mlx5_ib_alloc_ucontext_req_v2 *driver = command->driver_in;
  if (driver->flags & MLX5_IB_ALLOC_UCTX_DEVX) return EOPNOTSUPP; // libmlx5 asks again without it
  int error = open_context(command);
  if (error) return error;
  struct mlx5_ib_alloc_ucontext_resp answer = {
    .qp_tab_size = 1 << 18, .bf_reg_size = 512, .tot_bfregs = driver->total_num_bfregs, .cache_line_size = 64,
    .max_sq_desc_sz = 1024, .max_rq_desc_sz = 512, .max_send_wqebb = MAX_DEPTH, .max_recv_wr = MAX_DEPTH,
    .max_srq_recv_wr = MAX_DEPTH, .num_ports = 1, .response_length = sizeof answer, .cqe_version = 1,
    .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
    .clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1, .log_uar_size = 12, .num_uars_per_page = 1,
    .comp_mask = traits.real_time_clock ? MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_REAL_TIME_TS : 0,
  };
  reply(command->driver_out, command->driver_out_size, &answer, sizeof answer);
  return 0;
}

static int query_device(struct command *command) {
  __be64 guid = htobe64(NODE_GUID(command->device->device));
  struct ib_uverbs_ex_query_device_resp answer = {
    .base = {
      .node_guid = guid, .sys_image_guid = guid, .vendor_id = 0x02c9,
      .vendor_part_id = 4125, .max_mr_size = UINT64_MAX, .page_size_cap = ~0xfffull,
      .device_cap_flags = IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN, .atomic_cap = IBV_ATOMIC_HCA,
      .max_qp = USABLE_OBJECTS, .max_cq = USABLE_OBJECTS, .max_mr = USABLE_OBJECTS, .max_pd = USABLE_OBJECTS,
      .max_ah = USABLE_OBJECTS, .max_srq = USABLE_OBJECTS, .max_qp_wr = MAX_DEPTH, .max_srq_wr = MAX_DEPTH - 1,
      .max_sge = 30, .max_sge_rd = 30, .max_srq_sge = 31, .max_cqe = (1 << 22) - 1, .max_qp_rd_atom = MAX_READS,
      .max_qp_init_rd_atom = MAX_READS, .max_res_rd_atom = MAX_READS * USABLE_OBJECTS, .max_pkeys = 1,
      .local_ca_ack_delay = 16, .phys_port_cnt = 1,
    },
    .response_length = command->out_size < sizeof answer ? command->out_size : sizeof answer,
    .timestamp_mask = INT64_MAX, .hca_core_clock = 1000000, // kHz
  };
  answer.device_cap_flags_ex = answer.base.device_cap_flags;
  reply(command->out, command->out_size, &answer, sizeof answer);
  return 0;
}

static int query_port(struct command *command) {
  if (((const struct ib_uverbs_query_port *)command->in)->port_num != 1) return EINVAL;
  *(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
    .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS, .max_msg_sz = MAX_MESSAGE, .gid_tbl_len = 8,
    .pkey_tbl_len = 1, .state = IBV_PORT_ACTIVE, .max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_4096,
    .active_width = 2, .active_speed = 32, .phys_state = 5, // four lanes of 25 Gb/s, and the link is up
    .link_layer = IBV_LINK_LAYER_ETHERNET, .flags = IBV_QPF_GRH_REQUIRED,
  };
  return 0;
}

static int allocate_numbered_pd(struct command *command) {
  int error = allocate_pd(command);
  ((struct mlx5_ib_alloc_pd_resp *)command->driver_out)->pdn = ((struct ib_uverbs_alloc_pd_resp *)command->out)->pd_handle;
  return error;
}

static int create_ah(struct command *command) {
  const struct ib_uverbs_ah_attr *path = &((const struct ib_uverbs_create_ah *)command->in)->attr;
  struct ah *ah;
  int error = check_path(command->device->device, path->is_global, path->port_num, path->grh.sgid_index, path->grh.dgid);
  return error ?: add_ah(command, &ah);
}

const struct command_row commands[IB_USER_VERBS_CMD_COMMAND_MASK + 1] = {
  ANSWERS(GET_CONTEXT, get_context, get_context),
  ANSWERS(QUERY_DEVICE, query_device, query_device),
  ANSWERS(QUERY_PORT, query_port, query_port),
  ANSWERS(ALLOC_PD, allocate_numbered_pd, alloc_pd),
  DOES(DEALLOC_PD, deallocate_pd, dealloc_pd),
  ANSWERS(CREATE_AH, create_ah, create_ah),
  DOES(DESTROY_AH, destroy_ah, destroy_ah),
  ANSWERS(REG_MR, register_memory, reg_mr),
  ANSWERS(REREG_MR, reregister_memory, rereg_mr),
  DOES(DEREG_MR, deregister_memory, dereg_mr),
  ANSWERS(CREATE_COMP_CHANNEL, create_channel, create_comp_channel),
  ANSWERS(CREATE_CQ, create_cq, create_cq),
  ANSWERS(RESIZE_CQ, resize_cq, resize_cq),
  ANSWERS(DESTROY_CQ, destroy_cq, destroy_cq),
  ANSWERS(CREATE_QP, create_qp, create_qp),
  ANSWERS(QUERY_QP, query_qp, query_qp),
  DOES(MODIFY_QP, modify_qp, modify_qp),
  ANSWERS(DESTROY_QP, destroy_qp, destroy_qp),
  ANSWERS(CREATE_SRQ, create_srq, create_srq),
  DOES(MODIFY_SRQ, modify_srq, modify_srq),
  ANSWERS(QUERY_SRQ, query_srq, query_srq),
  ANSWERS(DESTROY_SRQ, destroy_srq, destroy_srq),
  LACKS(CMD_ALLOC_MW, "memory windows"),
  LACKS(CMD_ATTACH_MCAST, "multicast"),
  LACKS(CMD_OPEN_XRCD, "XRC"),
  LACKS(CMD_CREATE_XSRQ, "XRC or tag matching"),
  LACKS(EX_CMD_CREATE_FLOW, "flows"),
  LACKS(EX_CMD_CREATE_WQ, "work queues"),
  LACKS(EX_CMD_MODIFY_CQ, "moderation of completion events"),
};
