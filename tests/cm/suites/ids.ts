import assert from "node:assert/strict";
import * as c from "../../../ffi/mod.ts";
import { address, inLab } from "../../support/environment.ts";

export const here = { family: "ipv4", hostname: address, port: 0 };
export const anywhere = { ...here, hostname: "0.0.0.0" };
export const counting = (length) => Uint8Array.from({ length }, (_, i) => i + 1);
export const padded = (bytes, length) => Uint8Array.from({ length }, (_, i) => bytes[i] ?? 0);
export const softRoce = { skip: !inLab && "it needs a software device in the lab" };

export function listen(channel, at = here, { portSpace, backlog, ...options } = {}) {
  const listener = channel.createId({ portSpace });
  listener.setOptions(options);
  listener.bind(at);
  listener.listen({ backlog });
  return listener;
}

export async function route(channel, to, { portSpace, ...options } = {}) {
  const id = channel.createId({ portSpace });
  await id.resolveAddress(to);
  id.setOptions(options);
  await id.resolveRoute();
  return id;
}

export async function expect(id, type) {
  const event = await id.nextEvent({ signal: AbortSignal.timeout(30_000) });
  assert.equal(event.type, type, `status ${event.status}`);
  return event;
}

export function bringUp(id, qp, states = ["init", "rtr", "rts"]) {
  for (const state of states) {
    const { attributes, mask } = id.initialAttributes(state);
    assert.equal(c.ibv_modify_qp(qp, attributes, mask), 0, state);
  }
}

/** Sends a request from a queue pair of the card. */
export async function dial(channel, card, to, parameters = {}) {
  const id = await route(channel, to);
  const qp = card.createQp(c.IBV_QPT_RC);
  id.connect({ qpNumber: qp.qp_num, ...parameters });
  return { id, qp };
}

export async function connectBoth(channel, card, listener, to = listener.localAddr) {
  const client = await dial(channel, card, to);
  const server = { id: (await expect(listener, "CONNECT_REQUEST")).id, qp: card.createQp(c.IBV_QPT_RC) };
  bringUp(server.id, server.qp);
  server.id.accept({ qpNumber: server.qp.qp_num });
  await expect(client.id, "CONNECT_RESPONSE");
  bringUp(client.id, client.qp);
  client.id.establish();
  await expect(server.id, "ESTABLISHED");
  return { client, server };
}

export async function assertWrites(card, qp) {
  card.bytes.fill(0).set(counting(200));
  const wr = { rdma: { remote_addr: card.addressAt(4096), rkey: card.mr.rkey } };
  assert.equal((await card.send(qp, 0, 200, { opcode: c.IBV_WR_RDMA_WRITE, wr })).status, 0);
  assert.deepEqual(card.bytes.subarray(4096, 4296), counting(200));
}
