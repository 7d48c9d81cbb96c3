// The commands that librdmacm writes to a channel, and those of them that come before a connection.
#include "cm.h"

#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define DEFAULT_ACK_TIMEOUT 14 // 67 ms. The kernel's own, of a second or more, would only make tests wait

// What a channel's pipe holds of an event.
struct notice { uint64_t user_handle, event; };

// As in the kernel, the id of a request gets no events until it has been accepted.
void raise_cm_event(struct cm_id *id, struct rdma_ucm_event_resp event) {
  event.uid = id->events.user_handle;
  if (event.id == 0) event.id = id->object.handle;
  if (event.uid == 0) return;
  struct cm_event *stored = create(CM_EVENT, id->events.channel);
  if (stored == NULL) return (void)unsupported("so many unread events: one was lost");
  stored->object.process = id->object.process;
  stored->body = event;
  struct notice notice = {event.uid, stored->object.handle};
  if (!raise_event(&id->events, &notice, sizeof notice)) destroy(CM_EVENT, stored);
}

// Gives false if the event went with its channel.
static bool take_event(const struct notice *notice, struct rdma_ucm_event_resp *event) {
  struct cm_event *stored = find(CM_EVENT, notice->event);
  if (stored == NULL) return false;
  *event = stored->body;
  destroy(CM_EVENT, stored);
  return true;
}

// The index in `gids` of an address of the lab's devices, or -1. Loopback addresses lead to the first.
int gid_index_for(const struct sockaddr_in6 *address) {
  int index = !is_loopback(address) ? gid_index_of(address) : address->sin6_family == AF_INET ? IPV4_GID : IPV6_GID;
  return index < devices * GIDS ? index : -1;
}

// The device of an id that has an address.
int device_of(const struct cm_id *id) { return gid_index_for(&id->local) / GIDS; }

static bool covers(const struct cm_id *id, const struct sockaddr_in6 *address) {
  const struct sockaddr_in6 *local = &id->local;
  if (local->sin6_family != address->sin6_family) return is_wildcard(local) && !id->one_family;
  return is_wildcard(local) || (!is_wildcard(address) && gid_index_of(local) == gid_index_of(address));
}

#define EACH_ON_PORT(port, id) \
  for (struct cm_id *id = find(CM_ID, card->first_on_port[port]); id != NULL; id = find(CM_ID, id->next_on_port))

struct cm_id *find_listener(const struct sockaddr_in6 *address) {
  EACH_ON_PORT(address->sin6_port, id) {
    if (id->state == LISTENING && covers(id, address)) return id;
  }
  return NULL;
}

static bool is_port_taken(const struct cm_id *id, bool may_share) {
  EACH_ON_PORT(id->local.sin6_port, other) {
    if (other == id || (may_share && other->reuses_address && other->state != LISTENING)) continue;
    if (covers(other, &id->local) || covers(id, &other->local)) return true;
  }
  return false;
}

static int bind_to(struct cm_id *id, const struct sockaddr_in6 *address) {
  if (id->state != IDLE) return EINVAL;
  if (address->sin6_family != AF_INET && address->sin6_family != AF_INET6) return EAFNOSUPPORT;
  if (!is_wildcard(address) && gid_index_for(address) < 0) return EADDRNOTAVAIL;
  id->local = *address;
  if (address->sin6_family == AF_INET) id->one_family = true;
  if (address->sin6_port != 0 && is_port_taken(id, id->reuses_address)) return EADDRINUSE;
  // There are more of these ports than ids, so one is free.
  while (id->local.sin6_port == 0 || (address->sin6_port == 0 && is_port_taken(id, false))) {
    id->local.sin6_port = htons(FIRST_EPHEMERAL_PORT + ++card->last_port % EPHEMERAL_PORTS);
  }
  id->next_on_port = card->first_on_port[id->local.sin6_port];
  card->first_on_port[id->local.sin6_port] = id->object.handle;
  id->state = BOUND;
  return 0;
}

void release_port(struct cm_id *id) {
  handle *next = &card->first_on_port[id->local.sin6_port];
  while (*next != 0 && *next != id->object.handle) next = &card->ids[index_of(*next)].next_on_port;
  if (*next != 0) *next = id->next_on_port;
}

static int bind_id(struct cm_id *id, const void *in) { return bind_to(id, &((const struct rdma_ucm_bind_ip *)in)->addr); }

// The backlog has no effect: with a real one full, the client retries until there is room.
static int listen_on(struct cm_id *id, const void *in) {
  (void)in;
  if (id->state == IDLE) bind_to(id, &(struct sockaddr_in6){.sin6_family = AF_INET});
  if (id->state != BOUND && id->state != LISTENING) return EINVAL;
  if (is_port_taken(id, false)) return EADDRINUSE;
  id->state = LISTENING;
  return 0;
}

