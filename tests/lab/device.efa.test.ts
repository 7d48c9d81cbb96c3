// The simulated EFA itself: stock programs between two processes, and what the commands say of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, listen, openDevice } from "../../mod.ts";
import { cardWith } from "../support/cards.ts";
import { runCli } from "../support/process.ts";
import { meet } from "../support/stock_peers.ts";
import { rdmaError } from "../support/verbs.ts";

test("ibv_ud_pingpong runs against itself, sleeps on events, and checks its buffer", async () => {
  const text = await meet("ibv_ud_pingpong -e -g 0 -c -n 100 -s 4000");
  assert.match(text, /^800000 bytes in /m);
  assert.doesNotMatch(text, /invalid data/);
});

for (const line of ["ib_read_bw -s 65536", "ib_send_bw -s 8192"]) {
  test(`${line} -c SRD runs against itself`, async () => {
    assert.match(await meet(`${line} -c SRD -x 0 -F -n 200`), /^ (65536|8192) +200 +[\d.]+ +[\d.]+/m);
  });
}

test("the command starts a lab with the usual variables", async () => {
  const script = "echo $RDMAKIT_LAB_PROVIDER $RDMAKIT_LAB_SECOND_DEVICE $RDMAKIT_LAB_PEER; ibv_devices";
  const { stdout } = await runCli([
    "lab",
    "-q",
    "--provider",
    "efa",
    "--cards",
    "2",
    "--",
    "sh",
    "-c",
    script,
  ]);
  assert.match(stdout, /^efa efa_1 127\.0\.0\.1\n/);
  assert.deepEqual(stdout.match(/ efa_\d /g).sort(), [" efa_0 ", " efa_1 ", " efa_1 "]);
});

test("the doctor proves what SRD can do, and says what else works", async () => {
  using device = openDevice();
  const { code, stdout } = await runCli(["doctor"]);
  assert.equal(code, 0, stdout);
  assert.match(
    stdout,
    device.capabilities.writes ? /sent, wrote and read 8 KiB/ : /rdma-core 46[^]*sent and read 8 KiB/,
  );
  assert.match(stdout, /\nOnly transfers, cp and datagrams work on efa_.*transport: "auto"/);
  assert.doesNotMatch(stdout, /modprobe/);

  using old = await cardWith({ provider: "efa", traits: ["sends-only"] });
  assert.match(
    (await runCli(["doctor"], { env: old.env })).stdout,
    /neither read nor write[^]*\nOnly datagrams work on efa_0/,
  );
});

test("connect and listen say what works instead", async () => {
  const refusal = rdmaError("ENODEV", /EFA.*rdmakit\/transfer.*transport: "auto"/);
  assert.throws(() => listen({ port: 0 }), refusal);
  await assert.rejects(connect({ hostname: "127.0.0.1", port: 7471 }), refusal);
});
