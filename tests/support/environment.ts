// Tells a test where it is running. scripts/test.ts and the lab set the variables that this reads.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

export type Runtime = "deno" | "bun";

/**
 * `host` has no device, `standin` has the strict stand-in, `mlx5` the simulated ConnectX, `efa` two simulated EFAs
 * and `lab` a real kernel's provider. `card` is the user's.
 */
export type Place = "host" | "standin" | "mlx5" | "efa" | "lab" | "card";

const { env } = process;

/** The checkout. */
export const root: string = resolve(dirname(fileURLToPath(import.meta.url)), "../..");

export const runtime: Runtime = process.versions.bun ? "bun" : "deno";

const labPlace = ["mlx5", "efa"].find((name) => name === env.RDMAKIT_LAB_PROVIDER) ?? "lab";
export const place = (env.RDMAKIT_TEST_PLACE ?? (env.RDMAKIT_LAB_HOST ? labPlace : "host")) as Place;
export const onStandIn: boolean = place === "standin";
export const onSimulatedCard: boolean = place === "mlx5";
export const onEfa: boolean = place === "efa";
export const inLab: boolean = place === "lab";
export const onCard: boolean = place === "card";
/** Whether the device is Soft-iWARP. `inLab` is true as well. */
export const onIwarp: boolean = inLab && env.RDMAKIT_LAB_PROVIDER === "siw";

/** Whether the run has `--whole`. */
export const whole: boolean = env.RDMAKIT_TEST_WHOLE !== undefined;

/** Whether this is a guest that leaves to the simulated card what needs no real kernel. */
export const abridged: boolean = inLab && !whole;

/** Options of a test that proves as much on the simulated card, where it is far quicker. It knows no iWARP. */
export const notInGuests = { skip: abridged && !onIwarp && "it runs on the simulated card" };

/** Options of a test that needs what the simulated card lacks, such as `rdma resource` or a datagram id. */
export const needsKernel = { skip: onSimulatedCard && "it needs a real kernel" };

/** Options of a test that counts on the lab's own device, addresses or rights. */
export const onlyInLab = { skip: !inLab && "it needs a guest of the lab" };

/** Options of a test that needs what iWARP lacks. With `retries`, a message waits for a buffer and a refusal has a status. */
export function needs(
  feature: "immediate data" | "atomics" | "datagrams" | "retries",
  others = { skip: false },
) {
  return { skip: (onIwarp && `iWARP has no ${feature}`) || others.skip };
}

/** The device to open. Undefined on the stand-in, where `openDevice(deviceName)` takes the default. */
export const deviceName: string | undefined = onStandIn
  ? undefined
  : env.RDMAKIT_TEST_DEVICE ?? env.RDMAKIT_LAB_DEVICE;

/** The network interface under the device. */
export const interfaceName: string = env.RDMAKIT_LAB_INTERFACE ?? cardInterface() ?? "lo";

/** Addresses of this host that the connection manager resolves to the device. */
export const address: string = env.RDMAKIT_LAB_ADDRESS ?? env.RDMAKIT_TEST_ADDRESS ?? ownAddress("IPv4") ??
  "127.0.0.1";
export const address6: string = env.RDMAKIT_LAB_ADDRESS6 ?? ownAddress("IPv6") ?? "::1";

/** The other host of a pair; elsewhere this one. */
export const peerAddress: string = env.RDMAKIT_LAB_PEER ?? address;
export const peerAddress6: string = env.RDMAKIT_LAB_PEER6 ?? address6;

/** This host's other card, in the groups `mlx5rails`, `efa`, `rails` and `siwpair`. */
export const secondCard = env.RDMAKIT_LAB_SECOND_DEVICE === undefined ? undefined : {
  deviceName: env.RDMAKIT_LAB_SECOND_DEVICE,
  interfaceName: env.RDMAKIT_LAB_SECOND_INTERFACE!,
  address: env.RDMAKIT_LAB_SECOND_ADDRESS!,
  address6: env.RDMAKIT_LAB_SECOND_ADDRESS6!,
  peerAddress: env.RDMAKIT_LAB_SECOND_PEER!,
  peerAddress6: env.RDMAKIT_LAB_SECOND_PEER6!,
};

/** 0 or 1 in a pair; elsewhere 0. */
export const hostIndex: number = Number(env.RDMAKIT_LAB_HOST ?? 0);

function cardInterface(): string | undefined {
  const folder = `/sys/class/infiniband/${deviceName}`;
  if (!onCard) return undefined;
  try {
    return readFileSync(`${folder}/ports/1/gid_attrs/ndevs/0`, "utf8").trim();
  } catch {
    // InfiniBand GIDs name no interface, but the card has one for IPoIB.
    return existsSync(`${folder}/device/net`) ? readdirSync(`${folder}/device/net`)[0] : undefined;
  }
}

function ownAddress(family: string): string | undefined {
  if (!onCard) return undefined;
  const entries = networkInterfaces()[interfaceName] ?? [];
  return entries.find((entry) => entry.family === family && !entry.address.startsWith("fe80"))?.address;
}

/** Where the runner puts compiled fixtures. */
const fixtureFolder = join(root, ".build/fixtures");

/**
 * The program built from `tests/fixtures/NAME.c`, or the folder that holds the library built from
 * `tests/fixtures/NAME/`. Throws the compiler's words if it did not build.
 */
export function fixture(name: string): string {
  const path = join(fixtureFolder, name);
  if (existsSync(`${path}.error`)) {
    throw new Error(`The fixture ${name} does not compile:\n${readFileSync(`${path}.error`, "utf8")}`);
  }
  if (!existsSync(path)) {
    throw new Error(`The fixture ${name} is not built. Run tests with "npm test -- FILE"`);
  }
  return path;
}

/** Runs a full collection. Finalizers follow on a later turn of the event loop. */
export function collectGarbage(): void {
  const globals = globalThis as { gc?: () => void; Bun?: { gc(now: boolean): void } };
  if (globals.Bun !== undefined) globals.Bun.gc(true);
  else if (globals.gc !== undefined) globals.gc();
  else throw new Error("Garbage collection is not exposed. Run Deno with --v8-flags=--expose-gc");
}

/** Throws outside the lab. A test that disturbs a device, a limit or a network calls it first. */
export function requireLab(): void {
  if (!inLab || env.RDMAKIT_LAB_HOST === undefined) throw new Error("This test may only run in the lab");
}

/** Bytes on V8. JavaScriptCore updates its bytes only when it collects, but counts objects at any time. */
export function allocated(): number {
  if (runtime === "deno") return process.memoryUsage().heapUsed;
  const counts: number[] = Object.values(process.getBuiltinModule("bun:jsc").heapStats().objectTypeCounts);
  return 16 * counts.reduce((sum, count) => sum + count);
}