static int resolve_address(struct cm_id *id, const void *bytes) {
  const struct rdma_ucm_resolve_ip *in = bytes;
  sa_family_t family = in->dst_addr.sin6_family;
  struct sockaddr_in6 source = in->src_addr.sin6_family ? in->src_addr : (struct sockaddr_in6){.sin6_family = family};
  int error = id->state == IDLE ? bind_to(id, &source) : 0;
  if (error) return error;
  if (id->state != BOUND || id->local.sin6_family != family) return EINVAL;
  int index = gid_index_for(&in->dst_addr);
  if (index < 0 || (!is_wildcard(&id->local) && index / GIDS != device_of(id))) {
    raise_cm_event(id, (struct rdma_ucm_event_resp){.event = EVENT_ADDR_ERROR, .status = -EHOSTUNREACH});
    return 0;
  }
  id->remote = in->dst_addr;
  if (is_wildcard(&id->local)) {
    in_port_t port = id->local.sin6_port;
    id->local = id->remote;
    id->local.sin6_port = port;
  }
  id->state = ADDRESS_RESOLVED;
  raise_cm_event(id, (struct rdma_ucm_event_resp){.event = EVENT_ADDR_RESOLVED});
  return 0;
}

static int resolve_route(struct cm_id *id, const void *in) {
  (void)in;
  if (id->state != ADDRESS_RESOLVED) return EINVAL;
  id->state = ROUTE_RESOLVED;
  raise_cm_event(id, (struct rdma_ucm_event_resp){.event = EVENT_ROUTE_RESOLVED});
  return 0;
}

static int query_route(struct cm_id *id, const void *in) {
  struct rdma_ucm_query_route_resp *out = pointer(((const struct rdma_ucm_query *)in)->response);
  *out = (struct rdma_ucm_query_route_resp){.src_addr = id->local, .dst_addr = id->remote, .ibdev_index = UINT32_MAX};
  bool resolved = id->state >= ADDRESS_RESOLVED;
  if (!resolved && (id->state == IDLE || gid_index_of(&id->local) < 0)) return 0;
  out->node_guid = htobe64(NODE_GUID(device_of(id)));
  out->port_num = 1;
  out->num_paths = id->state >= ROUTE_RESOLVED;
  struct ib_user_path_rec *path = out->ib_route;
  *path = (struct ib_user_path_rec){
    .reversible = 1, .mtu = IBV_MTU_4096, .pkey = 0xffff, .hop_limit = 64, .traffic_class = id->tos, .numb_path = 1,
    .packet_life_time = id->ack_timeout - (id->ack_timeout > 0),
  };
  memcpy(path->sgid, &gids[gid_index_for(&id->local)], sizeof path->sgid);
  if (resolved) memcpy(path->dgid, &gids[gid_index_for(&id->remote)], sizeof path->dgid);
  return 0;
}

static int set_option(struct cm_id *id, const void *bytes) {
  const struct rdma_ucm_set_option *in = bytes;
  if (in->level != RDMA_OPTION_ID) return unsupported("InfiniBand paths");
  if (in->optname > RDMA_OPTION_ID_ACK_TIMEOUT) return ENOSYS;
  bool is_flag = in->optname == RDMA_OPTION_ID_REUSEADDR || in->optname == RDMA_OPTION_ID_AFONLY;
  if (in->optlen != (is_flag ? sizeof(int) : 1)) return EINVAL;
  int value = is_flag ? *(const int *)pointer(in->optval) : *(const uint8_t *)pointer(in->optval);
  if (in->optname == RDMA_OPTION_ID_TOS) id->tos = value;
  else if (in->optname == RDMA_OPTION_ID_ACK_TIMEOUT) id->ack_timeout = value;
  else if (in->optname == RDMA_OPTION_ID_AFONLY && id->state <= BOUND) id->one_family = value;
  else if (in->optname == RDMA_OPTION_ID_REUSEADDR && (id->state == IDLE || (value && id->state != LISTENING))) {
    id->reuses_address = value;
  } else return EINVAL;
  return 0;
}

static int create_id(struct descriptor *channel, const struct rdma_ucm_create_id *in) {
  // librdmacm tries this space when it starts. Refused, it keeps to the commands that take IP addresses.
  if (in->ps == RDMA_PS_IB) return EAFNOSUPPORT;
  if (in->ps != RDMA_PS_TCP) return unsupported("datagrams through the connection manager");
  struct cm_id *id = create(CM_ID, channel->object.handle);
  if (id == NULL) return ENOMEM;
  id->events = (struct event_source){channel->object.handle, .user_handle = in->uid};
  id->ack_timeout = DEFAULT_ACK_TIMEOUT;
  ((struct rdma_ucm_create_id_resp *)pointer(in->response))->id = id->object.handle;
  return 0;
}

