// rdmakit cp: files and folders over every rail.

import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { hostname as ownName } from "node:os";
import process from "node:process";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { IpAddress } from "../cm/mod.ts";
import { transport as checkTransport, type TransportOptions } from "../protocols/kit/transport.ts";
import { connectTransfer } from "../protocols/transfer/mod.ts";
import { makeFolder } from "../tools/cp/disk.ts";
import { Receiver } from "../tools/cp/receiver.ts";
import { RingWriter } from "../tools/cp/ring-writer.ts";
import { Sender } from "../tools/cp/sender.ts";
import { survey } from "../tools/cp/sources.ts";
import { Tally } from "../tools/cp/tally.ts";
import { hostAddresses } from "../verbs/mod.ts";
import { Progress } from "./cp-progress.ts";
import { pathsOf, sourcesOf } from "./cp-sources.ts";
import { localAddress } from "./local-end.ts";
import {
  addExamples,
  addModes,
  type Address,
  addSharedOptions,
  checkHost,
  formatAddress,
  interruptSignal,
  onePort,
  parseAddress,
  type SharedOptions,
  UsageError,
} from "./options.ts";
import { note, ProgressLine, say } from "./output.ts";
import { readSecret } from "./secret.ts";

interface Options extends SharedOptions, TransportOptions {
  listen?: boolean;
  once?: boolean;
  force?: boolean;
}

const DEFAULT_PORT = 7473;
/** A receiver answers late while its disk holds it up. */
const CONNECT_MS = 30_000;

const SHARED = "arguments --port --bind --device --ib-port --tos --transport --secret-file --json";
const MODES = {
  "--listen": { takes: `${SHARED} --once --force` },
  "": { takes: SHARED, why: "it is the receiver's choice" },
};

/** An address of a card. TCP and EFA are reached at any of the host's. */
function ownHost({ transport, device }: Options): string {
  try {
    const all = transport === "tcp" ? [] : hostAddresses();
    return all.find((each) => !each.linkLocal && each.device === (device ?? each.device))?.hostname ??
      ownName();
  } catch {
    return ownName();
  }
}

/** What to type on the other host. */
function senderCommand({ hostname, port }: IpAddress, secret: string, options: Options): string {
  const host = ["::", "0.0.0.0"].includes(hostname) ? ownHost(options) : hostname;
  const target = formatAddress({ hostname: host, port: port === DEFAULT_PORT ? undefined : port });
  const flag = options.transport === "rdma" ? "" : ` --transport ${options.transport}`;
  return `RDMAKIT_SECRET=${secret} rdmakit cp${flag} SOURCE... ${
    target.startsWith("[") ? `'${target}'` : target
  }`;
}

async function receiveInto(words: string[], options: Options): Promise<void> {
  const [folder] = pathsOf(words);
  const { port = DEFAULT_PORT, device, tos, transport, force = false } = options;
  if (words.length !== 1) throw new UsageError("--listen takes one folder, and no host");
  const given = readSecret(options);
  await makeFolder(folder);
  const secret = given ?? randomBytes(16).toString("hex");
  // A folder must have its mode from the start, or the next try would take it for one that is meant to be private.
  process.umask(0);
  const signal = interruptSignal();
  await using receiver = new Receiver({
    port,
    hostname: localAddress(options),
    device,
    tos,
    transport,
    secret,
    onError: (error, from) => note(`${from.hostname}: ${error.message}`),
  });
  const advice = given
    ? ""
    : `\nOn the sending host, run:\n  ${senderCommand(receiver.addr, secret, options)}`;
  say(`Listening on ${formatAddress(receiver.addr)}${advice}`);
  for await (const { from, tally, failure } of receiver.copies({ folder, force }, signal)) {
    using progress = new Progress(tally);
    const error = await failure;
    progress[Symbol.dispose]();
    signal.throwIfAborted();
    if (error === undefined) progress.report(`from ${from}`, options.json && { from });
    else if (options.once) throw new Error(error);
    else say(`The copy from ${from} failed: ${error}`);
    if (options.once) return;
  }
}

