// A server that speaks Valkey's RDMA transport and a few commands. It shares no code with protocols/valkey/.

import { Buffer } from "node:buffer";
import { listen, RemoteRegion } from "../../mod.ts";
import { address } from "../support/environment.ts";
import { SERVER_BUFFER } from "./clients.ts";

const ignore = () => {};
const bulk = (value) => [`$${value.length}\r\n`, value, "\r\n"];

export function announcement({ address, length, rkey }) {
  const bytes = Buffer.alloc(32);
  bytes.writeUInt16BE(3);
  bytes.writeBigUInt64BE(address, 16);
  bytes.writeUInt32BE(length, 24);
  bytes.writeUInt32BE(rkey, 28);
  return bytes;
}

/** The first whole command of `input`, and what follows it. */
function parse(input) {
  let at = 0;
  function number() {
    const start = at, end = input.indexOf("\r\n", at);
    at = end < 0 ? Infinity : end + 2;
    return end < 0 ? 0 : Number(input.toString("latin1", start + 1, end));
  }
  const words = [];
  for (let count = number(); count > 0 && at <= input.length; count--) {
    const length = number();
    words.push(input.subarray(at, at + length));
    at += length + 2;
  }
  return at <= input.length ? { words, rest: input.subarray(at) } : undefined;
}

/** Calls `serve` with each connection. Disposal drops them all. */
export function acceptAll(serve, port = 0, hostname = address) {
  const listener = listen({ hostname, port, receives: { count: 1100, size: 32 }, ownQueue: true });
  const connections = [];
  const accepting = (async () => {
    for await (const request of listener) {
      const connection = await request.accept().catch(ignore);
      if (connection !== undefined) connections.push(connection), serve(connection);
    }
  })();
  return {
    port: listener.addr.port,
    connections,
    async [Symbol.asyncDispose]() {
      listener.close();
      await accepting.catch(ignore);
      for (const connection of connections) connection.close();
    },
  };
}

export function scriptedServer(port = 0, hostname = address) {
  const values = new Map(), subscribers = new Set();
  let held;

  function serve(connection) {
    const buffer = connection.pd.allocate(SERVER_BUFFER, { remoteWrite: true });
    let input = Buffer.alloc(0), output = Buffer.alloc(0), filled = 0, room, written;
    const announce = () => connection.send(announcement(buffer.remote)).catch(ignore);
    function reply(...parts) {
      output = Buffer.concat([output, ...parts.map((part) => Buffer.from(part))]);
      const immediate = Math.min(output.length, room?.length ?? 0);
      if (immediate === 0) return;
      written = connection.write(output.subarray(0, immediate), room, { immediate }).catch(ignore);
      output = output.subarray(immediate);
      room = room.slice(immediate);
    }
    const commands = {
      ping: () => reply("+PONG\r\n"),
      info: () => reply(...bulk("loading:0")),
      set: (key, value) => (values.set(`${key}`, value), reply("+OK\r\n")),
      get: (key) => reply(...bulk(values.get(`${key}`))),
      incr: (key) =>
        reply(`:${values.set(`${key}`, `${+(values.get(`${key}`) ?? 0) + 1}`).get(`${key}`)}\r\n`),
      subscribe: (
        name,
      ) => (subscribers.add(reply), reply("*3\r\n", ...["subscribe", name].flatMap(bulk), ":1\r\n")),
      publish(name, text) {
        for (const push of subscribers) push("*3\r\n", ...["message", name, text].flatMap(bulk));
        reply(`:${subscribers.size}\r\n`);
      },
      quit: () => (reply("+OK\r\n"), written.then(() => connection.close())),
    };
    function onData(count) {
      input = Buffer.concat([input, buffer.bytes.subarray(filled, filled += count)]);
      for (let command; (command = parse(input)); input = command.rest) {
        const [name, ...words] = command.words, run = commands[`${name}`.toLowerCase()];
        if (run === undefined) reply(`-ERR unknown command '${name}'\r\n`);
        else run(...words);
      }
      if (filled === SERVER_BUFFER) filled = 0, announce();
    }
    function handle(message) {
      const bytes = Buffer.from(message.bytes);
      message.close();
      if (message.kind === "write") return onData(message.immediate);
      if (bytes.readUInt16BE() === 0) return connection.send(bytes).catch(ignore);
      const [length, rkey] = [24, 28].map((offset) => bytes.readUInt32BE(offset));
      room = new RemoteRegion({ address: bytes.readBigUInt64BE(16), length, rkey });
      reply();
    }
    connection.onMessage((message) => {
      if (held === undefined) handle(message);
      // The real server grants no RNR retries, so this is where its client fails.
      else if (held.push(() => connection.isOpen && handle(message)) > 1024) connection.close();
    });
    announce();
  }

  return {
    ...acceptAll(serve, port, hostname),
    stall: () => void (held = []),
    wake() {
      const steps = held;
      held = undefined;
      for (const step of steps) step();
    },
  };
}
