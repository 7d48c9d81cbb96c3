// The handshake and the end of a connection. Each message of InfiniBand's protocol is an event on the peer's id.
// Over a cut link a request, a reply and a disconnect are lost, and their sender times out at once.
#include "cm.h"

// The private data that each message has room for. The peer gets it padded to that length.
enum { REQUEST_ROOM = 56, REPLY_ROOM = 196, REJECT_ROOM = 148 };
enum { REJECT_TIMEOUT = 4, REJECT_NO_LISTENER = 8, REJECT_CONSUMER = 28 };

static void tell(struct cm_id *id, enum cm_state state, enum cm_event_type event) {
  id->state = state;
  raise_cm_event(id, (struct rdma_ucm_event_resp){.event = event});
}

static void time_out(struct cm_id *id, enum cm_event_type event) {
  id->state = ENDED;
  raise_cm_event(id, (struct rdma_ucm_event_resp){.event = event, .status = -ETIMEDOUT});
}

static bool is_cut_off(const struct cm_id *id) { return card->is_cut[device_of(id)]; }

static struct cm_id *part(struct cm_id *id) {
  struct cm_id *peer = find(CM_ID, id->peer);
  if (peer != NULL) peer->peer = 0;
  id->peer = 0;
  id->state = ENDED;
  return peer;
}

static void reject(struct cm_id *id, uint32_t reason, const void *data, size_t length) {
  if (id == NULL) return;
  struct rdma_ucm_event_resp event = {.event = EVENT_REJECTED, .status = reason, .param.conn.private_data_len = REJECT_ROOM};
  memcpy(event.param.conn.private_data, data, length);
  id->state = ENDED;
  raise_cm_event(id, event);
}

// Gives the peer what one end offers in its request or reply, and makes the event that says so.
static struct rdma_ucm_event_resp offer(struct cm_id *id, struct cm_id *peer, const struct rdma_ucm_conn_param *ours,
                                        enum cm_event_type type, uint8_t room) {
  peer->remote_qp = ours->qp_num;
  id->responder_resources = peer->initiator_depth = ours->responder_resources;
  id->initiator_depth = peer->responder_resources = ours->initiator_depth;
  peer->rnr_retries = ours->rnr_retry_count < 7 ? ours->rnr_retry_count : 7;
  struct rdma_ucm_event_resp event = {.id = peer->object.handle, .event = type, .param.conn = {
    .qp_num = ours->qp_num, .private_data_len = room, .srq = ours->srq, .flow_control = ours->flow_control,
    .responder_resources = peer->responder_resources, .initiator_depth = peer->initiator_depth,
    .retry_count = type == EVENT_CONNECT_REQUEST ? peer->retries : 0, .rnr_retry_count = peer->rnr_retries,
  }};
  memcpy(event.param.conn.private_data, ours->private_data, ours->private_data_len);
  return event;
}

int cm_connect(struct cm_id *id, const void *in) {
  const struct rdma_ucm_conn_param *ours = &((const struct rdma_ucm_connect *)in)->conn_param;
  if (id->state != ROUTE_RESOLVED || !ours->valid || ours->private_data_len > REQUEST_ROOM) return EINVAL;
  if (is_cut_off(id)) {
    time_out(id, EVENT_UNREACHABLE);
    return 0;
  }
  struct cm_id *listener = find_listener(&id->remote);
  if (listener == NULL) {
    reject(id, REJECT_NO_LISTENER, "", 0);
    return 0;
  }
  struct cm_id *peer = create(CM_ID, listener->object.parent);
  if (peer == NULL) return ENOMEM;
  peer->object.process = listener->object.process;
  peer->events.channel = listener->events.channel;
  peer->state = REQUEST_RECEIVED;
  peer->peer = id->object.handle;
  peer->local = id->remote;
  peer->remote = id->local;
  peer->ack_timeout = id->ack_timeout;
  peer->tos = id->tos;
  peer->retries = id->retries = ours->retry_count < 7 ? ours->retry_count : 7;
  peer->psn = id->psn = now() & PSN_MASK;
  id->state = REQUEST_SENT;
  id->peer = peer->object.handle;
  raise_cm_event(listener, offer(id, peer, ours, EVENT_CONNECT_REQUEST, REQUEST_ROOM));
  return 0;
}

