// Simulated cards with traits, for a test that runs a child on one, and memory like a GPU's.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { libc } from "../../ffi/runtime/library.ts";
import { cString } from "../../ffi/runtime/memory.ts";
import { type CardTrait, simulatedCard } from "../../lab/mod.ts";
import type { Access, ProtectionDomain } from "../../verbs/mod.ts";
import { type Child, type Outcome, scriptCommand, start } from "./process.ts";

/** A fresh card. With `lockedMemory`, a multiple of 1,024 bytes, its children must fit in that, root or not. */
export async function cardWith(
  options: { provider?: "efa"; cards?: number; traits?: CardTrait[]; lockedMemory?: number },
) {
  const { provider, cards, traits = [], lockedMemory } = options;
  const limited = lockedMemory !== undefined;
  const card = await simulatedCard({
    provider,
    cards,
    executes: "poll",
    preload: "",
    traits: limited ? [...traits, "pinning"] : traits,
  });
  const unprivileged = process.getuid!() === 0 ? ["setpriv", "--bounding-set", "-ipc_lock"] : [];
  const prefix = limited ? ["prlimit", `--memlock=${lockedMemory}`, ...unprivileged] : [];
  function startOnCard(script: string, args: string[] = [], timeout = 60_000): Child {
    const [program, ...rest] = [...prefix, ...scriptCommand(script, args)];
    return start(program, rest, { env: card.env, timeout });
  }
  return {
    ...card,
    /** Where librdmacm looks for the address daemon on this card. Nothing listens there unless the test does. */
    ibacmPath: join(card.env.RDMAKIT_LAB_CARD, "run/ibacm.sock"),
    /** Starts a script, given relative to the checkout, on this card. */
    start: startOnCard,
    /** Runs one to its end. */
    run(script: string, args: string[] = [], timeout = 60_000): Promise<Outcome> {
      return startOnCard(script, args, timeout).finished;
    },
  };
}

/**
 * Has a simulated device's link lose everything from now on, with no event at either end, until `restore()` or the
 * end of a `using`. `env` is that of the card, if it is not this process's.
 */
export function cutLink(device: string, env = process.env) {
  const file = join(env.RDMAKIT_LAB_CARD!, "cut", device);
  // The card looks at its links every 20 ms, and whenever a process opens it.
  const takeEffect = () => execFileSync("ibv_devinfo", ["-d", device], { env: { ...process.env, ...env } });
  function restore(): void {
    rmSync(file, { force: true });
    takeEffect();
  }
  writeFileSync(file, "");
  takeEffect();
  return { restore, [Symbol.dispose]: restore };
}

const memfdCreate = libc.bind("memfd_create", ["pointer", "u32"], "i32");
const ftruncate = libc.bind("ftruncate", ["i32", "size"], "i32");
const pread = libc.bind("pread", ["i32", "pointer", "size", "size"], "size");
const pwrite = libc.bind("pwrite", ["i32", "pointer", "size", "size"], "size");
const close = libc.bind("close", ["i32"], "i32");

/**
 * A dma-buf for the simulated card and the stand-in. The processor crashes if it touches the region's address, so
 * `read` and `write` go through the descriptor, as a copy to or from a GPU would.
 */
export function deviceMemory(pd: ProtectionDomain, length: number, access: Access = {}) {
  const fd = memfdCreate(cString("device-memory"), 1);
  assert.equal(ftruncate(fd, length), 0);
  const region = pd.registerDmabuf({ fd, length }, access);
  return {
    fd,
    region,
    read(offset = 0, count = length - offset): Uint8Array {
      const bytes = new Uint8Array(new ArrayBuffer(count));
      assert.equal(pread(fd, bytes, count, offset), count);
      return bytes;
    },
    write(bytes: Uint8Array, offset = 0): void {
      assert.equal(pwrite(fd, bytes, bytes.length, offset), bytes.length);
    },
    [Symbol.dispose](): void {
      region.close();
      close(fd);
    },
  };
}
