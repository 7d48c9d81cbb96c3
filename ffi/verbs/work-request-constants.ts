/** `enum ibv_wc_status` */
export const IBV_WC_SUCCESS = 0,
  IBV_WC_LOC_LEN_ERR = 1,
  IBV_WC_LOC_QP_OP_ERR = 2,
  IBV_WC_LOC_EEC_OP_ERR = 3,
  IBV_WC_LOC_PROT_ERR = 4,
  IBV_WC_WR_FLUSH_ERR = 5,
  IBV_WC_MW_BIND_ERR = 6,
  IBV_WC_BAD_RESP_ERR = 7,
  IBV_WC_LOC_ACCESS_ERR = 8,
  IBV_WC_REM_INV_REQ_ERR = 9,
  IBV_WC_REM_ACCESS_ERR = 10,
  IBV_WC_REM_OP_ERR = 11,
  IBV_WC_RETRY_EXC_ERR = 12,
  IBV_WC_RNR_RETRY_EXC_ERR = 13,
  IBV_WC_LOC_RDD_VIOL_ERR = 14,
  IBV_WC_REM_INV_RD_REQ_ERR = 15,
  IBV_WC_REM_ABORT_ERR = 16,
  IBV_WC_INV_EECN_ERR = 17,
  IBV_WC_INV_EEC_STATE_ERR = 18,
  IBV_WC_FATAL_ERR = 19,
  IBV_WC_RESP_TIMEOUT_ERR = 20,
  IBV_WC_GENERAL_ERR = 21,
  IBV_WC_TM_ERR = 22,
  IBV_WC_TM_RNDV_INCOMPLETE = 23;

/** `enum ibv_wc_opcode` */
export const IBV_WC_SEND = 0x0,
  IBV_WC_RDMA_WRITE = 0x1,
  IBV_WC_RDMA_READ = 0x2,
  IBV_WC_COMP_SWAP = 0x3,
  IBV_WC_FETCH_ADD = 0x4,
  IBV_WC_BIND_MW = 0x5,
  IBV_WC_LOCAL_INV = 0x6,
  IBV_WC_TSO = 0x7,
  IBV_WC_FLUSH = 0x8,
  IBV_WC_ATOMIC_WRITE = 0x9,
  IBV_WC_RECV = 0x80,
  IBV_WC_RECV_RDMA_WITH_IMM = 0x81,
  IBV_WC_TM_ADD = 0x82,
  IBV_WC_TM_DEL = 0x83,
  IBV_WC_TM_SYNC = 0x84,
  IBV_WC_TM_RECV = 0x85,
  IBV_WC_TM_NO_TAG = 0x86,
  IBV_WC_DRIVER1 = 0x87,
  IBV_WC_DRIVER2 = 0x88,
  IBV_WC_DRIVER3 = 0x89;

/** The place of the bit `IBV_WC_IP_CSUM_OK`. */
export const IBV_WC_IP_CSUM_OK_SHIFT = 2;

/** `enum ibv_create_cq_wc_flags` */
export const IBV_WC_EX_WITH_BYTE_LEN = 0x1,
  IBV_WC_EX_WITH_IMM = 0x2,
  IBV_WC_EX_WITH_QP_NUM = 0x4,
  IBV_WC_EX_WITH_SRC_QP = 0x8,
  IBV_WC_EX_WITH_SLID = 0x10,
  IBV_WC_EX_WITH_SL = 0x20,
  IBV_WC_EX_WITH_DLID_PATH_BITS = 0x40,
  IBV_WC_EX_WITH_COMPLETION_TIMESTAMP = 0x80,
  IBV_WC_EX_WITH_CVLAN = 0x100,
  IBV_WC_EX_WITH_FLOW_TAG = 0x200,
  IBV_WC_EX_WITH_TM_INFO = 0x400,
  IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK = 0x800;

/** The `IBV_WC_EX_WITH_*` bits of the members that an `ibv_wc` has. */
export const IBV_WC_STANDARD_FLAGS = 127;

/** All the `IBV_WC_EX_WITH_*` bits. */
export const IBV_CREATE_CQ_SUP_WC_FLAGS = 4095;

/** `enum ibv_wc_flags` */
export const IBV_WC_GRH = 0x1,
  IBV_WC_WITH_IMM = 0x2,
  IBV_WC_IP_CSUM_OK = 0x4,
  IBV_WC_WITH_INV = 0x8,
  IBV_WC_TM_SYNC_REQ = 0x10,
  IBV_WC_TM_MATCH = 0x20,
  IBV_WC_TM_DATA_VALID = 0x40;

/** `enum ibv_wr_opcode` */
export const IBV_WR_RDMA_WRITE = 0,
  IBV_WR_RDMA_WRITE_WITH_IMM = 1,
  IBV_WR_SEND = 2,
  IBV_WR_SEND_WITH_IMM = 3,
  IBV_WR_RDMA_READ = 4,
  IBV_WR_ATOMIC_CMP_AND_SWP = 5,
  IBV_WR_ATOMIC_FETCH_AND_ADD = 6,
  IBV_WR_LOCAL_INV = 7,
  IBV_WR_BIND_MW = 8,
  IBV_WR_SEND_WITH_INV = 9,
  IBV_WR_TSO = 10,
  IBV_WR_DRIVER1 = 11,
  IBV_WR_FLUSH = 14,
  IBV_WR_ATOMIC_WRITE = 15;

/** `enum ibv_send_flags` */
export const IBV_SEND_FENCE = 0x1,
  IBV_SEND_SIGNALED = 0x2,
  IBV_SEND_SOLICITED = 0x4,
  IBV_SEND_INLINE = 0x8,
  IBV_SEND_IP_CSUM = 0x10;

/** `enum ibv_ops_wr_opcode` */
export const IBV_WR_TAG_ADD = 0,
  IBV_WR_TAG_DEL = 1,
  IBV_WR_TAG_SYNC = 2;

/** `enum ibv_ops_flags` */
export const IBV_OPS_SIGNALED = 0x1,
  IBV_OPS_TM_SYNC = 0x2;

/** `enum ibv_cq_attr_mask` */
export const IBV_CQ_ATTR_MODERATE = 0x1,
  IBV_CQ_ATTR_RESERVED = 0x2;

/** `enum ibv_cq_init_attr_mask` */
export const IBV_CQ_INIT_ATTR_MASK_FLAGS = 0x1,
  IBV_CQ_INIT_ATTR_MASK_PD = 0x2;

/** `enum ibv_create_cq_attr_flags` */
export const IBV_CREATE_CQ_ATTR_SINGLE_THREADED = 0x1,
  IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN = 0x2;

/** `enum ibv_placement_type` */
export const IBV_FLUSH_GLOBAL = 0x1,
  IBV_FLUSH_PERSISTENT = 0x2;

/** `enum ibv_selectivity_level` */
export const IBV_FLUSH_RANGE = 0,
  IBV_FLUSH_MR = 1;

/** `enum ibv_comp_cntr_type` */
export const IBV_COMP_CNTR_TYPE_WRS = 0,
  IBV_COMP_CNTR_TYPE_BYTES = 1;
