// rdmakit cat: netcat over a socket.

import process from "node:process";
import type { Command } from "commander";
import { connectSocket, listenSocket, type Socket } from "../protocols/mod.ts";
import { localAddress } from "./local-end.ts";
import {
  addExamples,
  type Address,
  addSharedOptions,
  checkHost,
  formatAddress,
  onePort,
  parseAddress,
  parsePort,
  type SharedOptions,
  UsageError,
} from "./options.ts";
import { formatSize, ProgressLine, say, writeOutput } from "./output.ts";

interface Options extends SharedOptions {
  listen?: boolean;
}

const SOCKET = { keepAlive: true, receiveBufferSize: 2 ** 20, sendBufferSize: 2 ** 20 };

async function acceptOne(port: number, options: Options): Promise<Socket> {
  const { device, tos } = options;
  using listener = listenSocket({
    ...SOCKET,
    hostname: localAddress(options),
    device,
    port,
    tos,
    onError: (error, from) => say(`Refused ${formatAddress(from)}: ${error.message}`),
  });
  say(`Listening on ${formatAddress(listener.addr)}`);
  return await listener.accept();
}

function open(host: Address | undefined, last: number | undefined, options: Options): Promise<Socket> {
  // As in "nc -l 7471".
  if (
    options.listen && last === undefined && host?.port === undefined && /^\d+$/.test(host?.hostname ?? "")
  ) {
    [host, last] = [undefined, Number(host!.hostname)];
    if (last > 65535) throw new UsageError("A port goes from 0 to 65535");
  }
  checkHost(host);
  if (options.listen && host !== undefined) {
    throw new UsageError("--listen takes no host. Choose the local address with --bind");
  }
  if (!options.listen && host === undefined) throw new UsageError("Name a host, or use --listen");
  const port = onePort(host?.port, last, options.port);
  if (port === undefined) throw new UsageError("Name a port with --port");
  if (host === undefined) return acceptOne(port, options);
  if (port === 0) throw new UsageError("Port 0 is only for --listen");
  return connectSocket({
    ...SOCKET,
    hostname: host.hostname,
    port,
    localAddress: localAddress(options, host.hostname),
    device: options.device,
    tos: options.tos,
  });
}

/** The totals so far, on a terminal. */
class Progress {
  sent = 0;
  received = 0;
  readonly #start = performance.now();
  // It would overwrite what is being typed.
  readonly #line = new ProgressLine(() =>
    process.stdin.isTTY && this.received === 0 ? undefined : this.#text()
  );
  #isShown = process.stderr.isTTY;

  /** Makes way for good, since the line would overwrite what is received. */
  leaveTerminal(): void {
    this.#isShown = false;
    this.#line[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.#line[Symbol.dispose]();
    if (this.#isShown) say(this.#text());
  }

  #text(): string {
    const rate = Math.round((this.sent + this.received) * 1000 / (performance.now() - this.#start));
    return `Sent ${formatSize(this.sent)}, received ${formatSize(this.received)}, ${formatSize(rate)}/s`;
  }
}

async function send(socket: Socket, progress: Progress): Promise<void> {
  for await (const chunk of process.stdin) progress.sent += await socket.write(chunk);
  socket.stream.promiseReceipt();
  await socket.closeWrite();
}

async function receive(socket: Socket, progress: Progress): Promise<void> {
  for await (const chunk of socket.readable) {
    if (process.stdout.isTTY) progress.leaveTerminal();
    await writeOutput(chunk);
    progress.received += chunk.length;
  }
}

async function cat(host: Address | undefined, port: number | undefined, options: Options): Promise<void> {
  const socket = await open(host, port, options);
  using progress = new Progress();
  // Whatever could not be written must get no receipt.
  process.stdout.prependListener("error", () => socket.abort());
  const receiving = receive(socket, progress);
  const sending = send(socket, progress).catch(async (error) => {
    // A peer that has stopped reading may have answered first, and the answer is still due.
    if (error.name === "RdmaError") await receiving;
    throw error;
  });
  try {
    await Promise.all([sending, receiving]);
    await socket.stream.exchangeReceipts().catch((cause) => {
      throw new Error("The peer ended before it had written all that was sent", { cause });
    });
  } finally {
    socket.abort();
    process.stdin.destroy();
  }
}

export function define(command: Command): void {
  command
    .description(
      "Copy standard input to a peer, and what the peer sends to standard output. " +
        "The end of the input ends that direction, and the command exits when both have ended and are written.",
    )
    .argument("[host]", "the peer, as host or host:port", parseAddress)
    .argument("[port]", "the same as --port, as nc has it", parsePort)
    .option("-l, --listen", "wait for one connection")
    .action(cat);
  addSharedOptions(command, "port", "bind", "device", "ibPort", "tos");
  addExamples(
    command,
    "rdmakit cat --listen --port 7471 < /dev/null > copy.tar",
    "tar c folder | rdmakit cat 192.0.2.1 --port 7471",
  );
}
