import assert from "node:assert/strict";
import { test } from "node:test";
import { answerPings } from "../../tools/rping.ts";
import { connect, listen } from "../../connection/mod.ts";
import { acceptNext, reasonOf, receiveBytes } from "../support/connections.ts";
import { disturb } from "../support/disturb.ts";
import { interfaceName, peerAddress } from "../support/environment.ts";
import { barrier, exchange, isServer } from "../support/pair.ts";
import { runCli, runScript, startScript } from "../support/process.ts";
import { assertBytes, pattern, rdmaError } from "../support/verbs.ts";

/** This host's end of a new connection between the two. */
async function meet(name, options = {}) {
  using listener = isServer ? listen({ port: 0 }) : undefined;
  const port = await exchange(name, listener?.addr.port);
  return await (isServer
    ? acceptNext(listener, options)
    : connect({ hostname: peerAddress, port, ...options }));
}

test("the echo example's client uses its server on the other host", async () => {
  const permissions = ["--allow-ffi"];
  await using server = isServer ? startScript("examples/echo.ts", ["--listen"], { permissions }) : undefined;
  await server?.waitFor("Listening");
  await barrier("echo listens");
  if (!isServer) {
    const { code, stdout, stderr } = await runScript("examples/echo.ts", [peerAddress], { permissions });
    assert.deepEqual([code, stdout], [0, "Echoed: hello\nRead back: memory\n"], stderr);
  }
  await barrier("echo done");
  assert.equal(server?.stderr ?? "", "");
});

test("rdmakit ping verifies the answers of the other host", async () => {
  using listener = isServer ? listen({ port: 7174 }) : undefined;
  await barrier("ping listens");
  if (isServer) {
    using connection = await acceptNext(listener);
    return assert.equal(await answerPings(connection), 5);
  }
  const words = ["ping", peerAddress, "-c", "5", "-i", "0", "-s", "20000", "--device", "rxe0", "--json"];
  const { code, stdout, stderr } = await runCli(words);
  assert.equal(code, 0, stderr);
  const { host, size, sent, verified, time } = JSON.parse(stdout);
  assert.deepEqual([host, size, sent, verified], [peerAddress, 20000, 5, 5]);
  assert.ok(time.min > 0 && time.min <= time.avg && time.avg <= time.max);
});

test("messages arrive once and in order while packets are lost", async () => {
  using connection = await meet("loss", { ackTimeout: 14 });
  const qdisc = (verb) => `tc qdisc ${verb} dev ${interfaceName} root`;
  await using _loss = await disturb(`${qdisc("add")} netem loss 2%`, qdisc("delete"));
  await barrier("lossy");
  const sends = Promise.all(Array.from({ length: 60 }, (_, i) => connection.send(pattern(5000, i))));
  for (let i = 0; i < 60; i++) assertBytes(await receiveBytes(connection), pattern(5000, i));
  await sends;
  await barrier("loss done");
});

test("a dead host shows through a request, through keepAlive and to a connect", async () => {
  using busy = await meet("busy", { ackTimeout: 14 });
  using watched = await meet("watched", { ackTimeout: 14, keepAlive: isServer && 100 });
  await barrier("connected");
  const qdisc = (verb) => `tc qdisc ${verb} dev ${interfaceName} root`;
  await using _silence = isServer
    ? undefined
    : await disturb(`${qdisc("add")} netem loss 100%`, qdisc("delete"));
  await barrier("silent");
  if (isServer) {
    const connecting = reasonOf(connect({ hostname: peerAddress, port: 7471, timeout: 500 }));
    await assert.rejects(
      busy.send(pattern(8)),
      rdmaError("RETRY_EXC_ERR", /send of 8 bytes.*does not answer/),
    );
    await assert.rejects(watched.receive(), rdmaError("RETRY_EXC_ERR", /keep-alive/));
    assert.equal((await connecting).code, "ETIMEDOUT");
  }
  await barrier("found");
});
