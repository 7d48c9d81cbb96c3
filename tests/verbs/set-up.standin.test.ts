// Choosing a device and a GID, and what setting up costs, refuses and leaves behind.

import assert from "node:assert/strict";
import { test } from "node:test";
import { enableForkSupport, openDevice } from "../../verbs/mod.ts";
import { strict } from "../support/strict.ts";
import { openPair, openSide, rdmaError } from "../support/verbs.ts";

test("the GID is chosen from a table with gaps and RoCE v1 entries", () => {
  using device = openDevice("mlx5_0");
  assert.deepEqual(device.gids().map(({ index }) => index), [0, 1, 4, 5, 8, 9]);
  assert.deepEqual([device.gid().index, device.gid({ family: "ipv6" }).index], [5, 9]);
  assert.throws(
    () => device.gid({ gidIndex: 2 }),
    rdmaError("EADDRNOTAVAIL", /slot 2 is empty.* 0, 1, 4, 5, 8, 9/),
  );
});

test("a RoCE v1 GID that cannot reach the peer times out with both GIDs named", () => {
  const words =
    /from GID ::ffff:192\.0\.2\.1 \(index 4, roce-v1\) to GID ::ffff:192\.0\.2\.4: .*RoCE version/;
  const options = { device: "mlx5_0", qp: { gidIndex: 4 }, b: { device: "irdma0", qp: {} } };
  assert.throws(() => openPair(options), rdmaError("ETIMEDOUT", words));
});

test("the default device is the first that opens and has an active port", () => {
  using _ = strict.listDevices(["mlx5_0", "irdma0", "bnxt_re0"]);
  try {
    strict.portEvent("irdma0", "PORT_ERR");
    strict.fail("ibv_open_device", "EACCES");
    using device = openDevice();
    assert.equal(device.name, "bnxt_re0");
    for (const name of ["mlx5_0", "bnxt_re0"] as const) strict.portEvent(name, "PORT_ERR");
    assert.throws(() => openDevice(), rdmaError("ENETDOWN", /no port of mlx5_0, irdma0, bnxt_re0 is active/));
  } finally {
    strict.reset();
  }
});

test("each step of setting a queue pair up queries its port once", () => {
  for (const device of ["mlx5_0", "mlx5_1"]) {
    using side = openSide({ device });
    const { pd, cq, qp, qp: { endpoint, port } } = side;
    const steps = [
      () => pd.createQueuePair({ cq, port, gidIndex: 0 }),
      () => qp.endpoint,
      () => qp.connect(endpoint),
      () => pd.createAddressHandle({ ...endpoint, port }),
    ];
    for (const step of steps) {
      const before = strict.calls("ibv_query_port");
      step();
      assert.equal(strict.calls("ibv_query_port") - before, 1, String(step));
    }
  }
});

test("a misspelt option is refused, with the nearest real one", () => {
  using side = openSide();
  const { device, pd, cq, qp, region } = side;
  const raw = pd.createQueuePair({ type: "raw", cq });
  const calls = {
    hugePages: () => pd.allocate(1, { hugepages: true }),
    remoteWrite: () => pd.register(side.bytes, { remotewrite: true }),
    receiveDepth: () => pd.createQueuePair({ cq, recvDepth: 1 }),
    segments: () => pd.createSharedReceiveQueue({ segment: 1 }),
    maxBacklog: () => pd.createReceivePool({ maxbacklog: 1 }),
    timestamps: () => device.createCompletionQueue({ timestamp: "device" }),
    gidIndex: () => device.gid({ gidindex: 1 }),
    retryCount: () => qp.connect(qp.endpoint, { retrycount: 1 }),
    hopLimit: () => pd.createAddressHandle({ ...qp.endpoint, hoplimit: 1 }),
    signalled: () => qp.prepareSend({ opcode: "send", signaled: false }),
    offset: () => qp.prepareReceive({ local: { region, ofset: 8 } }),
    destination: () => raw.createFlow({ udp: { destinaton: 9000 } }),
  };
  for (const [name, call] of Object.entries(calls)) {
    assert.throws(call, { name: "TypeError", message: new RegExp(`Did you mean "${name}"`) });
  }
});

test("fork support is turned on only where the kernel needs it", () => {
  const calls = strict.calls("ibv_fork_init");
  openDevice().close();
  assert.deepEqual([enableForkSupport(), strict.calls("ibv_fork_init")], ["unneeded", calls]);
  using _ = strict.setForkStatus("disabled");
  openDevice().close();
  assert.deepEqual([strict.calls("ibv_fork_init"), enableForkSupport()], [calls + 1, "enabled"]);
});

test("whichever set-up call fails, the error has its code and nothing is left behind", () => {
  const before = strict.live();
  // deno-fmt-ignore
  const verbs = ["ibv_get_device_list", "ibv_open_device", "ibv_query_device_ex", "ibv_query_port", "ibv_alloc_pd",
    "ibv_create_comp_channel", "ibv_create_cq", "ibv_create_qp", "ibv_modify_qp", "ibv_reg_mr"] as const;
  for (const verb of verbs) {
    using _ = strict.fail(verb, "EBADF");
    assert.throws(() => openSide({ device: "mlx5_0" }), rdmaError("EBADF"), verb);
    assert.deepEqual(strict.live(), before, verb);
  }
});
