// What the tests of serve and fetch share.
import { text } from "node:stream/consumers";
import { test as nodeTest } from "node:test";
import { fetch, serve } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { address } from "./environment.ts";

export const test = (name, body, options = {}) => nodeTest(name, { timeout: 60_000, ...options }, body);
export const encode = (value) => new TextEncoder().encode(value);
export const never = () => new Promise(() => {});
export const textOf = async (...args) => (await fetch(...args)).text();
export const causedBy = (code) => (error) => error instanceof TypeError && error.cause?.code === code;

export function start(handler, options = {}) {
  const server = serve({ port: 0, ...options }, handler);
  return Object.assign(server, { url: `http://${address}:${server.addr.port}` });
}

/** All that a server answers to these bytes, until it closes. */
export function raw({ addr }, request) {
  const socket = net.connect(addr.port, address);
  socket.write(request, "latin1");
  return text(socket);
}

/** Collects what is logged as an error. */
export function logged() {
  const { error } = console;
  const lines = [];
  console.error = (line) => lines.push(line.message);
  return { lines, [Symbol.dispose]: () => console.error = error };
}
