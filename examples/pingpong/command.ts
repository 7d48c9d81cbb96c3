// The command line of the four ping-pong examples.
import process from "node:process";
import { parseArgs } from "node:util";
import { defaults, type Kind, type Options, pingpong, SRQ_RECORDS } from "./pingpong.ts";

function usage(kind: Kind): string {
  const { port, size, iterations, mtu, queuePairs } = defaults(kind);
  return [
    `Usage: ${kind}_pingpong.ts [options]        start a server and wait for a client`,
    `       ${kind}_pingpong.ts [options] HOST   connect to the server on HOST`,
    "",
    `The other end may be rdma-core's ibv_${kind}_pingpong.`,
    "",
    "  -d, --ib-dev NAME     the device (default: the first with an active port)",
    "  -g, --gid-idx INDEX   the local GID (default: the best one)",
    `  -n, --iters COUNT     the number of exchanges (default ${iterations})`,
    `  -s, --size BYTES      the size of a message (default ${size})`,
    `  -p, --port PORT       the TCP port for swapping addresses (default ${port})`,
    ...kind === "ud" ? [] : [`  -m, --mtu BYTES       the path MTU (default ${mtu})`],
    ...kind === "srq" ? [`  -q, --num-qp COUNT    the number of queue pairs (default ${queuePairs})`] : [],
    "",
  ].join("\n");
}

/** The options that a command line asks for, or undefined if it asks for help. */
export function parseOptions(kind: Kind, args: string[]): Options | undefined {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      "ib-dev": { type: "string", short: "d" },
      "gid-idx": { type: "string", short: "g" },
      "iters": { type: "string", short: "n" },
      "size": { type: "string", short: "s" },
      "port": { type: "string", short: "p" },
      "mtu": { type: "string", short: "m" },
      "num-qp": { type: "string", short: "q" },
      "help": { type: "boolean", short: "h" },
    },
  });
  if (values.help) return undefined;
  if (positionals.length > 1) throw new TypeError(`Give one host, not ${positionals.join(" ")}`);
  if (kind !== "srq" && values["num-qp"] !== undefined) throw new TypeError("Only srq_pingpong takes -q");

  function integer(name: Exclude<keyof typeof values, "help">, min: number, max: number): number | undefined {
    const text = values[name];
    if (text === undefined) return undefined;
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new RangeError(`--${name} must be an integer from ${min} to ${max}, not "${text}"`);
  }

  const standard = defaults(kind);
  return {
    host: positionals[0],
    device: values["ib-dev"],
    gidIndex: integer("gid-idx", 0, 255),
    iterations: integer("iters", 1, 2 ** 31 - 1) ?? standard.iterations,
    size: integer("size", 1, 2 ** 30) ?? standard.size,
    port: integer("port", 0, 65535) ?? standard.port,
    mtu: integer("mtu", 256, 4096) ?? standard.mtu,
    queuePairs: integer("num-qp", 1, SRQ_RECORDS) ?? standard.queuePairs,
  };
}

/** Runs one end as the command line says, prints the result and sets the exit code. */
export async function main(kind: Kind): Promise<void> {
  let options: Options | undefined;
  try {
    options = parseOptions(kind, process.argv.slice(2));
    if (options === undefined) return void process.stdout.write(usage(kind));
    const onListening = (port: number): void => console.error(`Waiting for a client on TCP port ${port}`);
    const { bytes, seconds } = await pingpong(kind, { ...options, onListening });
    const time = `in ${seconds.toFixed(2)} seconds`;
    const { iterations } = options;
    console.log(`${bytes} bytes ${time} = ${(bytes * 8 / seconds / 1e6).toFixed(2)} Mbit/sec`);
    console.log(`${iterations} iters ${time} = ${(seconds * 1e6 / iterations).toFixed(2)} usec/iter`);
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = options === undefined ? 2 : 1;
  }
}
