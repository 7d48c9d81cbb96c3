import { Buffer } from "node:buffer";
import { fstatSync, type Stats, statSync } from "node:fs";
import process from "node:process";
import { type Command, Option } from "commander";
import { formatPacketAsJson } from "../capture/decode/format.ts";
import { MAX_SNAP_LENGTH } from "../capture/link-type.ts";
import {
  type Capture,
  type CaptureOptions,
  formatPacket,
  listCaptureDevices,
  openCapture,
  openCaptureFile,
  type Packet,
  PcapWriter,
} from "../capture/mod.ts";
import { RdmaError } from "../verbs/mod.ts";
import { Interrupted, interruptSignal } from "./interrupt.ts";
import {
  addExamples,
  addModes,
  addSharedOptions,
  integerBetween,
  sizeBetween,
  UsageError,
} from "./options.ts";
import { formatTable, note, plural, printJson, say, writeOutput } from "./output.ts";

interface Flags extends Omit<CaptureOptions, "filter"> {
  count?: number;
  write?: string;
  read?: string;
  erf: boolean;
  list?: boolean;
  json?: boolean;
}

/** Takes packets, and passes them on when flushed. */
interface Output {
  write(packet: Packet): void;
  flush(): Promise<void>;
  close(): void;
}

/** The bare words that a tcpdump expression can start with. Any other names a device. */
const FILTER_START = new RegExp(
  "^(not|src|dst|host|net|port|portrange|proto|protochain|gateway|less|greater|len|length|broadcast|multicast|" +
    "inbound|outbound|ifindex|link|ether|vlan|mpls|llc|stp|pppoe[ds]|geneve|vxlan|ip6?|r?arp|tcp|udp|sctp|icmp6?|" +
    "igmp|igrp|pim|vrrp|carp|ah|esp)$",
);

/** After Ctrl-C, the most rounds spent on what is still in the ring. A flood would never end otherwise. */
const LAST_ROUNDS = 32;

const PACKETS = "device[:port] filter --count --snap-length";
const LIVE = `${PACKETS} --device --via --slots --timestamps`;
const MODES = {
  "--list": { takes: "--json", why: "it shows every port" },
  "--read --write": { takes: `${PACKETS} --no-erf` },
  "--read": { takes: `${PACKETS} --json` },
  "--write": { takes: `${LIVE} --no-erf` },
  "": { takes: `${LIVE} --json` },
};

export function define(command: Command): void {
  command
    .description(
      "Capture RDMA packets, and print a line for each or save them for Wireshark. Capturing needs CAP_NET_RAW.",
    )
    .usage("[options] [device[:port]] [filter]")
    .argument("[device[:port]]", "where to capture (default: the first active port)")
    .argument("[filter...]", "a tcpdump expression")
    .option("-c, --count <n>", "stop after this many packets", integerBetween(1))
    .option("-w, --write <file>", "save a pcap file; - is standard output")
    .option("-r, --read <file>", "read a pcap or pcapng file; - is standard input")
    .option(
      "-s, --snap-length <size>",
      "bytes kept of a packet (default: 10000)",
      sizeBetween(0, MAX_SNAP_LENGTH),
    )
    .addOption(
      new Option("--via <source>", "by default netdev for a software device, otherwise verbs")
        .choices(["verbs", "netdev"]),
    )
    .option(
      "--slots <n>",
      "packets in the ring (default: 512, or 2048 via netdev)",
      integerBetween(1, 2 ** 17),
    )
    .option("--no-erf", "save InfiniBand under its own link type, which Wireshark does not open")
    .addOption(new Option("--timestamps <clock>", "host ignores the card's clock").choices(["auto", "host"]))
    .option("-D, --list", "list the ports to capture on")
    .option("-d, --device <name>", "the same as the first argument");
  addModes(command, MODES);
  addSharedOptions(command, "json").action(run);
  addExamples(
    command,
    "rdmakit sniff mlx5_0 --count 100 host 192.0.2.1",
    "rdmakit sniff mlx5_0:2 --write - | wireshark -k -i -",
    "rdmakit sniff --read saved.pcapng --json",
  );
}

function list(json: boolean | undefined): void {
  const ports = listCaptureDevices();
  if (json) return printJson(ports);
  if (ports.length === 0) return say('There is no RDMA device to capture on. "rdmakit doctor" says why');
  const rows = ports.map((
    port,
  ) => [port.name, port.linkType, port.via, port.interface ?? "-", port.active ? "active" : "down"]);
  process.stdout.write(formatTable([["NAME", "LINK", "VIA", "INTERFACE", "STATE"], ...rows]));
}

/** Undefined if it cannot be found, which opening it will put into words. */
function fileAt(path: string, standard: number): Stats | undefined {
  try {
    return path === "-" ? fstatSync(standard) : statSync(path);
  } catch {
    return undefined;
  }
}

function checkFiles({ read, write }: Flags): void {
  if (write === "-" && process.stdout.isTTY) {
    throw new UsageError(
      "--write - would put binary data on the terminal. Pipe it to a program, or name a file",
    );
  }
  if (/\.(pcapng|erf|gz|zst|lz4|json|txt|csv)$/i.test(write ?? "")) {
    note(`${write} will be a plain pcap file, whatever its name`);
  }
  if (read === undefined || write === undefined) return;
  const input = fileAt(read, 0);
  const output = fileAt(write, 1);
  if (input?.isFile() && input.ino === output?.ino && input.dev === output.dev) {
    throw new UsageError("--write would overwrite the file that --read names");
  }
}

