// The simulated card itself: stock programs against themselves, two processes, and what it refuses.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { connect, listenDatagram } from "../../mod.ts";
import { address, deviceName, fixture } from "../support/environment.ts";
import { output, run, until } from "../support/process.ts";
import { meet, onceListening, stock, succeeded } from "../support/stock_peers.ts";
import { assertBytes, openPair, pattern, postReceive, rdmaError, succeed, take } from "../support/verbs.ts";
import { fuzz } from "../support/verbs_fuzz.ts";

/** Repeats a client of the connection manager until its server, which does not say so, is listening. */
async function onceServed(line: string): Promise<string> {
  let last;
  await until(async () => {
    last = await stock(line).finished;
    return !/REJECTED|refused/.test(last.stdout + last.stderr);
  }, "the server");
  assert.equal(last.code, 0, last.stdout + last.stderr);
  return last.stdout + last.stderr;
}

// -N posts through ibv_wr_*, and -e sleeps on completion events.
for (
  const line of ["rc_pingpong", "rc_pingpong -N -e", "uc_pingpong -e", "ud_pingpong -e", "srq_pingpong -e"]
) {
  test(`ibv_${line} runs against itself, and checks its buffer`, async () => {
    const text = await meet(`ibv_${line} -g 3 -c -n 100 -s 4000`);
    assert.match(text, /^800000 bytes in /m);
    assert.doesNotMatch(text, /invalid data/);
  });
}

for (const line of ["ib_write_bw -s 65536", "ib_read_bw -s 65536", "ib_atomic_bw"]) {
  test(`${line} runs against itself`, async () => {
    assert.match(await meet(`${line} -F -n 200`), /^ (65536|8) +200 +[\d.]+ +[\d.]+/m);
  });
}

test("UCX sends active messages, with its registration cache on", async () => {
  const line =
    "env UCX_TLS=rc_verbs,ud_verbs UCX_LOG_LEVEL=info ucx_perftest -t ucp_am_lat -s 100000 -n 5 -w 1";
  const text = await meet(line);
  assert.match(text, /am\(rc_verbs\/mlx5_0:1\)[^]*Final: +5 /);
  assert.doesNotMatch(text, /could not create UCP registration cache/);
});

test("libfabric runs against itself, and checks its buffer", async () => {
  assert.match(await meet("fi_pingpong -p verbs -e msg -c -S 100000 -I 5", ["-B", "-P"]), /^97k +5 +=5 /m);
});

test("rping verifies its own server", async () => {
  const flags = `-V -S 5000 -a ${address} -p 7100`;
  await using _server = stock(`rping -s ${flags}`);
  const text = await onceServed(`rping -c -v -C 3 ${flags}`);
  assert.match(text, /rdma-ping-2: CDEF/);
  assert.doesNotMatch(text, /mismatch/);
});

test("rstream verifies its own server", async () => {
  const flags = "-T v -I 3 -C 5 -S 100003 -p 7102";
  await using server = stock(`rstream ${flags}`);
  const text = await onceServed(`rstream ${flags} -s ${address}`) + await succeeded(server);
  assert.equal(text.match(/^custom /gm)?.length, 2);
  assert.doesNotMatch(text, /fail/);
});

test("a killed peer's id disconnects, its port is free, and its queue pair no longer answers", async () => {
  const serve = () => stock(`rdma_server -s ${address} -p 7103`);
  await using server = serve();
  using connection = await onceListening(() => connect({ hostname: address, port: 7103 }));
  server.kill("SIGKILL");
  assert.equal(await connection.receive(), null);
  await using _again = serve();
  (await onceListening(() => connect({ hostname: address, port: 7103 }))).close();

  const text = await output(fixture("card-probe"), ["dead-peer"]);
  assert.equal(text, "alive: success\ndead: transport retry counter exceeded\n");
});

test("a send with no receive waits through its retries, and fails when they run out", async () => {
  using patient = openPair();
  patient.a.bytes.set(pattern(100));
  patient.a.qp.postSend(
    patient.a.qp.prepareSend({ opcode: "send", local: { region: patient.a.region, length: 100 } }),
  );
  for (let i = 0; i < 1000; i++) assert.equal(patient.a.cq.poll(), 0);
  postReceive(patient.b);
  await Promise.all([succeed(patient.a.cq), succeed(patient.b.cq)]);
  assertBytes(patient.b.bytes.subarray(0, 100), pattern(100));

  using hasty = openPair({ connect: { rnrRetryCount: 3 } });
  hasty.a.qp.postSend(hasty.a.qp.prepareSend({ opcode: "send" }));
  assert.equal((await take(hasty.a.cq))[0].error?.code, "RNR_RETRY_EXC_ERR");
});

test("executing at the post, the card has raised an armed queue's event when the post returns", async () => {
  const env = { RDMAKIT_LAB_CARD_EXECUTES: "post" };
  assert.equal(await output(fixture("card-probe"), ["event"], { env }), "1000 of 1000 at once\n");
  assert.equal(await output(fixture("card-probe"), ["peer-event"], { env }), "30 of 30 at once\n");
  // Executing late, it has not, unless its thread happened to run.
  assert.doesNotMatch(await output(fixture("card-probe"), ["event"]), /^1000 /);
});

test("executing at the post, the card charges at least 20 µs for a registration and 25 for each MiB", async () => {
  const text = await output(fixture("card-probe"), ["registration"], {
    env: { RDMAKIT_LAB_CARD_EXECUTES: "post" },
  });
  const [small, large] = text.split("\n").map(Number);
  assert.ok(small >= 20 && large >= 120, text);
});

test("two processes connect 4,000 times at once, and lose nothing while their one queue is resized", async () => {
  assert.equal(await output(fixture("card-crowd"), [address, "7104", "4000", "4"]), "16000 right\n");
});

test("calls in any order, with any arguments, leave no descriptor behind", async () => {
  const descriptors = () => readdirSync("/proc/self/fd").length;
  const tally = {};
  await fuzz({ seed: 1, steps: 600, devices: [deviceName] }, tally);
  const before = descriptors();
  for (let seed = 2; seed <= 10; seed++) await fuzz({ seed, steps: 600, devices: [deviceName] }, tally);
  assert.equal(descriptors(), before);
  for (const name of ["connectPair", "postSend", "transfer", "close"]) assert.ok(tally[name] > 0, name);
});

test("what is not simulated fails, and says so", async () => {
  assert.throws(() => listenDatagram({ hostname: address }), rdmaError("EOPNOTSUPP"));
  const { stdout, stderr } = await run(fixture("card-probe"), ["lacking"]);
  assert.equal(stdout, "Operation not supported\n".repeat(4));
  assert.deepEqual(stderr.match(/(?<=^rdmakit: The simulated card does not support ).*/gm), [
    "memory windows",
    "on-demand paging",
    "multicast",
    "XRC",
  ]);
});
