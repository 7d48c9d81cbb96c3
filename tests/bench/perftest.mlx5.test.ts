// What `rdmakit bench --perftest` prints, and what it says of a peer that does not fit.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { openSession } from "../../bench/mod.ts";
import { reach } from "../../bench/perftest/channel.ts";
import { encodeVersion } from "../../bench/perftest/codec.ts";
import { Exchange } from "../../bench/perftest/exchange.ts";
import { startServer } from "../support/bench.ts";
import { scratchFolder } from "../support/package.ts";
import { agree, meet, runOurs, SWEEP } from "../support/perftest.ts";
import { startCli, until } from "../support/process.ts";
import { freePort, isListening, stock, succeeded } from "../support/stock_peers.ts";

const SLOW = { timeout: 60_000 };
const hostname = "127.0.0.1";

test("the command prints what to run, and then perftest's figure as JSON and as a plot", SLOW, async () => {
  const plot = join(scratchFolder(), "plot.svg");
  const line = `bench --perftest --listen --bind ${hostname} -p 0 -t read-bw -n 9 -s 4k --json --plot`;
  await using ours = startCli([...line.split(" "), plot]);
  await ours.waitFor(/run:\n.*\n/);
  const [command] = /ib_read_bw -F -n 9 -s 4096 -p \d+ 127.0.0.1/.exec(ours.stderr)!;
  // The unit that perftest prints in makes no difference to ours.
  const output = await succeeded(stock(`${command} --report_gbits`)), { code, stdout } = await ours.finished;
  const { peer, results } = JSON.parse(stdout);
  assert.deepEqual([code, peer.runtime, peer.host], [0, "perftest", hostname]);
  if (/Correlation coefficient/.test(output)) return assert.match(ours.stderr, /no figure/);
  const perSecond = Number(/^ 4096 +9 .*\s([\d.]+)$/m.exec(output)![1]) * 1e6;
  assert.ok(Math.abs(results[0].value * 256 - perSecond) < 1, `${results[0].value}\n${output}`);
  assert.match(readFileSync(plot, "utf8"), /to perftest \d.*read-bw/s);
});

test("with --report-gbits, perftest's server prints the Gbit/s that our client moved", SLOW, async () => {
  const [[size, , , gbits, millions]] = await agree("client", "write-bw", { reportGbits: true });
  assert.ok(Math.abs(gbits - millions * size * 8 / 1000) < 0.01, `${gbits} at ${millions} million a second`);
});

test("a sweep of sends keeps its receives from one size to the next", SLOW, async () => {
  const options = {
    tests: ["send-bw"],
    transport: "ud",
    sizes: SWEEP,
    queuePairs: 2,
    port: await freePort(),
  };
  const [received] = await Promise.all([runOurs(options), runOurs({ ...options, hostname })]);
  assert.deepEqual(received.map(({ size }) => size), SWEEP.slice(0, 12));
  assert.ok(received.every(({ lost }) => lost === 0));
});

test("perftest with other options gets the likely cause and the right command", SLOW, async () => {
  const cases = [
    ["client", "read-bw", ["-s 65536", "-s 100"], /REM_ACCESS_ERR.*smaller size/],
    ["client", "read-bw", ["-F", "-F -q 2"], /more queue pairs/],
    ["server", "send-bw", ["-s 65536", "-s 100"], /100 bytes came in place of 65536/],
    ["server", "atomic-bw", ["-n 20", "-n 30"], /ran 30 operations of 8 bytes, and not 20 of 8/],
    ["server", "write-bw", ["ib_write", "ib_read"], /closed the connection during the test.*another test/],
    ["client", "read-lat", ["-F", "-F -x 5"], /another family/],
  ] as const;
  await Promise.all(cases.map(async ([role, name, [from, to], cause]) => {
    await using run = await meet(role, { tests: [name] }, (command) => command.replace(from, to));
    await assert.rejects(run.ended, cause);
    await assert.rejects(run.ended, new RegExp(`must run "ib_${name.replace("-", "_")} -F -n 20`));
    assert.deepEqual(run.results, []);
  }));
});

test("a server waits for as long as its memory changes, and no longer", SLOW, async () => {
  const timeout = 2000, port = await freePort(), { signal } = new AbortController();
  const edit = (command: string) => command.replace("-n 20", "-D 3 -f 0");
  await using busy = await meet("server", { tests: ["atomic-bw"], timeout }, edit);
  const stalled = assert.rejects(runOurs({ tests: ["write-bw"], timeout, port }), /no sign of life for 2 s/);
  // A client that stops once its traffic may begin.
  using channel = await reach({ hostname, port, cm: false, signal }, 10_000);
  const exchange = new Exchange(channel, { role: "client", patience: 10_000, signal });
  await exchange.greet({ mtu: 1024, cm: false });
  const key = { lid: 0, readDepth: 1, qpNumber: 9, psn: 0, rkey: 0, address: 0n, gid: "::ffff:192.0.2.1" };
  for (let i = 0; i < 3; i++) await exchange.key(key);
  await Promise.all([stalled, assert.rejects(busy.ended, /ran \d+ operations/)]);
});

test("a server that is old, silent, absent or another program is named as that", SLOW, async () => {
  const options = { tests: ["write-bw"], hostname, timeout: 500 };
  await Promise.all([
    [encodeVersion("5.60"), /is perftest 5\.60, and the oldest/],
    ["\x1b[2JSSH-2.0-OpenSSH_9.2\r\n", /did not begin with a version of perftest/],
    ["", /silent for 0\.5 s before it gave its version/],
    [encodeVersion("7.00"), /silent for 0\.5 s after it gave its version, 7\.00/],
    [encodeVersion("6.28"), /release 26\.01\.5 of perftest/],
  ].map(async ([answer, cause]) => {
    const server = createServer((socket) => socket.on("error", () => {}).resume().write(answer));
    await once(server.listen(0, hostname), "listening");
    await assert.rejects(runOurs({ ...options, port: server.address().port }), cause).finally(() =>
      server.close()
    );
  }));
  await assert.rejects(
    runOurs({ ...options, port: await freePort() }),
    /ECONNREFUSED.*must run "ib_write_bw/,
  );
});

test("without --perftest, a peer that answers like perftest gets a pointer to it", SLOW, async () => {
  const port = await freePort();
  await using _theirServer = stock(`ib_read_bw -p ${port}`);
  await until(() => isListening(port), "perftest's server");
  await assert.rejects(openSession({ server: { hostname, port } }), /give --perftest/);

  await using ours = await startServer({});
  await using _theirClient = stock(`ib_read_bw -p ${ours.address.port} ${hostname}`);
  await until(() => ours.log.length > 0, "the server's complaint");
  assert.match(ours.log[0], /answers like perftest \d.*give --perftest/);
});
