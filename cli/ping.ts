import type { Command } from "commander";
import { connect, type ConnectionRequest, listen } from "../connection/mod.ts";
import { answerPings, MAX_SIZE, MIN_SIZE, PingClient, RPING_PORT, RPING_QUEUES } from "../tools/rping.ts";
import { sleep } from "../util/deadline.ts";
import { interruptSignal } from "./interrupt.ts";
import { localAddress } from "./local-end.ts";
import {
  addExamples,
  addModes,
  type Address,
  addSharedOptions,
  checkHost,
  durationUpTo,
  formatAddress,
  integerBetween,
  parseAddress,
  parseDuration,
  type SharedOptions,
  sizeBetween,
  UsageError,
} from "./options.ts";
import { printJson, say, writeOutput } from "./output.ts";

interface Options extends SharedOptions {
  listen?: boolean;
  once?: boolean;
  count?: number;
  size?: number;
  interval?: number;
  timeout?: number;
  quiet?: boolean;
}

const SHARED = "--port --bind --device --ib-port --gid-index --tos --json";
const MODES = {
  "--listen": { takes: `${SHARED} --once`, why: { host: "choose the local address with --bind" } },
  "": { takes: `${SHARED} host --count --size --interval --timeout --quiet` },
};

/** Each client pins about 70 KiB, so strangers get only so many. */
const MAX_CLIENTS = 256;

/** Running figures of the rounds' milliseconds. */
class Times {
  count = 0;
  #min = Infinity;
  #max = 0;
  #sum = 0;
  #squares = 0;

  add(time: number): void {
    this.count++;
    this.#min = Math.min(this.#min, time);
    this.#max = Math.max(this.#max, time);
    this.#sum += time;
    this.#squares += time * time;
  }

  get summary(): { min: number; avg: number; max: number; mdev: number } | null {
    if (this.count === 0) return null;
    const avg = this.#sum / this.count;
    const mdev = Math.sqrt(Math.max(0, this.#squares / this.count - avg * avg));
    return { min: this.#min, avg, max: this.#max, mdev };
  }
}

async function runClient(host: Address, options: Options): Promise<void> {
  const { count = Infinity, size = 64, interval = 1000, timeout = 10_000, tos, json, quiet } = options;
  const { hostname, port = options.port ?? RPING_PORT } = host;
  if (port === 0) throw new UsageError("The port to connect to must be from 1 to 65535");
  const signal = interruptSignal();
  using connection = await connect({
    ...RPING_QUEUES,
    hostname,
    port,
    tos,
    signal,
    localAddress: localAddress(options, hostname),
    device: options.device,
    timeout,
  });
  const client = new PingClient(connection, size);
  const times = new Times();
  const peer = connection.remoteAddr?.hostname ?? hostname;
  const device = connection.pd.device.name;
  if (!json) await writeOutput(`PING ${hostname} (${peer}) port ${port} through ${device}: ${size} bytes\n`);
  // Closing ends every wait, at less cost to the times than a signal on each request.
  signal.addEventListener("abort", () => connection.close());
  let sent = 0;
  let late = false;
  try {
    while (sent < count && !signal.aborted) {
      const timer = setTimeout(() => {
        late = true;
        connection.close();
      }, timeout);
      const time = await client.ping(sent++).finally(() => clearTimeout(timer));
      times.add(time);
      if (!json && !quiet) {
        await writeOutput(`${size} bytes from ${peer}: seq=${sent} time=${time.toFixed(3)} ms\n`);
      }
      if (sent < count && interval > 0) await sleep(interval, signal);
    }
  } catch (error) {
    if (late) throw new Error(`${peer} did not answer ping ${sent} in ${timeout} ms`);
    // As with ping, Ctrl-C is the usual way to end.
    if (!signal.aborted) throw error;
  } finally {
    const { summary, count: verified } = times;
    if (json) printJson({ host: peer, port, device, size, sent, verified, unit: "ms", time: summary });
    else {
      const figures = summary && Object.values(summary).map((time) => time.toFixed(3)).join("/");
      await writeOutput(
        `\n--- ${hostname} ping statistics ---\n${sent} sent, ${verified} verified\n` +
          (figures === null ? "" : `rtt min/avg/max/mdev = ${figures} ms\n`),
      );
    }
  }
}

async function serve(request: ConnectionRequest, { json }: Options, signal: AbortSignal): Promise<void> {
  using connection = await request.accept({ signal });
  const client = formatAddress(request.remoteAddr);
  const rounds = await answerPings(connection, { signal });
  await writeOutput(`${json ? JSON.stringify({ client, rounds }) : `${client}: ${rounds} answered`}\n`);
}

async function runServer(options: Options): Promise<void> {
  const { port = RPING_PORT, device, tos, once } = options;
  const signal = interruptSignal();
  using listener = listen({ ...RPING_QUEUES, hostname: localAddress(options), device, port, tos });
  signal.addEventListener("abort", () => listener.close());
  say(`Listening on ${formatAddress(listener.addr)}`);
  let clients = 0;
  for await (const request of listener) {
    if (once) {
      listener.close();
      return await serve(request, options, signal);
    }
    if (clients >= MAX_CLIENTS) {
      request.reject();
      continue;
    }
    clients++;
    serve(request, options, signal).catch((error: Error) => {
      if (!signal.aborted) say(`${formatAddress(request.remoteAddr)}: ${error.message}`);
    }).finally(() => clients--);
  }
}

function run(host: Address | undefined, options: Options): Promise<void> {
  checkHost(host);
  if (host === undefined && !options.listen) throw new UsageError("Give either a host or --listen");
  if (options.bind !== undefined && (options.device ?? options.gidIndex) !== undefined) {
    throw new UsageError("--bind picks the device and the GID. Give it or them, not both");
  }
  return host === undefined ? runServer(options) : runClient(host, options);
}

export function define(command: Command): void {
  command
    .description(
      "Time round trips in which the peer reads our bytes and writes them back, and check every byte. " +
        `Either end can be rping. The port is ${RPING_PORT} unless given.`,
    )
    .argument("[host]", "the address of the peer's RDMA interface", parseAddress)
    .option("-l, --listen", "answer pings")
    .option("--once", "with --listen, end after the first client")
    .option("-c, --count <n>", "stop after this many", integerBetween(1))
    .option("-s, --size <bytes>", "of each ping (default: 64)", sizeBetween(MIN_SIZE, MAX_SIZE))
    .option("-i, --interval <time>", "between pings (default: 1s)", parseDuration)
    .option("-W, --timeout <time>", "for an answer (default: 10s)", durationUpTo())
    .option("-q, --quiet", "print only the summary");
  addModes(command, MODES);
  addSharedOptions(command, "port", "bind", "device", "ibPort", "gidIndex", "tos", "json").action(run);
  addExamples(command, "rdmakit ping --listen", "rdmakit ping 192.0.2.1 --count 5 --size 4k");
}
