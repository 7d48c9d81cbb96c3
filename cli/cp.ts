// rdmakit cp: files and folders over every rail.

import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import process from "node:process";
import { type Command, InvalidArgumentError } from "commander";
import { connectTransfer, listenTransfer } from "../protocols/transfer/mod.ts";
import { serve } from "../tools/cp/receiver.ts";
import { RingWriter } from "../tools/cp/ring-writer.ts";
import { measure, send, type Sources } from "../tools/cp/sender.ts";
import { localAddress } from "./local-end.ts";
import {
  addExamples,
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
import { note, ProgressLine } from "./output.ts";
import { Progress } from "./progress.ts";

interface Options extends SharedOptions {
  listen?: boolean;
  once?: boolean;
  force?: boolean;
}

const DEFAULT_PORT = 7473;
/** A receiver answers late while its disk holds it up. */
const CONNECT_MS = 30_000;

async function receiveInto(words: string[], options: Options): Promise<void> {
  const [folder] = words, { port = DEFAULT_PORT, device, tos, force = false } = options;
  if (words.length !== 1) throw new UsageError("--listen takes one folder, and no host");
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`${folder} is not a folder. Make it first`);
  }
  const signal = interruptSignal();
  await using server = listenTransfer({ port, hostname: localAddress(options), device, tos });
  const copies = serve(server, { folder, force, signal, newTally: () => new Progress() });
  process.stderr.write(`Listening on ${formatAddress(server.addr)}\n`);
  for await (const { from, progress, error } of copies) {
    signal.throwIfAborted();
    if (error === undefined) progress.report(`from ${from}`, options.json && { from });
    else if (options.once) throw new Error(error);
    else process.stderr.write(`The copy from ${from} failed: ${error}\n`);
    if (options.once) return;
  }
}

function destination(text: string, options: Options): Required<Address> {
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

/** Links that are named here are followed. Those inside a folder are copied as links. */
function sourcesOf(paths: string[]): Sources {
  const sources: Sources = new Map();
  for (const path of paths) {
    const name = basename(resolve(path));
    if (name === "" || path === "") throw new UsageError(`"${path}" has no name to copy it under`);
    if (sources.has(name)) throw new UsageError(`Two sources are called ${name}`);
    sources.set(name, path);
  }
  return new Map([...sources].map(([name, path]) => [name, realpathSync(path)]));
}

async function sendTo(words: string[], options: Options): Promise<void> {
  const { bind, device, tos } = options;
  if (options.once || options.force) {
    throw new UsageError(
      `${options.once ? "--once" : "--force"} is the receiver's choice. Give it with --listen`,
    );
  }
  if (words.length < 2) throw new UsageError("Name what to copy and then a host, or use --listen");
  const host = destination(words[words.length - 1], options);
  if (localAddress(options) !== bind) {
    throw new UsageError("A sender uses every port of its device. Name the device without a port");
  }
  const sources = sourcesOf(words.slice(0, -1)), total = measure(sources), signal = interruptSignal();
  await using peer = await connectTransfer({
    ...host,
    localAddress: bind,
    device,
    tos,
    signal,
    timeout: CONNECT_MS,
  });
  using line = new ProgressLine();
  await using ring = await RingWriter.open(
    peer,
    signal,
    () => line.update("Waiting for the receiver to finish another copy"),
  );
  line.clear();
  using progress = new Progress(total);
  await send(sources, ring, progress);
  const { rails } = peer, to = formatAddress(host);
  progress.report(
    `to ${to} over ${rails.filter(({ bytes }) => bytes > 0).map(({ device }) => device).join(", ")}`,
    options.json && { to, rails: rails.map(({ error: _, ...rail }) => rail) },
  );
}

export function define(command: Command): void {
  command
    .description(
      "Copy files and folders over every card, with checksums. " +
        "Nothing authenticates the sender: whoever reaches the port can put files in the receiver's folder.",
    )
    .usage("[options] SOURCE... HOST[:PORT]\n       rdmakit cp [options] --listen FOLDER")
    .argument(
      "[arguments...]",
      `what to copy and then the receiver, whose port is ${DEFAULT_PORT} by default`,
    )
    .option("-l, --listen", "receive into a folder")
    .option("--once", "with --listen, exit after one copy")
    .option("-f, --force", "with --listen, replace files and links that exist")
    .action((words: string[], options: Options) => (options.listen ? receiveInto : sendTo)(words, options));
  addSharedOptions(command, "port", "bind", "device", "ibPort", "tos", "json");
  addExamples(command, "rdmakit cp --listen incoming --once", "rdmakit cp model.bin data 192.0.2.1");
}
