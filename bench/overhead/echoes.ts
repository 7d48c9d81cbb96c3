// Round trips, with client and server in one thread. What runs on both RDMA and TCP is written once, for a Duplex.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { type AddressInfo, createConnection, createServer } from "node:net";
import process from "node:process";
import type { Duplex } from "node:stream";
import { connect, connectSocket, listen, listenSocket, type Socket } from "../../mod.ts";
import { connectRpc, listenRpc } from "../../protocols/rpc/mod.ts";
import { type Loop, MESSAGE, refill, wrongBytes } from "./loop.ts";

/** What the client sends. As in C, it checks the number that ends every reply, and all of a run's last reply. */
class Probe {
  readonly bytes: Uint8Array;
  #left = 0;

  constructor(bytes: Uint8Array = new Uint8Array(new ArrayBuffer(MESSAGE))) {
    this.bytes = bytes;
  }

  start(rounds: number): void {
    refill(this.bytes);
    this.#left = rounds;
  }

  /** Numbers the next message, or says that the run is over. */
  next(): boolean {
    this.bytes[MESSAGE - 1] = this.#left;
    return this.#left-- > 0;
  }

  /** A reply this short comes in one piece, since only one is under way. */
  check(reply: Uint8Array | undefined, length = reply?.length): void {
    if (length !== MESSAGE || reply?.[MESSAGE - 1] !== this.bytes[MESSAGE - 1]) throw wrongBytes();
    if (this.#left === 0 && Buffer.compare(reply, this.bytes) !== 0) throw wrongBytes();
  }
}

/** The address of the card, which the lab's variables give. */
export function cardAddress(): string {
  return process.env.RDMAKIT_LAB_ADDRESS as string;
}

async function socketPair(): Promise<[client: Socket, server: Socket]> {
  const hostname = cardAddress();
  using listener = listenSocket({ hostname, port: 0 });
  return await Promise.all([connectSocket({ hostname, port: listener.addr.port }), listener.accept()]);
}

export async function messages(): Promise<Loop> {
  const hostname = cardAddress();
  using listener = listen({ hostname, port: 0 });
  const [client, server] = await Promise.all([
    connect({ hostname, port: listener.addr.port }),
    listener.next().then((request) => request!.accept()),
  ]);
  (async () => {
    while (true) {
      using message = await server.receive();
      if (message === null) return;
      await server.send(message.bytes);
    }
  })();
  const probe = new Probe(client.pd.allocate(MESSAGE).bytes);
  async function run(rounds: number): Promise<void> {
    for (probe.start(rounds); probe.next();) {
      await client.send(probe.bytes);
      using reply = await client.receive();
      probe.check(reply?.bytes);
    }
  }
  return { run };
}

export async function sockets(): Promise<Loop> {
  const [client, server] = await socketPair();
  const probe = new Probe();
  const reply = new Uint8Array(MESSAGE);
  (async () => {
    const buffer = new Uint8Array(4096);
    for (let length; (length = await server.read(buffer)) !== null;) {
      await server.write(buffer.subarray(0, length));
    }
  })();
  async function run(rounds: number): Promise<void> {
    for (probe.start(rounds); probe.next();) {
      await client.write(probe.bytes);
      probe.check(reply, await client.read(reply) ?? 0);
    }
  }
  return { run };
}

export async function calls(atOnce: number): Promise<Loop> {
  const hostname = cardAddress();
  const server = listenRpc({ hostname, port: 0 }, { echo: (body) => body });
  const client = await connectRpc({ hostname, port: server.addr.port });
  const probes = Array.from({ length: atOnce }, () => new Probe());
  async function loop(probe: Probe, rounds: number): Promise<void> {
    for (probe.start(rounds); probe.next();) probe.check(await client.call("echo", probe.bytes));
  }
  return { run: (rounds) => Promise.all(probes.map((probe) => loop(probe, rounds / atOnce))) };
}

export async function webStreams(): Promise<Loop> {
  const [client, server] = await socketPair();
  const probe = new Probe();
  server.readable.pipeTo(server.writable);
  const writer = client.writable.getWriter();
  const reader = client.readable.getReader();
  async function run(rounds: number): Promise<void> {
    for (probe.start(rounds); probe.next();) {
      await writer.write(probe.bytes);
      probe.check((await reader.read()).value);
    }
  }
  return { run };
}

function duplexEcho(client: Duplex, server: Duplex): Loop {
  const probe = new Probe();
  let finish: () => void;
  function send(): void {
    if (probe.next()) client.write(probe.bytes);
    else finish();
  }
  server.pipe(server);
  client.on("data", (reply: Buffer) => {
    probe.check(reply);
    send();
  });
  return {
    run: (rounds) =>
      new Promise<void>((resolve) => {
        finish = resolve;
        probe.start(rounds);
        send();
      }),
  };
}

export async function tcpStreams(): Promise<Loop> {
  const host = "127.0.0.1";
  const listener = createServer({ noDelay: true });
  await once(listener.listen(0, host), "listening");
  const client = createConnection({ host, port: (listener.address() as AddressInfo).port, noDelay: true });
  const [[server]] = await Promise.all([once(listener, "connection"), once(client, "connect")]);
  return duplexEcho(client, server);
}

export async function nodeStreams(): Promise<Loop> {
  const [client, server] = await socketPair();
  return duplexEcho(client.toNodeStream(), server.toNodeStream());
}