function destination(text: string, options: Options): Required<Address> {
  if (/^[^/]+@/.test(text)) {
    throw new UsageError(`Leave the user out of ${text}. The receiver stores files as its own`);
  }
  let host: Address;
  try {
    host = parseAddress(text.replace(/([\w\]]):$/, "$1"));
  } catch (error) {
    if (!(error instanceof InvalidArgumentError)) throw error;
    throw new UsageError(
      `The last argument must be HOST or HOST:PORT, not ${text}. The receiver chooses the folder`,
    );
  }
  checkHost(host);
  if (existsSync(text)) {
    note(`${text} is taken for the receiving host, not for the file or folder of that name`);
  }
  const port = onePort(host.port, options.port) ?? DEFAULT_PORT;
  if (port === 0) throw new UsageError("Port 0 is only for --listen");
  return { hostname: host.hostname, port };
}

async function sendTo(words: string[], options: Options): Promise<void> {
  const { bind, device, tos, transport } = options;
  if (words.length < 2) throw new UsageError("Name what to copy and then a host, or use --listen");
  const { sources, opened } = sourcesOf(pathsOf(words.slice(0, -1)));
  const host = destination(words[words.length - 1], options);
  if (localAddress(options) !== bind) {
    throw new UsageError("A sender uses every port of its device. Name the device without a port");
  }
  const secret = readSecret(options);
  if (secret === undefined) {
    throw new UsageError(
      "Give the receiver's secret in RDMAKIT_SECRET or --secret-file. It has printed the command",
    );
  }
  const { bytes, folders } = survey(sources, process.stderr.isTTY);
  const tally = new Tally();
  tally.total = bytes;
  const signal = interruptSignal();
  await using peer = await connectTransfer({
    ...host,
    localAddress: bind,
    device,
    tos,
    transport,
    secret,
    signal,
    timeout: CONNECT_MS,
  });
  using line = new ProgressLine();
  await using ring = new RingWriter(peer, signal);
  await ring.begin(() => line.update("Waiting for the receiver to finish another copy"));
  line.clear();
  using progress = new Progress(tally);
  await new Sender(ring, tally).send(sources, [...opened, ...folders]);
  const { rails } = peer;
  const to = formatAddress(host);
  const used = rails.filter(({ bytes }) => bytes > 0).map(({ device }) => device || "TCP");
  progress.report(
    `to ${to} over ${used.join(", ")}`,
    options.json && { to, rails: rails.map(({ error: _, ...rail }) => rail) },
  );
}

function run(words: string[], given: Options): Promise<void> {
  const options = { ...given, transport: checkTransport(given.transport, "--transport") };
  if (options.transport === "tcp" && (given.device ?? given.ibPort ?? given.tos) !== undefined) {
    throw new UsageError("--device, --ib-port and --tos have no effect on TCP");
  }
  return options.listen ? receiveInto(words, options) : sendTo(words, options);
}

export function define(command: Command): void {
  command
    .description(
      "Copy files and folders over every card, with checksums. " +
        "The sender must know the receiver's secret. A receiver that has none makes one, and prints the sender's command.",
    )
    .usage("[options] SOURCE... HOST[:PORT]\n       rdmakit cp [options] --listen FOLDER")
    .argument(
      "[arguments...]",
      `what to copy and then the receiver, whose port is ${DEFAULT_PORT} by default`,
    )
    .option("-l, --listen", "receive into a folder")
    .option("--once", "with --listen, exit after one copy")
    .option("-f, --force", "with --listen, replace files and links that exist")
    .addOption(
      new Option("--transport <name>", "default: $RDMAKIT_TRANSPORT, or else rdma").choices([
        "rdma",
        "tcp",
        "auto",
      ]),
    )
    .action(run);
  addSharedOptions(command, "port", "bind", "device", "ibPort", "tos", "secretFile", "json");
  addModes(command, MODES);
  addExamples(
    command,
    "rdmakit cp --listen incoming --once",
    "rdmakit cp --secret-file secret model.bin data 192.0.2.1",
    "rdmakit cp --transport auto --secret-file secret data node2",
  );
}
