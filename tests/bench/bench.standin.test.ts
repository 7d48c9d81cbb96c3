import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { ANY_CARD, openSession, planJobs, type RunOptions } from "../../bench/mod.ts";
import { RemoteServer } from "../../bench/remote.ts";
import { BenchSession } from "../../bench/session.ts";
import { Station } from "../../bench/station.ts";
import { RemoteRegion } from "../../mod.ts";
import { bytesMoved, measure, startServer } from "../support/bench.ts";
import { runOurs } from "../support/perftest.ts";
import { runCli, startCli, until } from "../support/process.ts";
import { freePort } from "../support/stock_peers.ts";
import { strict } from "../support/strict.ts";

const VERBS = ["send", "write", "read", "atomic"];
const LATENCY = VERBS.map((verb) => `${verb}-lat`), BANDWIDTH = VERBS.map((verb) => `${verb}-bw`);
const SLOW = { timeout: 120_000 };

async function verifies(session: BenchSession, options: RunOptions) {
  const results = await measure(session, options);
  assert.ok(results.length > 0);
  for (const result of results) assert.equal(result.verifiedBytes, bytesMoved(result), result.test);
  return results;
}

function folder() {
  const path = mkdtempSync(join(tmpdir(), "rdmakit-bench-"));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}

test(
  "every verbs test moves the right bytes on RoCE and InfiniBand, and leaves nothing open",
  SLOW,
  async () => {
    const before = strict.live();
    for (const device of ["mlx5_0", "mlx5_1", "irdma0"]) {
      await using session = await openSession({ device });
      const results = await verifies(session, { tests: [...LATENCY, ...BANDWIDTH], sizes: [1, 100, 5000] });
      assert.equal(results.length, 20);
      for (const { test, unit, latency: l, baseline, ratio } of results) {
        assert.deepEqual([unit, baseline, ratio], [test.endsWith("-lat") ? "us" : "MiB/s", null, null]);
        if (unit === "us") {
          assert.ok(
            0 < l!.min && l!.min <= l!.median && l!.median <= l!.p99 && l!.p999 <= l!.max,
          );
        }
      }
      assert.equal(results[0].settings!.inline, device === "irdma0" ? 48 : 236);
    }
    assert.deepEqual(strict.live(), before);
  },
);

test("transports, lists, queue pairs, Workers and events move the right bytes", SLOW, async () => {
  await using session = await openSession();
  await verifies(session, { transport: "uc" });
  await verifies(session, { transport: "ud", queuePairs: 2 });
  await verifies(session, { tests: BANDWIDTH, sizes: [100], list: 6, signalEvery: 3, depth: 13, count: 102 });
  await verifies(session, { tests: BANDWIDTH, sizes: [100], queuePairs: 3, workers: 2, depth: 4, count: 31 });
  await verifies(session, { events: true, runs: 2 });
  // These go round the rings of slots and of receives.
  await verifies(session, { tests: ["send-bw"], sizes: [4096], count: 1500 });
  await verifies(session, { tests: ["send-lat", "write-lat"], sizes: [2 ** 19], count: 12 });
  const [{ count, verifiedBytes }] = await measure(session, {
    tests: ["read-bw"],
    count: undefined,
    duration: 20,
  });
  assert.equal(verifiedBytes, count! * 65536);
});

test("the default tests keep within what EFA can do", SLOW, async () => {
  await using session = await openSession({ device: "efa_0" });
  await verifies(session, {});
});

test("the card sees the requests, signals and inline data that were asked for", SLOW, async () => {
  await using session = await openSession();
  const before = strict.requests();
  await measure(session, {
    tests: ["write-bw"],
    sizes: [64],
    inline: 64,
    signalEvery: 10,
    count: 95,
    verify: false,
  });
  const after = strict.requests(),
    sends = after.sends - before.sends,
    signalled = after.signalled - before.signalled;
  // The warm-up is 5 more, of which the last is signalled. A slow machine cuts the run into more batches.
  assert.deepEqual([sends, after.inlined - before.inlined], [100, 100]);
  assert.ok(signalled >= 11 && signalled <= 20, `${signalled}`);
});

test("data that lands in the wrong place fails the verification", SLOW, async () => {
  class Misleading extends Station {
    override async open(...args: Parameters<Station["open"]>) {
      const [offer] = await super.open(...args),
        { address, rkey, length } = RemoteRegion.fromJSON(offer.region);
      return [{ ...offer, region: new RemoteRegion({ address: address + 8n, rkey, length }).toJSON() }];
    }
  }
  await using session = new BenchSession(new Station("client", {}), new Misleading("server", {}));
  for (const name of ["write-bw", "read-bw", "read-lat"]) {
    await assert.rejects(
      measure(session, { tests: [name], sizes: [64] }),
      new RegExp(`${name} failed: Wrong data`),
    );
  }
});

test("a failure of the card names the test, and the session goes on", SLOW, async () => {
  await using session = await openSession();
  {
    using _ = strict.fail("ibv_post_send", "EIO", 3);
    await assert.rejects(measure(session, { tests: ["send-lat"] }), /send-lat failed: Cannot post a send/);
  }
  await verifies(session, { tests: ["send-lat"] });
});

