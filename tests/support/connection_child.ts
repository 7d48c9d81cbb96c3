// The other process of the connection tests.

import assert from "node:assert/strict";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { Pollable } from "../../ffi/event-loop/reactor.ts";
import { connect, listen, listenDatagram } from "../../connection/mod.ts";
import { connectedPair, dial, reasonOf, receiveBytes, wrappedPair } from "./connections.ts";

const [role, argument] = process.argv.slice(2);

if (role === "idle") {
  // Nothing is closed, and only the pending receive holds the process until the timer.
  const open = argument === "wrapped" ? wrappedPair : connectedPair;
  const { a, b } = await open({ keepAlive: 20 });
  if (argument !== "wrapped") listen({ port: 0 }), listenDatagram();
  setTimeout(() => a.send(Uint8Array.of(7)), 200).unref();
  console.log(`received ${await receiveBytes(b)}`);
}

if (role === "removal") {
  using listener = listen({ hostname: argument, port: 0 }), socket = listenDatagram({ hostname: argument });
  const [a, b] = await dial(listener, { hostname: argument }, { receives: { count: 0 } });
  const waits = [a.send(Uint8Array.of(1)), b.receive(), listener.next(), socket.receive()].map(reasonOf);
  console.log(a.pd.device.name);
  for (const { code, message } of await Promise.all(waits)) console.log(code, message);
  a.close();
  b.close();
  console.log((await reasonOf(connect({ hostname: argument, port: 7471 }))).code);
}

if (role === "throw") {
  process.on("uncaughtException", ({ message }) => console.log(`uncaught ${message}`));
  const { a, b } = await connectedPair();
  new class extends Pollable {
    poll = () => assert.fail("from poll");
    fail = () => assert.fail("from fail");
  }().wake();
  await sleep(10);
  await a.send(Uint8Array.of(7));
  console.log(`received ${await receiveBytes(b)}`);
}

if (role === "unref") {
  // The sender polls by hand, so that no wait of its own has the descriptors watched.
  const { a, b } = await connectedPair({ receives: { count: 0 }, ownQueue: true }), qp = a.detach();
  const request = qp.prepareSend({ opcode: "send" });
  let prompt = 0;
  b.unref();
  b.closed;
  for (let i = 0; i < 20; i++) {
    const received = receiveBytes(b), late = new AbortController();
    await sleep(10);
    qp.postSend(request);
    while (qp.cq.poll() === 0);
    prompt += await Promise.race([received.then(() => 1), sleep(50, 0, late)]);
    late.abort();
  }
  b.receive();
  console.log(String(prompt));
}
