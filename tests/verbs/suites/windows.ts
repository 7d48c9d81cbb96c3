import assert from "node:assert/strict";
import type { RemoteRegion } from "../../../verbs/mod.ts";
import {
  assertBytes,
  openPair,
  pattern,
  perform,
  postReceive,
  rangeError,
  rdmaError,
  type Side,
  succeed,
  take,
  typeError,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

const REFUSED = rdmaError("REM_ACCESS_ERR");

function write(side: Side, remote: RemoteRegion, seed = 0) {
  side.bytes.set(pattern(100, seed));
  return perform(side, { opcode: "write", local: { region: side.region, length: 100 }, remote });
}

/** Opens bytes 1000 to 1099 of a region that has no remote access of its own. */
async function grant(side: Side, type: 1 | 2) {
  const region = side.pd.allocate(4096, { windows: true });
  const window = side.pd.createMemoryWindow({ type });
  const remote = side.qp.bindWindow(window, { region, offset: 1000, length: 100, remoteWrite: true, id: 8 });
  const [{ id, opcode }] = await succeed(side.cq);
  assert.deepEqual([id, opcode], [8, "bindWindow"]);
  return { region, window, remote };
}

for (const type of [1, 2] as const) {
  testWith(
    ["rc", `windowsType${type}`],
    `a window of type ${type} opens a part of a region, until it closes`,
    async () => {
      using pair = openPair();
      const { region, window, remote } = await grant(pair.b, type);
      await write(pair.a, remote);
      window.close();
      await assert.rejects(write(pair.a, remote, 1), REFUSED);
      assertBytes(region.view(999, 102), Uint8Array.of(0, ...pattern(100), 0));
    },
  );

  testWith(
    ["rc", `windowsType${type}`],
    `a bound window of type ${type} closes with its region`,
    async () => {
      using pair = openPair();
      const { region, window, remote } = await grant(pair.b, type);
      region.close();
      assert.equal(window.isOpen, false);
      await assert.rejects(write(pair.a, remote), REFUSED);
    },
  );
}

testWith(["rc", "windowsType1"], "binding a window of type 1 again withdraws its old key", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const { region, window, remote } = await grant(b, 1);
  const moved = b.qp.bindWindow(window, { region, offset: 2000, remoteWrite: true });
  await succeed(b.cq);
  assert.equal(moved.length, 2096);
  await write(a, moved);
  assertBytes(region.view(2000, 100), pattern(100));
  await assert.rejects(write(a, remote), REFUSED);
});

testWith(
  ["rc", "windowsType2"],
  "a window that was invalidated locally can be bound again under a new key",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const { region, window, remote } = await grant(b, 2);
    assert.equal((await perform(b, { opcode: "invalidate", invalidate: remote.rkey })).opcode, "invalidate");
    const again = b.qp.bindWindow(window, { region, remoteWrite: true });
    await succeed(b.cq);
    await write(a, again);
    assertBytes(region.view(0, 100), pattern(100));
    await assert.rejects(write(a, remote), REFUSED);
  },
);

testWith(["rc", "windowsType2"], "a send can invalidate the peer's window", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const { remote } = await grant(b, 2);
  await write(a, remote);
  postReceive(b);
  await perform(a, { opcode: "send", invalidate: remote.rkey });
  const [{ invalidatedKey, immediate }] = await succeed(b.cq);
  assert.deepEqual([invalidatedKey, immediate], [remote.rkey, undefined]);
  await assert.rejects(write(a, remote), REFUSED);
});

testWith(
  ["rc", "windowsType2"],
  "a bind that the card would fail the queue pair for is refused first",
  () => {
    using pair = openPair();
    const { pd, qp, region: plain } = pair.a;
    const window = pd.createMemoryWindow();
    const region = pd.allocate(64, { windows: true, localWrite: false });
    assert.throws(() => qp.bindWindow(window, { region: plain }), typeError(/windows: true/));
    assert.throws(() => qp.bindWindow(window, { region, remoteWrite: true }), typeError(/localWrite/));
    assert.throws(() => qp.bindWindow(window, { region, offset: 60, length: 5 }), rangeError(/do not fit/));
    assert.throws(() => qp.bindWindow(window, { region, length: 0 }), rangeError(/invalidate it/));
    assert.throws(() => pair.b.qp.bindWindow(window, { region }), typeError(/another protection domain/));
    assert.equal(qp.state, "rts");
  },
);

testWith(
  ["rc", "windowsType2"],
  "a window whose second bind failed keeps neither its queue pair nor its region open",
  async () => {
    for (const name of ["qp", "region"] as const) {
      using pair = openPair();
      const { pd, cq, qp } = pair.b;
      const { region, window } = await grant(pair.b, 2);
      const other = pd.createQueuePair({ cq });
      other.connect(other.endpoint);
      other.bindWindow(window, { region: pd.allocate(64, { windows: true }) });
      // Soft-RoCE on Linux 6.12 flushes the request.
      assert.match((await take(cq))[0].error!.code, /^(MW_BIND_ERR|WR_FLUSH_ERR)$/);
      assert.doesNotThrow(() => ({ qp, region })[name].close());
    }
  },
);
