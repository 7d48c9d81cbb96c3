// What a bug report needs to know of the software and the limits. It reads files, so that it works without FFI too.
// Each fact is picked by name: no variable's value, command line, host name or user name gets in.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import process from "node:process";

/** @internal Facts by section, each as text. One that the host does not give is left out. */
export type HostFacts = Record<"versions" | "limits" | "container", Record<string, string | undefined>>;

const PROVIDER = /^lib(\w+-rdmav\d+|mlx[45]|efa|mana|hns|ionic)\.so/;
const RDMA_MODULE =
  /^(ib_|iw_|rdma|mlx|irdma$|bnxt_re$|qedr$|efa$|erdma$|hfi1$|hns_roce|mana_ib$|siw$|nvidia_peermem$)/;
const CAPABILITIES = { CAP_NET_RAW: 13n, CAP_IPC_LOCK: 14n };

function read(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return undefined;
  }
}

function list(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

function words(items: readonly (string | false | undefined)[]): string {
  return items.filter(Boolean).join(", ") || "none";
}

/** The paths of the loaded libraries whose names match. */
function loaded(pattern: RegExp): string[] {
  const paths = new Set(read("/proc/self/maps")?.match(/\/.*/g));
  return [...paths].filter((path) => pattern.test(basename(path))).sort();
}

/** A folder that may be a user's is not named. */
function libraries(pattern: RegExp): string {
  const shown = (path: string): string =>
    /^\/(usr|lib|lib64)\//.test(path) ? path : `${basename(path)} (not the system's)`;
  return words(loaded(pattern).map(shown));
}

function versions(): HostFacts["versions"] {
  const verbs = libraries(/^libibverbs\.so/);
  const { bun, deno } = process.versions;
  const modules = (read("/proc/modules")?.match(/^\w+/gm) ?? []).filter((name) => RDMA_MODULE.test(name));
  return {
    runtime: bun === undefined ? `Deno ${deno}` : `Bun ${bun}`,
    kernel: read("/proc/sys/kernel/osrelease"),
    architecture: process.arch,
    distribution: /^PRETTY_NAME="?(.*?)"?$/m.exec(read("/etc/os-release") ?? "")?.[1],
    // The file's name ends in the release, as in libibverbs.so.1.14.44.0.
    rdmaCore: /\.so\.1\.\d+\.(\d+(\.\d+)*)/.exec(verbs)?.[1] ?? "unknown",
    libibverbs: verbs,
    librdmacm: libraries(/^librdmacm\.so/),
    loadedProviders: words(loaded(PROVIDER).map((path) => basename(path).replace(/^lib|\.so$/g, ""))),
    installedProviders: words(list("/etc/libibverbs.d").map((name) => basename(name, ".driver"))),
    kernelModules: words(
      modules.sort().map((name) => `${name} ${read(`/sys/module/${name}/version`) ?? ""}`.trim()),
    ),
  };
}

function limits(status: string | undefined): HostFacts["limits"] {
  const table = read("/proc/self/limits") ?? "";
  const group = /^0::(.*)/m.exec(read("/proc/self/cgroup") ?? "")?.[1];
  const limit = (name: string): string | undefined =>
    new RegExp(`^Max ${name} +(\\S+) +(\\S+)`, "m").exec(table)?.slice(1).join(" soft, ").concat(" hard");
  const ofGroup = (file: string): string | undefined =>
    read(`/sys/fs/cgroup${group ?? ""}/${file}`)?.replaceAll("\n", "; ") || undefined;
  const held = BigInt(`0x${/^CapEff:\s*([\da-f]+)$/m.exec(status ?? "")?.[1] ?? 0}`);
  return {
    lockedMemoryBytes: limit("locked memory"),
    openFiles: limit("open files"),
    capabilities: status &&
      words(Object.entries(CAPABILITIES).map(([name, bit]) => (held >> bit & 1n) === 1n && name)),
    cgroupMemory: ofGroup("memory.max"),
    cgroupRdma: ofGroup("rdma.max"),
  };
}

function container(status: string | undefined): HostFacts["container"] {
  const { env } = process;
  const users = read("/proc/self/uid_map");
  const shared = read("/sys/module/ib_core/parameters/netns_mode");
  const yes = (fact: boolean): string => fact ? "yes" : "no";
  return {
    signsOf: words([
      existsSync("/.dockerenv") && "Docker",
      existsSync("/run/.containerenv") && "Podman",
      existsSync("/.singularity.d") && "Apptainer",
      "KUBERNETES_SERVICE_HOST" in env && "Kubernetes",
      "SLURM_JOB_ID" in env && "Slurm",
      "RDMAKIT_LAB_CARD" in env ? "the simulated card" : "RDMAKIT_LAB_HOST" in env && "the lab",
    ]),
    root: status && yes(/^Uid:\s+\d+\s+0\s/m.test(status)),
    userNamespace: users && yes(!/^0\s+0\s+4294967295$/.test(users)),
    seccomp: status && yes(/^Seccomp:\s*[12]/m.test(status)),
    rdmaNamespaceMode: shared && (shared === "N" ? "exclusive" : "shared"),
    deviceNodes: words(list("/dev/infiniband")),
  };
}

/** @internal The libraries are those loaded so far, so call it after the doctor's checks. */
export function describeHost(): HostFacts {
  const status = read("/proc/self/status");
  return { versions: versions(), limits: limits(status), container: container(status) };
}
