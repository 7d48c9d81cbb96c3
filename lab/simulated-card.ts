// Builds the library in lab/card/, and lays out the files through which rdma-core finds the card that it plays.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { cached, digest } from "./cache.ts";
import { interfaceOf, labVariables, type SimulatedProvider } from "./network.ts";
import { type Activity, capture, findProgram } from "../tools/common/programs.ts";
import { parseIp } from "../util/ip-text.ts";

/**
 * What some cards and hosts do, and the simulated card does when asked:
 *
 * - `"no-guid"`: its node GUID is 0, as that of many virtual functions is.
 * - `"pinning"`: regions and queues must fit in the locked-memory limit, even with `CAP_IPC_LOCK`.
 * - `"busy-clock"`: the kernel is always in the middle of updating the clock page.
 * - `"real-time-clock"`: a queue that asks for wall-clock stamps gets seconds and nanoseconds in two halves.
 * - `"sends-only"`: an EFA has no reads and no writes, as on older instances.
 */
export type CardTrait = "no-guid" | "pinning" | "busy-clock" | "real-time-clock" | "sends-only";

/** Options of {@linkcode simulatedCard}. */
export interface SimulatedCardOptions extends Partial<Activity> {
  /** Which card it is: a ConnectX (the default) or an AWS EFA. */
  provider?: SimulatedProvider;
  /**
   * When the card executes a request. `"post"`, the default, does so before the post returns, which gives steady
   * figures. `"poll"` waits for the next poll, or 100 µs, so that memory is read late, as a real card reads it.
   */
  executes?: "post" | "poll";
  /** How many devices it has: 1 (the default) or 2. */
  cards?: number;
  /** Libraries to preload before the card's. By default those of this process. */
  preload?: string;
  /** How it departs from the usual card. */
  traits?: readonly CardTrait[];
}

/** A simulated card. Dispose of it once its processes have ended. */
export interface SimulatedCard extends Disposable {
  /** The variables that give the card to a child process, with the lab's usual ones. */
  env: Record<string, string>;
}

const LIBRARY = "libsimulated-card.so";
const FLAGS = "-std=gnu11 -O2 -flto -fno-strict-aliasing -fvisibility=hidden -fPIC -shared -pthread".split(
  " ",
);
const INSTALL = 'Install it with "apt-get install gcc libc6-dev libibverbs-dev ibverbs-providers librdmacm1"';

