import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { openPair, openSide, perform, succeed, typeError } from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

const CLOSED = typeError(/is closed/);

testWith(["rc"], "a parent closes its children and nothing else, and closing twice is fine", () => {
  const closes = {
    device: "device pd cq qp region",
    pd: "pd qp region",
    cq: "cq qp",
    qp: "qp",
    region: "region",
  };
  for (const [name, expected] of Object.entries(closes)) {
    using side = openSide();
    const names = Object.keys(closes) as (keyof typeof closes)[];
    side[name as keyof typeof closes].close();
    side[name as keyof typeof closes][Symbol.dispose]();
    assert.equal(names.filter((other) => !side[other].isOpen).join(" "), expected);
  }
});

testWith(["rc"], "every use after close throws a TypeError", async () => {
  using pair = openPair();
  const { a: { device, pd, cq, qp, region }, b } = pair;
  const write = qp.prepareSend({ opcode: "write", local: region, remote: b.region.remote });
  const list = qp.prepareReceiveList({ local: region, count: 2 });
  qp.postReceive(list);
  qp.postSend(write);
  await succeed(cq);
  device.close();
  // deno-fmt-ignore
  const uses = [
    () => device.port(), () => device.gids(), () => device.events(), () => device.createProtectionDomain(),
    () => device.createCompletionQueue(), () => device.handle, () => pd.allocate(1), () => pd.register(new Uint8Array(1)),
    () => pd.createQueuePair({ cq }), () => cq.poll(), () => cq.id(0), () => cq.arm(), () => cq.resize(8), () => cq.depth,
    () => cq.fd, () => qp.state, () => qp.endpoint, () => qp.query(), () => qp.modify({ state: "error" }),
    () => qp.connect(b.qp.endpoint), () => qp.prepareReceive(), () => qp.postSend(write), () => qp.postReceive(list),
    () => write.setLocal(0, 16384), () => write.setRemote(0), () => write.id = 1, () => write.handle,
    () => list.setId(0, 1), () => region.bytes, () => region.view(0, 1), () => region.remote,
  ];
  for (const use of uses) assert.throws(use, CLOSED, String(use));
});

testWith(["rc"], "closing a region stops its own requests and no others", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const { remote } = b.region;
  const doomed = a.pd.allocate(8);
  const [stale, kept] = [doomed, a.region].map((local) =>
    a.qp.prepareSend({ opcode: "write", local, remote })
  );
  a.qp.postSend(stale);
  a.qp.postSend(kept);
  await succeed(a.cq, 2);
  doomed.close();
  assert.throws(() => a.qp.postSend(stale), typeError(/region is closed/));
  a.bytes[0] = 3;
  a.qp.postSend(kept);
  await succeed(a.cq);
  assert.equal(b.bytes[0], 3);
});

testWith(["rc"], "objects of another device are refused", () => {
  using pair = openPair();
  const { a, b } = pair;
  assert.throws(() => a.pd.createQueuePair({ cq: b.cq }), typeError(/cq belongs to another device/));
  assert.throws(() => a.pd.createQueuePair({ cq: a.cq, receiveCq: b.cq }), typeError(/receiveCq belongs/));
  assert.throws(() => a.pd.createQueuePair({ cq: a.pd as never }), typeError(/must be a CompletionQueue/));
});

testWith(["rc"], "opening, using and closing leaves no descriptor behind", async () => {
  async function cycle(): Promise<number> {
    {
      using pair = openPair();
      await perform(pair.a, { opcode: "write", remote: pair.b.region.remote });
    }
    return readdirSync("/proc/self/fd").length;
  }
  // The thread's epoll set, and Bun's helper thread, come with the first sleep.
  using side = openSide();
  await assert.rejects(side.cq.wait({ signal: AbortSignal.timeout(200) }));
  const before = await cycle();
  for (let i = 0; i < 3; i++) assert.ok(await cycle() <= before);
});
