// perftest's side channel: a TCP connection or, with --cm, one through the connection manager.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Connection, listen } from "../../mod.ts";
import { dial, listenOn } from "../../tools/common/tcp.ts";
import { abortable } from "../../util/abort.ts";
import { unmapIpv4 } from "../../util/ip-text.ts";

/** The ends take turns, so no peer has a reason to be further ahead. */
const MAX_UNREAD = 1024;

const RETRY_MS = 100;

/** Where the two ends meet. */
export interface SideChannelOptions {
  /** The server's name or, on the server, the address to listen on. */
  hostname?: string;
  port: number;
  cm: boolean;
  /** With `cm`, the card, and on a client its address. */
  device?: string;
  localAddress?: string;
  signal: AbortSignal;
}

interface Carrier {
  localAddress: string;
  remoteAddress: string;
  /** It never rejects, since a failure ends the channel. */
  send(bytes: Uint8Array): Promise<unknown>;
  close(): void;
}

/** One end of the side channel, which keeps what has arrived until it is taken. */
export class SideChannel implements Disposable {
  readonly carrier: Carrier;
  /** What has arrived. */
  unread: Uint8Array = new Uint8Array(0);
  /** Why it has ended, in words that follow the peer's name. */
  ending: string | undefined;
  #wake = (): void => {};

  constructor(carrier: Carrier) {
    this.carrier = carrier;
  }

  add(bytes: Uint8Array): void {
    if (this.ending !== undefined) return;
    if (this.unread.length + bytes.length > MAX_UNREAD) return this.end("sent more than perftest does");
    this.unread = Buffer.concat([this.unread, bytes]);
    this.#wake();
  }

  end(reason = "closed the connection"): void {
    this.ending ??= reason;
    this.#wake();
  }

  take(length: number): Uint8Array {
    const bytes = this.unread.subarray(0, length);
    this.unread = this.unread.subarray(length);
    return bytes;
  }

  /** Waits until `enough` holds or the channel has ended. Resolves to false if the time runs out first. */
  async until(enough: () => boolean, milliseconds: number, signal: AbortSignal): Promise<boolean> {
    for (const deadline = performance.now() + milliseconds; !enough() && this.ending === undefined;) {
      const left = deadline - performance.now();
      if (left <= 0) return false;
      let timer: ReturnType<typeof setTimeout> | undefined;
      await abortable<void>(signal, (resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, left);
      }).finally(() => clearTimeout(timer));
    }
    return true;
  }

  [Symbol.dispose](): void {
    this.end();
    this.carrier.close();
  }
}

function overSocket(socket: Socket): SideChannel {
  const channel = new SideChannel({
    localAddress: unmapIpv4(socket.localAddress ?? ""),
    remoteAddress: unmapIpv4(socket.remoteAddress ?? ""),
    send: (bytes) => new Promise((resolve) => socket.write(bytes, resolve)),
    close: () => void socket.destroy(),
  });
  socket.setNoDelay(true).on("data", (bytes: Uint8Array) => channel.add(bytes));
  for (const event of ["error", "end", "close"]) socket.on(event, () => channel.end());
  return channel;
}

function overConnection(connection: Connection): SideChannel {
  const channel = new SideChannel({
    localAddress: connection.localAddr?.hostname ?? "",
    remoteAddress: connection.remoteAddr?.hostname ?? "",
    send: (bytes) => connection.send(bytes).catch(() => {}),
    close: () => connection.close(),
  });
  connection.onMessage((message) => {
    channel.add(message.bytes);
    message.close();
  });
  connection.closed.then(({ error }) => channel.end(error && `broke the connection (${error.code})`));
  return channel;
}

/** Connects to a server. One that refuses has `patience` milliseconds to start listening. */
export async function reach(
  options: SideChannelOptions & { hostname: string },
  patience: number,
): Promise<SideChannel> {
  const { hostname, port, cm, device, localAddress, signal } = options;
  for (const deadline = performance.now() + patience;; await sleep(RETRY_MS, undefined, { signal })) {
    try {
      if (cm) return overConnection(await connect({ hostname, port, device, localAddress, signal }));
      return overSocket(await dial({ hostname, port }, signal));
    } catch (error) {
      if ((error as { code?: string }).code !== "ECONNREFUSED" || performance.now() > deadline) throw error;
    }
  }
}

/** Takes one client and stops listening, which frees the port for the connections that carry the data. */
export async function admit(
  options: SideChannelOptions,
  onListening: (port: number) => void,
): Promise<SideChannel> {
  const { hostname, port, cm, device, signal } = options;
  if (cm) {
    using listener = listen({ hostname, port, device });
    onListening(listener.addr.port);
    const request = await listener.next({ signal });
    if (request === null) throw new Error(`The listener on port ${port} has closed`);
    return overConnection(await request.accept({ signal }));
  }
  const listener = createServer();
  try {
    onListening(await listenOn(listener, { hostname, port }));
    const [socket] = await once(listener, "connection", { signal });
    listener.on("connection", (late: Socket) => late.destroy());
    return overSocket(socket);
  } finally {
    listener.close();
  }
}
