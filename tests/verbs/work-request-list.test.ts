import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { ibv_send_wr } from "../../ffi/mod.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { WorkRequestList } from "../../verbs/work-request/list.ts";

test("a remote offset carries into the upper word exactly when the sum does", () => {
  const near = (...centres) =>
    fc.tuple(fc.constantFrom(...centres), fc.integer({ min: -2, max: 2 })).map(([a, b]) => a + b);
  const tops = fc.constantFrom(0n, 2n ** 63n - 2n ** 32n, 2n ** 63n);
  const lows = near(2, 2 ** 31, 2 ** 32 - 64, 2 ** 32 - 3);
  const offsets = near(2, 64, 2 ** 31, 2 ** 32, 2 ** 40 + 2 ** 31);
  fc.assert(
    fc.property(tops, lows, offsets, (top, low, remoteOffset) => {
      const remote = new RemoteRegion({ address: top + BigInt(low), rkey: 1, length: 2 ** 41 });
      const list = new WorkRequestList({}, 1, 1);
      list.storeRemote(0, remote, remoteOffset);
      const written = new ibv_send_wr(list.words.buffer, 0).wr.rdma.remote_addr;
      assert.equal(BigInt(written), remote.address + BigInt(remoteOffset));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