function open(words: string[], flags: Flags): Capture {
  const named = flags.read === undefined && flags.device === undefined &&
    /^[a-z][\w.-]*([:/]\S*)?$/i.test(words[0] ?? "") && !FILTER_START.test(words[0].split("/")[0]);
  if (flags.read === undefined && /\.(pcap|pcapng|cap|erf)(\.gz)?$/i.test(words[0] ?? "")) {
    throw new UsageError(`${words[0]} is not a device. Give a file with --read or --write`);
  }
  const { via, slots, timestamps, snapLength } = flags;
  const filter = words.slice(named ? 1 : 0).join(" ");
  try {
    if (flags.read !== undefined) return openCaptureFile(flags.read, { filter, snapLength });
    const device = (named ? words[0] : flags.device)?.replace("/", ":");
    return openCapture({ device, via, slots, timestamps, snapLength, filter });
  } catch (error) {
    const mistyped = error instanceof RangeError ||
      (error instanceof RdmaError && error.operation === "pcap_compile");
    throw mistyped ? new UsageError(error.message, { cause: error }) : error;
  }
}

function announce({ origin, linkType, snapLength }: Capture): void {
  const format = `${linkType}, snap length ${snapLength}`;
  if (origin.via === "file") {
    return say(`Reading ${origin.name === "-" ? "standard input" : origin.name}: ${format}`);
  }
  const down = origin.active ? "" : ". The port is not active";
  if (origin.via === "verbs") {
    return say(`Capturing on ${origin.name} via verbs: ${format}, ${origin.timestamps} timestamps${down}`);
  }
  say(
    `Capturing on ${origin.name} via netdev ${origin.interface}: ${format}. Traffic within this host is not seen, ` +
      `nor any that bypasses the kernel${down}`,
  );
}

function summarize(capture: Capture): void {
  const { received, filteredOut, failed, dropped } = capture.statistics();
  const kept = plural(received - filteredOut, "packet");
  const losses = capture.origin.via === "file" ? "" : `, ${failed} failed, dropped ${dropped}`;
  say(`${kept} captured: ${received} received, ${filteredOut} filtered out${losses}`);
}

function textOutput(format: (packet: Packet) => string): Output {
  let text = "";
  return {
    write(packet): void {
      text += `${format(packet)}\n`;
    },
    async flush(): Promise<void> {
      const lines = text;
      text = "";
      if (lines !== "") await writeOutput(lines);
    },
    close(): void {},
  };
}

function pcapOutput(path: string, { linkType, snapLength }: Capture, erf: boolean): Output {
  const pieces: Uint8Array[] = [];
  const destination = path === "-" ? (bytes: Uint8Array) => pieces.push(bytes) : path;
  const writer = new PcapWriter(destination, { linkType, snapLength, erf });
  return {
    write: (packet) => writer.write(packet),
    async flush(): Promise<void> {
      if (writer.isOpen) writer.flush();
      if (pieces.length > 0) await writeOutput(Buffer.concat(pieces.splice(0)));
    },
    close: () => writer.close(),
  };
}

/** Waits for the output after each round, so that a slow reader costs packets and not memory. */
async function copy(capture: Capture, output: Output, count: number, signal?: AbortSignal): Promise<void> {
  let left = count;
  try {
    await output.flush();
    while (left > 0 && await capture.loop(output.write, { count: 1, signal }) === 1) {
      left--;
      // Reading ahead in a pipe would hold this packet back until the next ones come.
      if (signal !== undefined) left -= capture.dispatch(output.write, left);
      await output.flush();
    }
  } catch (error) {
    // Ctrl-C is the usual end of a live capture, and no failure. A closed output has a lower exit code.
    const signalled = error instanceof Interrupted && error.exitCode > 128;
    if (!signalled || capture.origin.via === "file") throw error;
    for (let round = 0; round < LAST_ROUNDS && left > 0; round++) {
      const { received } = capture.statistics();
      left -= capture.dispatch(output.write, left);
      await output.flush();
      if (capture.statistics().received === received) break;
    }
  } finally {
    await output.flush();
  }
}

async function run(first: string | undefined, rest: string[], flags: Flags): Promise<void> {
  if (flags.list) return list(flags.json);
  checkFiles(flags);
  using capture = open(first === undefined ? [] : [first, ...rest], flags);
  const output = flags.write === undefined
    ? textOutput(flags.json ? formatPacketAsJson : formatPacket)
    : pcapOutput(flags.write, capture, flags.erf);
  // libpcap blocks on a pipe, where a handler for Ctrl-C could not run.
  const piped = flags.read !== undefined && !fileAt(flags.read, 0)?.isFile();
  const signal = piped ? undefined : interruptSignal();
  announce(capture);
  try {
    await copy(capture, output, flags.count ?? Infinity, signal);
  } finally {
    summarize(capture);
    output.close();
  }
}
