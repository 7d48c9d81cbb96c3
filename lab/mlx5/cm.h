// The kernel's side of librdmacm. Its header cannot be included beside <rdma/rdma_cma.h>, which names the events.
#pragma once
#include "card.h"

enum cm_event_type {
  EVENT_ADDR_RESOLVED = 0, EVENT_ADDR_ERROR = 1, EVENT_ROUTE_RESOLVED = 2, EVENT_CONNECT_REQUEST = 4,
  EVENT_CONNECT_RESPONSE = 5, EVENT_UNREACHABLE = 7, EVENT_REJECTED = 8, EVENT_ESTABLISHED = 9, EVENT_DISCONNECTED = 10,
};

// cm-ids.c
struct cm_id *find_listener(const struct sockaddr_in6 *);
int gid_index_for(const struct sockaddr_in6 *);
int device_of(const struct cm_id *);
void raise_cm_event(struct cm_id *, struct rdma_ucm_event_resp);

// cm-connections.c
int cm_connect(struct cm_id *, const void *in), cm_accept(struct cm_id *, const void *in);
int cm_reject(struct cm_id *, const void *in), cm_disconnect(struct cm_id *, const void *in);
int cm_notify(struct cm_id *, const void *in), cm_qp_attributes(struct cm_id *, const void *in);
