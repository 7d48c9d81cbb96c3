// The doctor's checks of what this process has been given: libraries, limits and the connection manager.
import { createCmChannel } from "../cm/channel.ts";
import { resolveOptions } from "../connection/options.ts";
import { RdmaError } from "../util/error.ts";
import { libc, libibverbs, type Library, librdmacm } from "../ffi/runtime/library.ts";
import { runtime } from "../ffi/runtime/current.ts";
import { lockedMemoryLimit, mayLockAnyAmount, pathExists } from "../ffi/libc/system.ts";
import { formatBytes } from "../util/check.ts";
import type { Device } from "../verbs/device/device.ts";
import { refusalOf } from "../verbs/device/diagnosis.ts";
import { failure, type Finding, install, passed, type Remedy, warning } from "./finding.ts";

const CM_NODE = "/dev/infiniband/rdma_cm";
const WITHOUT_CM = "Verbs work without it, but connect, listen and sockets do not";
const ADDRESS_DAEMON = ["/run/ibacm.sock", "/run/ibacm.port"];
/** The queues of a connection and of a socket, and the odd pages around them, as a ConnectX pins them. */
const QUEUES = { connection: 84 * 1024, socket: 30 * 1024 };
/** The buffers of a socket that has not grown. */
const QUIET_SOCKET = 28 * 1024;
/** Above this, a program that meets the limit has been written to pin a lot, and its error names the limit. */
const AMPLE_LOCKED_MEMORY = 1 << 30;

/** @internal The fault that keeps this process from calling C at all, if there is one. */
export function checkFfi(): Finding | undefined {
  try {
    libc.load();
    return undefined;
  } catch (error) {
    const remedy: Remedy = error instanceof RdmaError && error.code === "EACCES"
      ? { command: "deno run --allow-ffi ..." }
      : { command: `${process.versions.bun ? "bun" : "deno"} upgrade`, note: "on Linux with glibc" };
    return failure("no-ffi", error instanceof Error ? error.message : String(error), [remedy]);
  }
}

/** The loader's complaint about a library, without the advice that follows it. */
function loadFailure(library: Library): string | undefined {
  try {
    library.load();
    return undefined;
  } catch (error) {
    if (!(error instanceof RdmaError)) throw error;
    return error.message.replace(/\. Install it .*/, "");
  }
}

/** @internal */
export function checkLibraries(): Finding[] {
  const verbs = loadFailure(libibverbs);
  const cm = loadFailure(librdmacm);
  // librdmacm needs libibverbs, so it has nothing to add, and one command installs both.
  if (verbs !== undefined) {
    const remedies = install("libibverbs1 ibverbs-providers librdmacm1", "libibverbs librdmacm");
    return [failure("no-libibverbs", verbs, remedies)];
  }
  if (cm !== undefined) {
    return [warning("no-librdmacm", `${cm}. ${WITHOUT_CM}`, install("librdmacm1", "librdmacm"))];
  }
  return [passed("libraries", "libibverbs and librdmacm load")];
}

/** @internal */
export function checkConnectionManager(): Finding {
  const loaded = (): boolean => pathExists("/sys/class/misc/rdma_cm");
  const container = { command: `docker run --device ${CM_NODE} ...`, note: "for a container" };
  const refusal = loaded() ? refusalOf(CM_NODE) : undefined;
  if (refusal === "ENOENT") {
    return warning("no-cm-node", `The connection manager's ${CM_NODE} is missing. ${WITHOUT_CM}`, [
      container,
      { command: "udevadm trigger --action=add --subsystem-match=misc", note: "on a host" },
    ]);
  }
  if (refusal === "EACCES" || refusal === "EPERM") {
    return warning("cm-denied", `This process may not open ${CM_NODE}. ${WITHOUT_CM}`, [
      { command: `chmod a+rw ${CM_NODE}`, note: "on a host" },
      container,
    ]);
  }
  try {
    // Worth trying even without the module, because asking for it can make the kernel load it.
    createCmChannel().close();
    return passed("connection-manager", "The connection manager opens");
  } catch (error) {
    if (!(error instanceof RdmaError)) throw error;
    return loaded()
      ? warning("cm-unusable", error.message, [{ command: "dmesg | tail", note: "may show the cause" }])
      : warning("no-cm-module", `The kernel's connection manager is not loaded. ${WITHOUT_CM}`, [
        { command: "modprobe rdma_ucm", note: "on the host" },
      ]);
  }
}

/** @internal librdmacm asks the address daemon for every route, with no time limit, on the thread that connects. */
export function checkAddressDaemon(): Finding[] {
  const path = ADDRESS_DAEMON.find(pathExists);
  if (path === undefined) return [];
  return [warning(
    "address-daemon",
    `The address daemon ibacm is set up here (${path}). Every connect waits for its answer, and while it gives ` +
      "none the event loop stands still and no timeout fires",
    [{
      command: "systemctl disable --now ibacm.socket ibacm.service",
      note: "unless the fabric relies on its cache",
    }],
  )];
}

/** @internal */
export const LOCKED_MEMORY_REMEDIES: Remedy[] = [
  { command: "ulimit -l unlimited", note: "in this shell, if the hard limit allows" },
  { command: "echo '* - memlock unlimited' > /etc/security/limits.d/rdma.conf", note: "for later logins" },
  { command: "docker run --ulimit memlock=-1 ...", note: "for a container" },
];

/** How many connections or sockets a limit holds, with the default sizes. */
function capacityOf(limit: number): string {
  const { receives, copyPoolSize } = resolveOptions({});
  const idle = receives.count * receives.size + QUEUES.connection;
  const fit = (bytes: number): number => Math.floor(limit / bytes);
  return `With default sizes it holds about ${fit(idle + copyPoolSize)} connections ` +
    `(${fit(idle)} if none sends unregistered bytes), or ${fit(QUIET_SOCKET + QUEUES.socket)} quiet sockets`;
}

/** @internal */
export function checkLockedMemory(): Finding {
  const limit = lockedMemoryLimit();
  if (limit === Infinity) return passed("locked-memory", "There is no limit on locked memory");
  const fact = `The locked-memory limit is ${formatBytes(limit)}`;
  if (mayLockAnyAmount()) {
    return passed("locked-memory", `${fact}, but CAP_IPC_LOCK lifts it for this process`);
  }
  if (limit >= AMPLE_LOCKED_MEMORY) return passed("locked-memory", `${fact}. ${capacityOf(limit)}`);
  return warning(
    "low-locked-memory",
    `${fact}. All registered memory and queues must fit in it. ${capacityOf(limit)}`,
    LOCKED_MEMORY_REMEDIES,
  );
}

/** @internal */
export function checkFastCalls(device: Device): Finding {
  const { name, version } = runtime();
  const where = `${name === "bun" ? "Bun" : "Deno"} ${version}`;
  if (device.fastCalls) return passed("fast-calls", `Post and poll take the fast call path of ${where}`);
  return warning(
    "slow-calls",
    `Post and poll take the slow call path of ${where}, which adds microseconds to each. ` +
      "The fast one needs /proc, memfd_create and glibc 2.28",
    [{ command: "mount -t proc proc /proc" }, { command: "bun run ...", note: "Bun needs none of them" }],
  );
}