// The server's reply, or with no parameters the client's word that it is ready.
int cm_accept(struct cm_id *id, const void *bytes) {
  const struct rdma_ucm_accept *in = bytes;
  struct cm_id *peer = find(CM_ID, id->peer);
  if (peer == NULL || id->state != (in->conn_param.valid ? REQUEST_RECEIVED : REPLY_RECEIVED)) return EINVAL;
  if (!in->conn_param.valid) {
    id->state = ESTABLISHED;
    if (peer->state == REPLY_SENT) tell(peer, ESTABLISHED, EVENT_ESTABLISHED);
    return 0;
  }
  if (in->conn_param.private_data_len > REPLY_ROOM) {
    reject(part(id), REJECT_CONSUMER, "", 0);
    return EINVAL;
  }
  id->events.user_handle = in->uid;
  if (is_cut_off(id)) {
    time_out(part(id), EVENT_UNREACHABLE);
    time_out(id, EVENT_UNREACHABLE);
    return 0;
  }
  id->state = REPLY_SENT;
  peer->state = REPLY_RECEIVED;
  raise_cm_event(peer, offer(id, peer, &in->conn_param, EVENT_CONNECT_RESPONSE, REPLY_ROOM));
  return 0;
}

// The server has seen data, and need not wait for the client's word.
int cm_notify(struct cm_id *id, const void *in) {
  if (((const struct rdma_ucm_notify *)in)->event != IBV_EVENT_COMM_EST) return unsupported("alternate paths");
  if (id->state != REPLY_SENT) return id->state == ESTABLISHED ? EISCONN : EINVAL;
  tell(id, ESTABLISHED, EVENT_ESTABLISHED);
  return 0;
}

int cm_reject(struct cm_id *id, const void *bytes) {
  const struct rdma_ucm_reject *in = bytes;
  if (id->state < REQUEST_SENT || id->state > REPLY_RECEIVED || in->private_data_len > REJECT_ROOM) return EINVAL;
  reject(part(id), in->reason ?: REJECT_CONSUMER, in->private_data, in->private_data_len);
  return 0;
}

// The end that asks first gets its event only when the other has answered, by disconnecting or by going away.
int cm_disconnect(struct cm_id *id, const void *in) {
  (void)in;
  if (id->state < REQUEST_SENT) return EINVAL;
  struct cm_id *peer = find(CM_ID, id->peer);
  if (id->state == ESTABLISHED && (peer == NULL || is_cut_off(id))) {
    part(id);
    time_out(id, EVENT_DISCONNECTED);
  } else if (id->state == ESTABLISHED) {
    id->state = DISCONNECT_SENT;
    tell(peer, DISCONNECT_RECEIVED, EVENT_DISCONNECTED);
  } else if (id->state == DISCONNECT_RECEIVED) hang_up(id);
  return 0;
}

// Tells the peer that an id has gone.
void hang_up(struct cm_id *id) {
  enum cm_state state = id->state;
  struct cm_id *peer = part(id);
  if (peer == NULL || (state == ESTABLISHED && is_cut_off(id))) return;
  if (state < ESTABLISHED) reject(peer, state == REQUEST_SENT ? REJECT_TIMEOUT : REJECT_CONSUMER, "", 0);
  else if (state != DISCONNECT_SENT) tell(peer, ENDED, EVENT_DISCONNECTED);
}

int cm_qp_attributes(struct cm_id *id, const void *bytes) {
  const struct rdma_ucm_init_qp_attr *in = bytes;
  struct ib_uverbs_qp_attr *out = pointer(in->response);
  *out = (struct ib_uverbs_qp_attr){.qp_state = in->qp_state, .port_num = 1};
  if (in->qp_state == IBV_QPS_INIT) {
    out->qp_attr_mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    if (id->state >= REQUEST_SENT) out->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (id->responder_resources > 0) out->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return 0;
  }
  if (id->state < REQUEST_RECEIVED || id->state > ESTABLISHED) return EINVAL;
  if (in->qp_state == IBV_QPS_RTR) {
    out->qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    out->ah_attr = (struct ib_uverbs_ah_attr){
      .grh = {.sgid_index = gid_index_for(&id->local) % GIDS, .hop_limit = 64, .traffic_class = id->tos},
      .is_global = 1, .port_num = 1,
    };
    memcpy(out->ah_attr.grh.dgid, &gids[gid_index_for(&id->remote)], sizeof out->ah_attr.grh.dgid);
    out->path_mtu = IBV_MTU_4096;
    out->dest_qp_num = id->remote_qp;
    out->rq_psn = id->psn;
    out->max_dest_rd_atomic = id->responder_resources;
  } else if (in->qp_state == IBV_QPS_RTS) {
    out->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC;
    out->sq_psn = id->psn;
    out->timeout = id->ack_timeout;
    out->retry_cnt = id->retries;
    out->rnr_retry = id->rnr_retries;
    out->max_rd_atomic = id->initiator_depth;
  } else return EINVAL;
  return 0;
}