test("a server takes one client after another, and turns a second one away meanwhile", SLOW, async () => {
  await using server = await startServer({});
  for (const tests of [["send-lat", "write-bw"], ["read-bw"]]) {
    {
      await using session = await openSession({ server: server.address });
      await assert.rejects(openSession({ server: server.address }), /busy with another client/);
      assert.equal(session.report().peer?.device, "mlx5_0");
      await verifies(session, { tests, workers: 2 });
    }
    await until(() => server.log.some((line) => /closed the/.test(line)), "the client to have left");
    server.log.length = 0;
  }
});

test(
  "a server refuses settings beyond its limits, requests out of turn and noise, and goes on",
  SLOW,
  async () => {
    await using server = await startServer({});
    for (const noise of ["GET / HTTP/1.1\r\n\r\n", "x".repeat(600_000)]) {
      const socket = connect(server.address.port, "127.0.0.1").on("error", () => {}).resume();
      socket.write(noise);
      await new Promise((resolve) => socket.on("close", resolve));
    }

    await using remote = await RemoteServer.reach(new Station("client", {}), server.address);
    const [job] = planJobs({ tests: ["write-bw"] }, ANY_CARD), before = strict.live();
    await assert.rejects(remote.open({ ...job, size: 2 ** 40 }), /says: size must/);
    await assert.rejects(remote.open({ ...job, size: 2 ** 28, workers: 8 }), /limit is 1024 MiB/);
    await assert.rejects(remote.start(1), /No test is open/);
    assert.deepEqual(strict.live(), before);
    await remote.open(job);
    await assert.rejects(remote.open(job), /needs a test that is closed/);
    await assert.rejects(remote.start(2 ** 40), /count must/);
    await assert.rejects(remote.connect([]), /an offer for each/);
    await assert.rejects(remote.connect([{}]), /inline must|remote region must/);
    await remote.close();
    assert.deepEqual(strict.live(), before);
  },
);

test(
  "a row says when --inline was cut",
  SLOW,
  async () => {
    await using session = await openSession({ device: "irdma0" });
    const results = await measure(session, { tests: ["send-lat"], sizes: [48, 49, 201], inline: 200 });
    assert.deepEqual(results.map(({ note }) => note), [
      undefined,
      "the card sends only 48 bytes inline",
      undefined,
    ]);
  },
);

test("a server that is missing or goes away ends the run with a message", SLOW, async () => {
  const before = strict.live();
  {
    await using server = await startServer({});
    await using session = await openSession({ server: server.address });
    const onProgress = (_: unknown, stage: string) =>
      stage.startsWith("run") && server[Symbol.asyncDispose]();
    await assert.rejects(
      measure(session, { tests: ["write-lat"], count: 1e8, onProgress }),
      /write-lat failed: The server at 127.0.0.1 closed the connection/,
    );
    await server.served;
    await assert.rejects(
      openSession({ server: server.address }),
      /ECONNREFUSED. Start "rdmakit bench --listen"/,
    );
  }
  assert.deepEqual(strict.live(), before);
});

test("Ctrl-C keeps the results so far, as JSON and as a plot", SLOW, async () => {
  using out = folder();
  const file = join(out.path, "plot.svg");
  const args =
    "bench --test read-lat,send-lat,write-lat,read-bw,write-bw --duration 1s --warm-up 0 --json --plot".split(
      " ",
    );
  await using child = startCli([...args, file], { env: { STRICT_DEVICES: "mlx4_0" } });
  await child.waitFor("Measuring send-lat");
  child.kill("SIGINT");
  const { code, stdout } = await child.finished,
    { version, device, emulated, results, error } = JSON.parse(stdout);
  assert.deepEqual([code, version, device, emulated, error], [130, 1, "mlx4_0", false, "Stopped by SIGINT"]);
  assert.deepEqual([results[0].test, results[0].size, results.length < 5], ["read-lat", 2, true]);
  assert.match(readFileSync(file, "utf8"), /^<svg.*>read-lat</s);
});

test(
  "--compare says how to install a missing tool, and keeps our figure when the tool fails",
  SLOW,
  async () => {
    using tools = folder();
    const args = "bench --compare --test read-lat --count 5 --warm-up 0".split(" "),
      env = { PATH: tools.path };
    const client = new Station("client", {});
    client.machine.tools = [];
    await using session = new BenchSession(client, new Station("server", {}));
    await assert.rejects(
      measure(session, { tests: ["read-lat"], compare: true, verify: false }),
      /has no ib_read_lat. Install it with "apt install perftest"/,
    );
    writeFileSync(join(tools.path, "ib_read_lat"), "#!/bin/sh\necho out of order >&2; exit 1\n", {
      mode: 0o755,
    });
    const failing = await runCli(args, { env });
    assert.equal(failing.code, 1);
    assert.match(failing.stdout, /^read-lat +2 B .* us$/m);
    assert.match(failing.stderr, /Cannot compare read-lat: "ib_read_lat .*" gave no figure: out of order/);
  },
);

test("perftest's handshake does without GIDs on InfiniBand, and leaves nothing open", SLOW, async () => {
  const before = strict.live(), options = { tests: ["write-bw"], device: "mlx5_1", port: await freePort() };
  const client = { ...options, hostname: "127.0.0.1" };
  const [[served], [measured]] = await Promise.all([runOurs(options), runOurs(client)]);
  assert.ok(Math.abs(served.value / measured.value - 1) < 1e-9);
  await Promise.all([
    assert.rejects(runOurs(options), /gave a GID, and this end uses none/),
    assert.rejects(runOurs({ ...client, gidIndex: 0 }), /gave no GID, and this end uses one.* -x 0 /),
  ]);
  assert.deepEqual(strict.live(), before);
});
