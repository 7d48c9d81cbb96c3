// Patch, post and poll allocate nothing once they are compiled.

import assert from "node:assert/strict";
import { test } from "node:test";
import { strict } from "../support/strict.ts";
import { bytesPerRequest, openPair, type Side } from "../support/verbs.ts";

const REQUESTS = 8192;

function drain({ cq }: Side): number {
  let sum = 0;
  for (let count; (count = cq.poll()) > 0;) {
    for (let i = 0; i < count; i++) {
      cq.check(i);
      sum = (sum + cq.id(i) + cq.length(i) + cq.status(i)) | 0;
    }
  }
  return sum;
}

const loops: Record<string, (a: Side, b: Side) => () => void> = {
  single(a, b) {
    const write = a.qp.prepareSend({ opcode: "write", local: a.region, remote: b.region.remote });
    return () => {
      for (let i = 0; i < REQUESTS; i++) {
        write.id = i;
        write.setLocal(i, 8 + (i & 2));
        write.setRemote(i);
        a.qp.postSend(write);
      }
    };
  },
  list(a, b) {
    const list = a.qp.prepareSendList({
      opcode: "write",
      local: a.region,
      remote: b.region.remote,
      count: 64,
      signalled: "last",
    });
    return () => {
      for (let i = 0; i < REQUESTS; i++) {
        list.setId(i & 63, i);
        list.setLocal(i & 63, i, 8);
        list.setRemote(i & 63, i);
        if ((i & 63) === 63) a.qp.postSend(list, i & 64 ? undefined : 32);
      }
    };
  },
  receive(a, b) {
    const receive = b.qp.prepareReceive({ local: b.region });
    const send = a.qp.prepareSend({ opcode: "send", immediate: 0 });
    return () => {
      for (let i = 0; i < REQUESTS; i++) {
        receive.id = i;
        receive.setLocal(i, 64);
        b.qp.postReceive(receive);
        send.setImmediate(i);
        a.qp.postSend(send);
      }
    };
  },
  "empty-poll": (a) => () => {
    for (let i = 0; i < 10 * REQUESTS; i++) a.cq.poll();
  },
};

for (const [name, prepare] of Object.entries(loops)) {
  test(`the ${name} loop allocates nothing`, () => {
    using pair = openPair({ qp: { sendDepth: REQUESTS, receiveDepth: REQUESTS }, cq: { depth: REQUESTS } });
    using _ = strict.pause();
    const post = prepare(pair.a, pair.b);
    const bytes = bytesPerRequest(REQUESTS, () => {
      post();
      strict.settle();
      drain(pair.a);
      drain(pair.b);
    });
    assert.ok(bytes < 2, `${bytes} bytes a request`);
  });
}

test("the measure sees a loop that allocates one small object a request", () => {
  const last: object[] = [{}];
  const bytes = bytesPerRequest(REQUESTS, () => {
    for (let i = 0; i < REQUESTS; i++) last[0] = { i };
  });
  assert.ok(bytes >= 8, `${bytes} bytes a request`);
});