async function build(provider: SimulatedProvider, { signal, progress }: Partial<Activity>): Promise<string> {
  const folders = ["card", provider].map((name) => fileURLToPath(new URL(name, import.meta.url)));
  if (!existsSync(folders[0])) {
    throw new Error(
      "The simulated card needs C files that a compiled executable lacks. Run it from the package",
    );
  }
  const files = folders.flatMap((folder) => readdirSync(folder).sort().map((name) => join(folder, name)));
  const name = `${provider}-${
    digest(process.arch, ...FLAGS, ...files.map((file) => readFileSync(file, "utf8")))
  }`;
  const entry = await cached(name, async (draft) => {
    const compiler = findProgram("cc") ?? findProgram("gcc");
    if (compiler === undefined) throw new Error(`Cannot build the simulated card: cc is missing. ${INSTALL}`);
    progress?.("Compiling the simulated card");
    const sources = files.filter((file) => file.endsWith(".c"));
    const summarize = (complaint: string): string => {
      const header = /([\w/.-]+\.h)(?:: No such file|' file not found)/.exec(complaint)?.[1];
      const error = complaint.split("\n").find((line) => line.includes("error")) ?? complaint.trim();
      return `Cannot build the simulated card: ${header ? `${header} is missing. ${INSTALL}` : error}`;
    };
    const args = [...FLAGS, "-I", folders[1], ...sources, "-o", join(draft, LIBRARY)];
    await capture(compiler, args, { signal, summarize });
  });
  return join(entry, LIBRARY);
}

/** One device's files under sysfs's `class/`. Its GUID and GIDs repeat what the card's C files say. */
function deviceFiles(
  provider: SimulatedProvider,
  card: number,
  traits: readonly CardTrait[],
): Record<string, string> {
  const node = `infiniband_verbs/uverbs${card}`;
  const efa = provider === "efa";
  const device = `infiniband/${provider}_${card}`;
  const port = `${device}/ports/1`;
  const guid = `5054:00ff:fe00:0${card}01`;
  const files: Record<string, string> = {
    [`${node}/abi_version`]: "1",
    [`${node}/ibdev`]: `${provider}_${card}`,
    // The numbers of /dev/null, which stands in for the device's node.
    [`${node}/dev`]: "1:3",
    [`${device}/node_type`]: efa ? "7: unspecified" : "1: CA",
    [`${device}/node_guid`]: efa || traits.includes("no-guid") ? "0000:0000:0000:0000" : guid,
    [`${device}/fw_ver`]: "simulated",
    [`${device}/board_id`]: "simulated",
    // An EFA of the second generation or a ConnectX-6 Dx, by which libibverbs chooses the provider.
    [`${device}/device/modalias`]: efa ? "pci:v00001D0Fd0000EFA1sv0" : "pci:v000015B3d0000101Dsv0",
    [`${port}/state`]: "4: ACTIVE",
    [`${port}/phys_state`]: "5: LinkUp",
    [`${port}/link_layer`]: efa ? "Unknown" : "Ethernet",
    [`${port}/rate`]: "100 Gb/sec (4X EDR)",
    [`${port}/pkeys/0`]: "0xffff",
  };
  const { address, address6 } = interfaceOf(0, card);
  const local = `fe80::${guid}`;
  const gids = efa ? [local] : [local, `::ffff:${address}`, address6, "::"].flatMap((gid) => [gid, gid]);
  for (const [index, gid] of gids.entries()) {
    files[`${port}/gids/${index}`] = parseIp(gid)!.toHex().match(/..../g)!.join(":");
    files[`${port}/gid_attrs/types/${index}`] = index % 2 === 0 ? "IB/RoCE v1" : "RoCE v2";
    if (!efa) files[`${port}/gid_attrs/ndevs/${index}`] = "lo";
  }
  return files;
}

/** Makes a fresh simulated card, which the processes that get its variables share. */
export async function simulatedCard(options: SimulatedCardOptions = {}): Promise<SimulatedCard> {
  const { provider = "mlx5", cards = 1, executes = "post", traits = [] } = options;
  const { preload = process.env.LD_PRELOAD } = options;
  if (/[\s:]/.test(tmpdir())) {
    throw new Error(`Cannot preload the simulated card from ${tmpdir()}. Give TMPDIR no space and no colon`);
  }
  const library = await build(provider, options);
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-card-"));
  const write = (name: string, text: string): void => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), `${text}\n`);
  };
  write("sys/class/infiniband_verbs/abi_version", "6");
  if (provider === "mlx5") {
    write("sys/class/misc/rdma_cm/abi_version", "4");
    write("dev/infiniband/rdma_cm", "");
  }
  for (let card = 0; card < cards; card++) {
    for (const [name, text] of Object.entries(deviceFiles(provider, card, traits))) {
      write(`sys/class/${name}`, text);
    }
    write(`dev/infiniband/uverbs${card}`, "");
  }
  // A test opens the address daemon's ibacm.sock in the one, and cuts a device's link by naming it in the other.
  for (const name of ["run", "cut"]) mkdirSync(join(folder, name));
  // The cache's path may hold a space, which LD_PRELOAD cannot.
  symlinkSync(library, join(folder, LIBRARY));
  return {
    env: {
      ...labVariables({ host: 0, hosts: 1, cards }, provider),
      RDMAKIT_LAB_CARD: folder,
      RDMAKIT_LAB_CARD_EXECUTES: executes,
      RDMAKIT_LAB_CARD_TRAITS: traits.join(","),
      RDMAKIT_LAB_LAUNCHER: String(process.pid),
      SYSFS_PATH: join(folder, "sys"),
      LD_PRELOAD: [preload, join(folder, LIBRARY)].filter(Boolean).join(":"),
    },
    [Symbol.dispose]: () => rmSync(folder, { recursive: true, force: true }),
  };
}
