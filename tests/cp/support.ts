import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after } from "node:test";
import { sourcesOf } from "../../cli/cp-sources.ts";
import { connectTransfer } from "../../protocols/transfer/mod.ts";
import { Receiver } from "../../tools/cp/receiver.ts";
import { RingWriter } from "../../tools/cp/ring-writer.ts";
import { Sender } from "../../tools/cp/sender.ts";
import { survey } from "../../tools/cp/sources.ts";
import { Tally } from "../../tools/cp/tally.ts";
import { address, onEfa } from "../support/environment.ts";
import { runCli, scriptCommand, start } from "../support/process.ts";

export { noise } from "../transfer/support.ts";

export const secret = "a secret of the tests";
export const env = { RDMAKIT_SECRET: secret };

const scratch = fs.mkdtempSync(join(tmpdir(), "rdmakit-cp-"));
after(() => bash("/", `chmod -R u+rwx ${scratch}; rm -r ${scratch}`));
export const newFolder = () => fs.mkdtempSync(join(scratch, "f"));

/** Starts the receiving command. `shell` is a line in which "$@" is that command. */
export async function listen(folder, flags = [], { shell = 'exec "$@"', ...options } = {}) {
  const command = scriptCommand("cli/main.ts", ["cp", "--listen", folder, "--port", "0", ...flags], options);
  const child = start("sh", ["-c", shell, "sh", ...command], { env, ...options });
  await child.waitFor(/Listening on .*\n/);
  const port = Number(/:(\d+)\n/.exec(child.stderr)[1]);
  return Object.assign(child, { port, host: `${address}:${port}` });
}

export const cp = (args, options = {}) => runCli(["cp", ...args], { env, ...options });

/** A sender of the test's own, once the receiver has taken it on. */
export async function begin({ port }) {
  await using stack = new AsyncDisposableStack();
  const peer = stack.use(await connectTransfer({ hostname: address, port, secret }));
  const ring = stack.use(new RingWriter(peer, AbortSignal.timeout(60_000)));
  await ring.begin();
  async function part(kind, bytes = new Uint8Array(0)) {
    (await ring.slot()).set(bytes);
    return await ring.send(kind, bytes.length);
  }
  return Object.assign(stack.move(), { peer, ring, part });
}

/** Runs a line of bash in a folder, and gives its output with a character for each byte. */
export function bash(cwd, script) {
  return execFileSync("bash", ["-e"], { cwd, input: script, env: { ...process.env, LC_ALL: "C" } }).toString(
    "latin1",
  );
}

/** All that a copy keeps of what is in a folder, as find and cksum see it. Times are cut to the millisecond. */
export function snapshot(folder) {
  const script = `find . -mindepth 1 -printf '%y %m %T@ %p -> %l\\0'; find . -type f -exec cksum -z {} +`;
  return bash(folder, script).split("\0").map((line) => line.replace(/^(\w \d+ -?\d+\.\d{3})\d+/, "$1"))
    .sort();
}

/**
 * One copy with both ends in this process. `stop` is `{ end, after }`: that end is interrupted after so many parts.
 * It resolves to the sender's tally, with an `error` if it failed.
 */
export async function copyHere(paths, folder, { force = false, stop, onPart = () => {} } = {}) {
  const ends = { sender: new AbortController(), receiver: new AbortController() };
  await using receiver = new Receiver({ port: 0, secret, hostname: onEfa ? address : undefined });
  const received = receiver.copies({ folder, force }, ends.receiver.signal).next();
  await using peer = await connectTransfer({
    hostname: address,
    port: receiver.addr.port,
    secret,
    ackTimeout: 10,
  });
  const tally = new Tally();
  try {
    await using ring = new RingWriter(peer, ends.sender.signal);
    let parts = 0;
    ring.send = (kind, length) => {
      const result = RingWriter.prototype.send.call(ring, kind, length);
      if (++parts === stop?.after) result.then(() => ends[stop.end].abort(new Error("Stopped")), () => {});
      onPart(kind, parts);
      return result;
    };
    await ring.begin();
    const { sources, opened } = sourcesOf(paths);
    await new Sender(ring, tally).send(sources, [...opened, ...survey(sources).folders]);
  } catch (error) {
    tally.error = error.message;
  }
  await (await received).value.failure;
  return Object.assign(tally, { rails: peer.rails });
}