static void move_to(struct cm_id *id, handle channel) {
  id->events.channel = channel;
  set_parent(&id->object, channel);
}

// Takes an id's unread events, and the requests among them, to another channel. With none, they are destroyed.
static uint32_t move_events(struct cm_id *id, handle channel) {
  void *withdrawn = NULL;
  size_t count = id->events.user_handle ? withdraw_events(&id->events, sizeof(struct notice), &withdrawn) : 0;
  uint32_t read = id->events.raised;
  move_to(id, channel);
  struct rdma_ucm_event_resp event;
  for (struct notice *notice = withdrawn; count-- > 0 && take_event(notice, &event); notice++) {
    struct cm_id *request = event.event == EVENT_CONNECT_REQUEST ? find(CM_ID, event.id) : NULL;
    if (request != NULL) move_to(request, channel);
    if (channel != 0) raise_cm_event(id, event);
    else if (request != NULL) destroy(CM_ID, request);
  }
  free(withdrawn);
  return read;
}

static int destroy_id(struct cm_id *id, const void *in) {
  struct rdma_ucm_destroy_id_resp *out = pointer(((const struct rdma_ucm_destroy_id *)in)->response);
  out->events_reported = move_events(id, 0);
  destroy(CM_ID, id);
  return 0;
}

static int migrate_id(struct descriptor *channel, const struct rdma_ucm_migrate_id *in) {
  struct descriptor *old = descriptor_of(in->fd);
  struct cm_id *id = old == NULL ? NULL : find_in(old, CM_ID, in->id);
  if (id == NULL) return EINVAL;
  ((struct rdma_ucm_migrate_resp *)pointer(in->response))->events_reported = move_events(id, channel->object.handle);
  return 0;
}

#define ON_ID(name, handler, type) [RDMA_USER_CM_CMD_##name] = {handler, offsetof(struct rdma_ucm_##type, id)}

static const struct {
  int (*handler)(struct cm_id *, const void *in);
  size_t id_offset;
} cm_commands[] = {
  ON_ID(DESTROY_ID, destroy_id, destroy_id),
  ON_ID(BIND_IP, bind_id, bind_ip),
  ON_ID(RESOLVE_IP, resolve_address, resolve_ip),
  ON_ID(RESOLVE_ROUTE, resolve_route, resolve_route),
  ON_ID(QUERY_ROUTE, query_route, query),
  ON_ID(CONNECT, cm_connect, connect),
  ON_ID(LISTEN, listen_on, listen),
  ON_ID(ACCEPT, cm_accept, accept),
  ON_ID(REJECT, cm_reject, reject),
  ON_ID(DISCONNECT, cm_disconnect, disconnect),
  ON_ID(INIT_QP_ATTR, cm_qp_attributes, init_qp_attr),
  ON_ID(SET_OPTION, set_option, set_option),
  ON_ID(NOTIFY, cm_notify, notify),
};

static int dispatch(struct descriptor *channel, uint32_t number, const void *in) {
  if (number == RDMA_USER_CM_CMD_CREATE_ID) return create_id(channel, in);
  if (number == RDMA_USER_CM_CMD_MIGRATE_ID) return migrate_id(channel, in);
  if (number >= sizeof cm_commands / sizeof *cm_commands || cm_commands[number].handler == NULL) {
    return unsupported("multicast or InfiniBand addresses");
  }
  struct cm_id *id = find_in(channel, CM_ID, *(const handle *)((const char *)in + cm_commands[number].id_offset));
  return id == NULL ? ENOENT : cm_commands[number].handler(id, in);
}

int cm_command(struct descriptor *channel, const void *bytes, size_t length) {
  const struct rdma_ucm_cmd_hdr *header = bytes;
  if (length < sizeof *header || length < sizeof *header + header->in) return EINVAL;
  if (header->cmd == RDMA_USER_CM_CMD_GET_EVENT) {
    // Reading may block, so it is done without the lock.
    struct notice notice;
    if (read(channel->fd, &notice, sizeof notice) < 0) return errno;
    struct rdma_ucm_event_resp event;
    lock_card();
    bool found = take_event(&notice, &event);
    unlock_card();
    if (!found) return EBADF;
    void *out = pointer(((const struct rdma_ucm_get_event *)(header + 1))->response);
    memcpy(out, &event, header->out < sizeof event ? header->out : sizeof event);
    return 0;
  }
  lock_card();
  run_busy_qps();
  // The port of a process that has just died must be free, and its listener gone.
  if (header->cmd == RDMA_USER_CM_CMD_BIND_IP || header->cmd == RDMA_USER_CM_CMD_CONNECT) bury_the_dead();
  int error = dispatch(channel, header->cmd, header + 1);
  unlock_card();
  return error;
}
