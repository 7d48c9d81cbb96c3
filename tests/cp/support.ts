import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { connectTransfer } from "../../protocols/transfer/mod.ts";
import { RingWriter } from "../../tools/cp/ring-writer.ts";
import { address } from "../support/environment.ts";
import { runCli, scriptCommand, start } from "../support/process.ts";

export { noise } from "../transfer/support.ts";

export const secret = "a secret of the tests";
export const env = { RDMAKIT_SECRET: secret };

const scratch = fs.mkdtempSync(join(tmpdir(), "rdmakit-cp-"));
after(() => fs.rmSync(scratch, { recursive: true, force: true }));
export const newFolder = () => fs.mkdtempSync(join(scratch, "f"));

/** Starts the receiving command. `shell` is a line in which "$@" is that command. */
export async function listen(folder, flags = [], { shell = 'exec "$@"', ...options } = {}) {
  const command = scriptCommand("cli/main.ts", ["cp", "--listen", folder, "--port", "0", ...flags]);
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
