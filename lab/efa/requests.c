// Carrying out requests, at both of their ends.
#include "card.h"

#define PATIENCE 250000000 // nanoseconds of silence after which a peer is given up
#define ROUTING_HEADER 40  // UD leaves room for one, and writes none

static bool add_piece(struct buffers *buffers, const struct qp *qp, const struct piece *piece, uint32_t access) {
  // The key of an empty piece must be good too.
  return find(MR, piece->key) != NULL && add_registered(buffers, qp->pd, piece->key, piece->address, piece->length, access);
}

static enum status gather(const struct qp *qp, const struct request *request, struct buffers *data) {
  if (request->operation != SEND) {
    if (!qp->is_srd || !has_rdma() || request->is_inline || request->count != 1) return BAD_OPERATION;
    if (request->local.length > MAX_RDMA) return TOO_LONG;
    return add_piece(data, qp, &request->local, request->operation == READ ? IBV_ACCESS_LOCAL_WRITE : 0) ? SUCCESS : BAD_LOCAL_KEY;
  }
  if (request->is_inline) add_buffer(data, request->bytes, request->count);
  for (int i = 0; !request->is_inline && i < request->count; i++) {
    if (!add_piece(data, qp, &request->pieces[i], 0)) return BAD_LOCAL_KEY;
  }
  return data->length > MAX_SEND ? TOO_LONG : SUCCESS;
}

// Whether the device at the far end answers.
static enum status call(const struct qp *qp, struct ah *ah) {
  if (ah->device != NO_DEVICE && !card->is_cut[qp->device] && !card->is_cut[ah->device]) {
    ah->has_answered = true;
    ah->silent_since = 0;
    return SUCCESS;
  }
  if (ah->silent_since == 0) ah->silent_since = now();
  return now() - ah->silent_since < PATIENCE ? WAITING : ah->has_answered ? FELL_SILENT : NEVER_REACHED;
}

static struct qp *peer_of(const struct qp *qp, const struct request *request, const struct ah *ah) {
  struct qp *peer = &card->qps[request->qp_number % MAX_OBJECTS];
  if (peer->object.process == 0 || peer->device != ah->device || peer->is_srd != qp->is_srd) return NULL;
  bool is_up = peer->attributes.qp_state >= IBV_QPS_RTR && peer->attributes.qp_state != IBV_QPS_ERR;
  return is_up && peer->attributes.qkey == request->queue_key && is_alive(peer->object.process) ? peer : NULL;
}

static uint16_t way_back(const struct qp *peer, const struct qp *sender) {
  EACH(AH, struct ah, ah) {
    if (ah->pd == peer->pd && ah->device == sender->device) return index_of(ah->object.handle);
  }
  return NO_AH;
}

// Uses up the next receive, and finds the place in it for `length` bytes after the first `skip`.
static enum status take_receive(struct qp *qp, uint32_t skip, uint32_t length, struct buffers *target, uint16_t *id) {
  const struct qp_pages *pages = pages_of_qp(qp->object.handle);
  enum status status = SUCCESS;
  *id = pages->receives[qp->received & (qp->receive_entries - 1)].id;
  for (bool is_last = false; !is_last;) {
    const struct receive_piece *next = &pages->receives[qp->received++ & (qp->receive_entries - 1)];
    uint32_t skipped = skip < next->length ? skip : next->length, room = next->length - skipped;
    struct piece piece = {room < length ? room : length, next->key, next->address + skipped};
    if (!add_piece(target, qp, &piece, IBV_ACCESS_LOCAL_WRITE)) status = BAD_LOCAL_KEY;
    skip -= skipped;
    length -= piece.length;
    is_last = next->is_last;
  }
  return status ?: length > 0 ? TOO_LONG : SUCCESS;
}

static enum status respond(struct qp *peer, const struct qp *sender, const struct request *request, const struct buffers *data) {
  enum operation operation = request->operation;
  struct buffers target;
  target.count = target.length = 0;
  uint16_t ah = way_back(peer, sender);
  if (operation != SEND) {
    if (ah == NO_AH) return UNKNOWN_PEER;
    uint32_t access = operation == READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    if (!add_piece(&target, peer, &request->remote, access)) return BAD_REMOTE_KEY;
    if (!request->has_immediate) return transfer(peer->object.process, data, &target, operation == WRITE) ? SUCCESS : NO_SUCH_QP;
  }
  if (peer->received == count_of(&pages_of_qp(peer->object.handle)->receive_doorbell)) {
    return sender->attributes.rnr_retry == FOR_EVER ? WAITING : NO_RECEIVE;
  }
  uint32_t skip = peer->is_srd ? 0 : ROUTING_HEADER, length = skip + data->length;
  struct completion completion = {
    .is_receive = true, .has_immediate = request->has_immediate, .operation = operation, .length = length, .ah = ah,
    .qp_number = index_of(peer->object.handle), .source_qp_number = index_of(sender->object.handle),
    .immediate = request->immediate, .length_high = length >> 16,
  };
  if (ah == NO_AH) memcpy(completion.source_gid, gid_of(sender->device).s6_addr, sizeof completion.source_gid);
  completion.status = take_receive(peer, skip, operation == SEND ? data->length : 0, &target, &completion.id);
  if (completion.status == SUCCESS && !transfer(peer->object.process, data, &target, true)) return NO_SUCH_QP;
  complete(peer->receive_cq, &completion);
  return completion.status == SUCCESS ? SUCCESS : completion.status == TOO_LONG ? SHORT_RECEIVE : BAD_REMOTE_KEY;
}

static enum status execute(const struct qp *qp, const struct request *request) {
  struct ah *ah = &card->ahs[request->ah % MAX_OBJECTS];
  if (ah->object.process == 0 || ah->pd != qp->pd) return BAD_AH;
  struct buffers data;
  data.count = data.length = 0;
  enum status status = gather(qp, request, &data);
  if (status != SUCCESS) return status;
  status = call(qp, ah);
  if (status == SUCCESS) {
    struct qp *peer = peer_of(qp, request, ah);
    status = peer == NULL ? NO_SUCH_QP : respond(peer, qp, request, &data);
  }
  // Nothing tells of a lost datagram.
  return qp->is_srd ? status : SUCCESS;
}

static struct request *request_at(const struct qp *qp, uint16_t position) {
  return &pages_of_qp(qp->object.handle)->sends[position & (qp->send_entries - 1)];
}

static void swap(struct request *one, struct request *other) {
  struct request kept = *one;
  *one = *other;
  *other = kept;
}

// SRD takes the outstanding requests in a random order. When execution is put off it also passes over half of them,
// so that later posts overtake. They stay at the ring's newest end, since libefa reuses a slot for each completion.
bool run_qp(struct qp *qp) {
  if (qp->attributes.qp_state != IBV_QPS_RTS) return false;
  uint16_t end = count_of(&pages_of_qp(qp->object.handle)->send_doorbell);
  for (uint16_t next = qp->sent; next != end; next++) {
    uint16_t left = end - next;
    struct request *request = request_at(qp, next);
    if (qp->is_srd && left > 1) swap(request, request_at(qp, next + rand_r(&qp->seed) % left));
    enum status status = qp->is_srd && executes_at_poll && rand_r(&qp->seed) % 2 ? WAITING : execute(qp, request);
    if (status == WAITING) continue;
    struct completion completion = {
      request->id, status, .is_send = true, .operation = request->operation, .qp_number = index_of(qp->object.handle),
    };
    if (next != qp->sent) *request = *request_at(qp, qp->sent);
    qp->sent++;
    complete(qp->send_cq, &completion);
  }
  return qp->sent != end;
}
