import assert from "node:assert/strict";
import { test } from "node:test";
import { connectedPair, kernelObjects } from "../../support/connections.ts";
import { needsKernel, onIwarp } from "../../support/environment.ts";

// Whatever ran before it in this process, failures included, has closed what it opened.
test("the kernel holds nothing of closed connections", needsKernel, async () => {
  const pair = await connectedPair(), during = await kernelObjects();
  pair[Symbol.dispose]();
  // One domain is librdmacm's, for as long as an id is on the device. Soft-iWARP's has a spare queue.
  assert.deepEqual(during, { pd: 3, cq: onIwarp ? 3 : 2, qp: 2, mr: onIwarp ? 5 : 3, srq: 0, cm_id: 2 });
  assert.deepEqual(await kernelObjects(), { pd: 0, cq: onIwarp ? 1 : 0, qp: 0, mr: 0, srq: 0, cm_id: 0 });
});
