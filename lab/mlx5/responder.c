// What the card does for the queue pair that a request is sent to.
#include "card.h"

// RC fails both ends. UC drops the request.
static int refuse(struct qp *qp, int syndrome) {
  if (qp->type != IBV_QPT_RC) return syndrome;
  raise_async(&qp->async, syndrome == MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  fail_qp(qp);
  return syndrome;
}

// The card's lock makes it atomic among requests, which is all that IBV_ATOMIC_HCA promises.
static bool apply_atomic(uint32_t process, uint64_t address, const struct message *message) {
  uint64_t before, operand = be64toh(message->atomic->swap_add);
  if (!peek(process, address, &before, sizeof before)) return false;
  bool adds = message->opcode == MLX5_OPCODE_ATOMIC_FA;
  uint64_t after = adds ? before + operand : operand;
  if ((adds || before == be64toh(message->atomic->compare)) && !poke(process, address, &after, sizeof after)) return false;
  return transfer(self, &message->data, &(struct buffers){1, sizeof before, {{&before, sizeof before}}}, false);
}

int respond(struct qp *qp, struct message *message) {
  if (qp->attributes.qp_state == IBV_QPS_RTR && qp->type != IBV_QPT_UD && !qp->established) {
    qp->established = true;
    raise_async(&qp->async, IBV_EVENT_COMM_EST);
  }
  const struct mlx5_wqe_raddr_seg *remote = message->remote;
  if (remote == NULL) return receive(qp, message);

  uint32_t access = message->atomic                            ? IBV_ACCESS_REMOTE_ATOMIC
                    : message->opcode == MLX5_OPCODE_RDMA_READ ? IBV_ACCESS_REMOTE_READ
                                                               : IBV_ACCESS_REMOTE_WRITE;
  bool writes = access == IBV_ACCESS_REMOTE_WRITE;
  if (!(qp->attributes.qp_access_flags & access) || (!writes && qp->attributes.max_dest_rd_atomic == 0) ||
      (message->atomic && be64toh(remote->raddr) % 8 != 0)) return refuse(qp, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
  struct buffers *target = &message->target;
  if (!add_registered(target, qp->pd, be32toh(remote->rkey), be64toh(remote->raddr), message->data.length, access)) {
    return refuse(qp, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
  }
  if (message->opcode == MLX5_OPCODE_RDMA_WRITE_IMM) return receive(qp, message);
  bool moved = message->atomic ? apply_atomic(qp->object.process, (uintptr_t)target->pieces[0].iov_base, message)
                               : transfer(qp->object.process, &message->data, target, writes);
  return moved ? SUCCESS : NO_ANSWER;
}
