/** `enum rdma_cm_event_type` */
export const RDMA_CM_EVENT_ADDR_RESOLVED = 0,
  RDMA_CM_EVENT_ADDR_ERROR = 1,
  RDMA_CM_EVENT_ROUTE_RESOLVED = 2,
  RDMA_CM_EVENT_ROUTE_ERROR = 3,
  RDMA_CM_EVENT_CONNECT_REQUEST = 4,
  RDMA_CM_EVENT_CONNECT_RESPONSE = 5,
  RDMA_CM_EVENT_CONNECT_ERROR = 6,
  RDMA_CM_EVENT_UNREACHABLE = 7,
  RDMA_CM_EVENT_REJECTED = 8,
  RDMA_CM_EVENT_ESTABLISHED = 9,
  RDMA_CM_EVENT_DISCONNECTED = 10,
  RDMA_CM_EVENT_DEVICE_REMOVAL = 11,
  RDMA_CM_EVENT_MULTICAST_JOIN = 12,
  RDMA_CM_EVENT_MULTICAST_ERROR = 13,
  RDMA_CM_EVENT_ADDR_CHANGE = 14,
  RDMA_CM_EVENT_TIMEWAIT_EXIT = 15,
  RDMA_CM_EVENT_ADDRINFO_RESOLVED = 16,
  RDMA_CM_EVENT_ADDRINFO_ERROR = 17,
  RDMA_CM_EVENT_USER = 18,
  RDMA_CM_EVENT_INTERNAL = 19;

/** `enum rdma_port_space` */
export const RDMA_PS_IPOIB = 0x2,
  RDMA_PS_TCP = 0x106,
  RDMA_PS_UDP = 0x111,
  RDMA_PS_IB = 0x13f;

/** The `RDMA_MAX_*` values. */
export const RDMA_MAX_RESP_RES = 0xff,
  RDMA_MAX_INIT_DEPTH = 0xff;

/** `enum rdma_cm_join_mc_attr_mask` */
export const RDMA_CM_JOIN_MC_ATTR_ADDRESS = 0x1,
  RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS = 0x2,
  RDMA_CM_JOIN_MC_ATTR_RESERVED = 0x4;

/** `enum rdma_cm_mc_join_flags` */
export const RDMA_MC_JOIN_FLAG_FULLMEMBER = 0,
  RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER = 1,
  RDMA_MC_JOIN_FLAG_RESERVED = 2;

/** The levels of `rdma_set_option`. */
export const RDMA_OPTION_ID = 0,
  RDMA_OPTION_IB = 1;

/** The `RDMA_OPTION_ID_*` values. */
export const RDMA_OPTION_ID_TOS = 0,
  RDMA_OPTION_ID_REUSEADDR = 1,
  RDMA_OPTION_ID_AFONLY = 2,
  RDMA_OPTION_ID_ACK_TIMEOUT = 3;

/** The option of the level `RDMA_OPTION_IB`. */
export const RDMA_OPTION_IB_PATH = 1;

/** Parts of an InfiniBand service id. */
export const RDMA_IB_IP_PS_MASK = 0xffffffffffff0000n,
  RDMA_IB_IP_PORT_MASK = 0xffffn,
  RDMA_IB_IP_PS_TCP = 0x1060000n,
  RDMA_IB_IP_PS_UDP = 0x1110000n,
  RDMA_IB_PS_IB = 0x13f0000n;

/** The queue key of the UDP port space. */
export const RDMA_UDP_QKEY = 0x1234567;

/** Flags of `rdma_addrinfo`. */
export const RAI_PASSIVE = 0x1,
  RAI_NUMERICHOST = 0x2,
  RAI_NOROUTE = 0x4,
  RAI_FAMILY = 0x8,
  RAI_SA = 0x10,
  RAI_DNS = 0x20;

/** Flags of `ibv_path_data` and `ibv_path_record`. */
export const IBV_PATH_RECORD_REVERSIBLE = 0x80,
  IBV_PATH_FLAG_GMP = 0x1,
  IBV_PATH_FLAG_PRIMARY = 0x2,
  IBV_PATH_FLAG_ALTERNATE = 0x4,
  IBV_PATH_FLAG_OUTBOUND = 0x8,
  IBV_PATH_FLAG_INBOUND = 0x10,
  IBV_PATH_FLAG_INBOUND_REVERSE = 0x20,
  IBV_PATH_FLAG_BIDIRECTIONAL = 0x28;

/** Address families. */
export const AF_UNSPEC = 0,
  AF_INET = 2,
  AF_INET6 = 10,
  AF_IB = 27;
