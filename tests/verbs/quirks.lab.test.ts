// The quirks of Soft-RoCE that show at level 1. The windows suite has that of an invalidated key.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, listen } from "../../mod.ts";
import { address, inLab } from "../support/environment.ts";
import { openPair, take } from "../support/verbs.ts";

test("with the default retries, a peer that has gone is reported", async () => {
  using pair = openPair({ connect: { ackTimeout: 8 } });
  const { a, b } = pair;
  const { remote } = b.region;
  b.qp.close();
  a.qp.postSend(a.qp.prepareSend({ opcode: "write", local: { region: a.region, length: 8 }, remote }));
  assert.equal((await take(a.cq))[0].error?.code, "RETRY_EXC_ERR");
});

test("the connection manager's 7 retries, which would be endless, become 6", {
  skip: !inLab && "it needs a software device in the lab",
}, async () => {
  using listener = listen({ hostname: address, port: 0, ownQueue: true });
  const accepted = listener.next().then((request) => request!.accept());
  using client = await connect({ hostname: address, port: listener.addr.port, ownQueue: true });
  using server = await accepted;
  assert.deepEqual([client, server].map((end) => end.detach().query().retryCount), [6, 6]);
});
