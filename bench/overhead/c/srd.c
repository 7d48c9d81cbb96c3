/* The C baselines on EFA: one SRD queue pair reads the first half of its region into the second. */
#include <infiniband/efadv.h>
#include "rig.h"

enum { HALF = SLOTS * MESSAGE, QUEUE_KEY = 1 };

struct reader {
  struct rig rig;
  struct ibv_qp_ex *qp;
  struct ibv_ah *ah;
  uint64_t sink;
  struct ibv_wc completions[BATCH];
};

struct reader *srd_open(const char *device) {
  struct reader *r = calloc(1, sizeof *r);
  REQUIRE(r);
  struct rig *rig = &r->rig;
  *rig = open_rig(device, 2 * HALF, IBV_QPT_DRIVER);
  REQUIRE(rig->mr = ibv_reg_mr(rig->pd, rig->memory, 2 * HALF, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
  struct ibv_qp_init_attr_ex init = {
    .send_cq = rig->cq, .recv_cq = rig->cq, .cap = {SLOTS, SLOTS, 1, 1, 0}, .qp_type = IBV_QPT_DRIVER, .pd = rig->pd,
    .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .send_ops_flags = IBV_QP_EX_WITH_RDMA_READ};
  struct efadv_qp_init_attr srd = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
  REQUIRE(rig->qp = efadv_create_qp_ex(rig->context, &init, &srd, sizeof srd));
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QUEUE_KEY};
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
  attr.qp_state = IBV_QPS_RTR;
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE));
  attr.qp_state = IBV_QPS_RTS;
  REQUIRE(!ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
  struct ibv_ah_attr path = {.is_global = 1, .port_num = PORT};
  REQUIRE(!ibv_query_gid(rig->context, PORT, 0, &path.grh.dgid) && (r->ah = ibv_create_ah(rig->pd, &path)));
  r->qp = ibv_qp_to_qp_ex(rig->qp);
  refill(rig->memory, HALF);
  return r;
}

/* Posts `list` reads at a time, each with its own id and place, and polls until all have completed. */
void srd_run(struct reader *r, int requests, int list) {
  for (int done = 0; done < requests; done += list) {
    ibv_wr_start(r->qp);
    r->qp->wr_flags = IBV_SEND_SIGNALED;
    for (int id = done; id < done + list; id++) {
      uint64_t address = (uintptr_t)r->rig.memory + (id & (SLOTS - 1)) * MESSAGE;
      r->qp->wr_id = id;
      ibv_wr_rdma_read(r->qp, r->rig.mr->rkey, address);
      ibv_wr_set_sge(r->qp, r->rig.mr->lkey, address + HALF, MESSAGE);
      ibv_wr_set_ud_addr(r->qp, r->ah, r->rig.qp->qp_num, QUEUE_KEY);
    }
    REQUIRE(!ibv_wr_complete(r->qp));
    for (int left = list; left > 0;) {
      int count = ibv_poll_cq(r->rig.cq, BATCH, r->completions);
      for (int i = 0; i < count; i++, left--) {
        REQUIRE(r->completions[i].status == IBV_WC_SUCCESS);
        r->sink += r->completions[i].wr_id;
      }
    }
  }
}

void srd_verify(struct reader *r) {
  REQUIRE(!memcmp(r->rig.memory, r->rig.memory + HALF, HALF));
  refill(r->rig.memory, HALF);
}
