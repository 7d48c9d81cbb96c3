// Installs what is missing, and does nothing when nothing is.

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

/** The checkout. */
export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

const arm = process.arch === "arm64";
const rdma = ["libibverbs1", "librdmacm1", "ibverbs-providers"];
const lab = [arm ? "qemu-system-arm" : "qemu-system-x86", "busybox-static", "kmod", "iproute2"];
const bench = [...rdma, "perftest"];
const peers = ["ibverbs-utils", "rdmacm-utils", "tshark", "libpcap0.8", "curl", "git", "python3-pyverbs"];
const middleware = ["ucx-utils", "libfabric-bin"];
const tracers = ["strace"];
// redis-tools has the server's program without its service. The tests start both servers themselves.
const servers = ["postgresql", "redis-tools", "openssl"];
const simulatedCard = [...rdma, "gcc", "libc6-dev", "libibverbs-dev"];
const compilers = ["librdmacm-dev", "libpcap0.8-dev", "make", "xz-utils"];
const cross = arm ? [] : ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];

/** Debian packages, by what they are for. */
export const PACKAGES = {
  rdma,
  lab,
  bench,
  simulatedCard,
  test: [
    ...new Set([
      ...bench,
      ...lab,
      ...simulatedCard,
      ...peers,
      ...middleware,
      ...tracers,
      ...servers,
      ...compilers,
      ...cross,
    ]),
  ],
};

/** Whether the kernel knows an RDMA device. */
export function hasDevice() {
  return existsSync("/sys/class/infiniband") && readdirSync("/sys/class/infiniband").length > 0;
}

/** Runs a program with its output on standard error, which leaves standard output to the task. */
function succeeds([program, ...args]) {
  return spawnSync(program, args, { cwd: ROOT, stdio: ["inherit", 2, 2] }).status === 0;
}

function works(program, ...args) {
  try {
    return spawnSync(program, args, { stdio: "ignore" }).status === 0;
  } catch {
    return false;
  }
}

/** Installed packages and the names that they provide, such as libpcap0.8 from libpcap0.8t64. */
function installedPackages() {
  const format = "${db:Status-Status} ${Package} ${Provides}\\n";
  const { stdout } = spawnSync("dpkg-query", ["-W", "-f", format], { encoding: "utf8", maxBuffer: 1 << 26 });
  const lines = stdout.split("\n").filter((line) => line.startsWith("installed "));
  return new Set(lines.flatMap((line) => line.split(/[ ,]+/)));
}

/** The lab downloads its kernel through apt, and container images come with apt's lists deleted. */
function lacksKernelListing() {
  const name = arm ? "linux-image-arm64" : "linux-image-amd64";
  const lists = "/var/lib/apt/lists";
  const listed = existsSync(lists) && readdirSync(lists).some((file) => file.includes("_Packages"));
  return !listed && !works("apt-cache", "show", name);
}

/** Installs those of `wanted` that are missing, or throws a list of them. */
export function installPackages(wanted) {
  if (!works("dpkg-query", "--version")) {
    console.error(`This is not Debian, so make sure of the equivalents of: ${wanted.join(" ")}`);
    return;
  }
  const installed = installedPackages();
  const missing = wanted.filter((name) => !installed.has(name));
  if (missing.length === 0 && !(wanted.includes(lab[0]) && lacksKernelListing())) return;

  const sudo = process.getuid() === 0 ? [] : process.stdin.isTTY ? ["sudo"] : ["sudo", "-n"];
  const apt = [...sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
  const install = ["install", "-y", "--no-install-recommends", ...missing];
  console.error(
    missing.length > 0 ? `Installing system packages: ${missing.join(" ")}` : "Updating apt's lists",
  );
  if (sudo.length === 0 || works("sudo", "--version")) {
    // One unreachable source fails the update, yet the packages may all come from the others.
    succeeds([...apt, "update"]);
    if (missing.length > 0 && succeeds([...apt, ...install])) return;
  }
  if (missing.length === 0) return;
  throw new Error(
    `Cannot install system packages. As root, run:\n  apt-get update && apt-get ${install.join(" ")}`,
  );
}

function manifest(folder) {
  const path = join(folder, "package.json");
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
}

/** Installs the npm packages unless each is there at its pinned version. */
export function installModules() {
  const { dependencies, devDependencies } = manifest(ROOT);
  const pinned = Object.entries({ ...dependencies, ...devDependencies });
  const complete = () =>
    pinned.every(([name, version]) => manifest(join(ROOT, "node_modules", name)).version === version) &&
    ["deno", "bun"].every((name) => works(join(ROOT, "node_modules/.bin", name), "--version"));
  if (complete()) return;
  console.error("Installing npm packages");
  if (works("npm", "--version")) succeeds(["npm", "ci", "--include=dev", "--no-audit", "--no-fund"]);
  else if (process.versions.bun) succeeds([process.execPath, "install", "--no-save"]);
  else if (process.versions.deno) succeeds([process.execPath, "install", "--allow-scripts=npm:deno,npm:bun"]);
  if (!complete()) throw new Error(`Cannot install the npm packages. Run "npm ci" to see why`);
}
