/* The set-up that the C baselines share. A failure ends the process, which measures one test and nothing else. */
#pragma once
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MESSAGE = 64, /* bytes in a write, a send or a receive */
  BATCH = 32,   /* completions asked of each poll */
  SLOTS = 128,  /* queue depth, and message-sized slots in a region */
  PORT = 1,
};

#define REQUIRE(condition) (__builtin_expect(!(condition), 0) ? fail(#condition) : (void)0)

static __attribute__((noreturn, cold)) void fail(const char *condition) {
  fprintf(stderr, "The C baseline failed at %s (last error: %s)\n", condition, strerror(errno));
  _Exit(1);
}

/* One queue pair, with a completion queue for both directions and one region. */
struct rig {
  struct ibv_context *context;
  struct ibv_comp_channel *channel;
  struct ibv_pd *pd;
  struct ibv_mr *mr;
  struct ibv_cq *cq;
  struct ibv_qp *qp;
  uint8_t *memory;
};

static inline struct rig open_rig(const char *device, size_t size, enum ibv_qp_type type) {
  struct rig rig = {0};
  struct ibv_device **list = ibv_get_device_list(NULL);
  REQUIRE(list);
  for (int i = 0; list[i] && !rig.context; i++) {
    if (!strcmp(ibv_get_device_name(list[i]), device)) rig.context = ibv_open_device(list[i]);
  }
  ibv_free_device_list(list);
  REQUIRE(rig.context);
  REQUIRE(rig.pd = ibv_alloc_pd(rig.context));
  REQUIRE(!posix_memalign((void **)&rig.memory, 4096, size));
  memset(rig.memory, 0, size);
  REQUIRE(rig.mr = ibv_reg_mr_iova2(rig.pd, rig.memory, size, (uintptr_t)rig.memory,
                                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
  REQUIRE(rig.channel = ibv_create_comp_channel(rig.context));
  REQUIRE(rig.cq = ibv_create_cq(rig.context, 2 * SLOTS, NULL, rig.channel, 0));
  if (type == IBV_QPT_DRIVER) return rig; /* only its provider can make such a queue pair */
  struct ibv_qp_init_attr init = {
    .send_cq = rig.cq, .recv_cq = rig.cq, .cap = {SLOTS, SLOTS, 1, 1, MESSAGE}, .qp_type = type};
  REQUIRE(rig.qp = ibv_create_qp(rig.pd, &init));
  return rig;
}

/* Connects to a queue pair of the same port, whose first packet has the number `psn`. Ours has 0. */
static inline void connect_rig(struct rig *rig, int gid_index, uint32_t peer, uint32_t psn) {
  struct ibv_qp_attr attr = {
    .port_num = PORT, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer,
    .rq_psn = psn, .min_rnr_timer = 12, .timeout = 17, .retry_cnt = 7, .rnr_retry = 7,
    .ah_attr = {.is_global = 1, .port_num = PORT, .grh = {.sgid_index = gid_index, .hop_limit = 64}}};
  REQUIRE(!ibv_query_gid(rig->context, PORT, gid_index, &attr.ah_attr.grh.dgid));
  attr.qp_state = IBV_QPS_INIT;
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  attr.qp_state = IBV_QPS_RTR;
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                         IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  attr.qp_state = IBV_QPS_RTS;
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

/* Gives every byte a value that it did not have, and that its neighbours do not have. */
static inline void refill(uint8_t *bytes, size_t length) {
  uint8_t first = (bytes[0] + 1) % 251;
  for (size_t i = 0; i < length; i++) bytes[i] = (first + i) % 251;
}
