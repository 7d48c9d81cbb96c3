/** Why a device that the kernel knows cannot be opened. */
export type DeviceProblemId =
  | "no-libibverbs"
  | "no-uverbs-module"
  | "no-device-node"
  | "no-provider"
  | "device-denied"
  | "device-unusable";

/** The name of a finding. Scripts may rely on these, unlike the messages. Later versions may add more. */
export type FindingId =
  // Checks that passed
  | "libraries"
  | "devices"
  | "port"
  | "connection-manager"
  | "locked-memory"
  | "fast-calls"
  | "transfer"
  // Faults
  | DeviceProblemId
  | "no-ffi"
  | "no-librdmacm"
  | "no-kernel-support"
  | "no-card"
  | "no-driver"
  | "no-such-device"
  | "port-down"
  | "no-subnet-manager"
  | "no-gid"
  | "no-ip-address"
  | "roce-v1"
  | "interface-hidden"
  | "small-mtu"
  | "no-ipoib"
  | "limited-partition"
  | "no-guid"
  | "datagrams-only"
  | "no-reads"
  | "no-writes"
  | "shared-subnet"
  | "no-cm-module"
  | "no-cm-node"
  | "cm-denied"
  | "cm-unusable"
  | "address-daemon"
  | "low-locked-memory"
  | "slow-calls"
  | "transfer-failed"
  | "transfer-not-tried";

/** A command that mends a fault, or that shows its cause where no command can mend it. */
export interface Remedy {
  /** A shell command. Most need root. Words in capitals, and `...`, are for you to fill in. */
  readonly command: string;
  /** When it applies, or what it does. */
  readonly note?: string;
}

/** The result of one check of {@link diagnose}. */
export interface Finding {
  /** Its stable name. */
  readonly id: FindingId;
  /** An error stops RDMA on the device that was tested. A warning limits it, or concerns another device. */
  readonly severity: "ok" | "warning" | "error";
  /** What was found. */
  readonly message: string;
  /** The devices that it is about. Empty if it is about the host or the process. */
  readonly devices: readonly string[];
  /** What to do. Empty if the check passed. */
  readonly remedies: readonly Remedy[];
}

/** @internal A check that passed. */
export function passed(id: FindingId, message: string, devices: string[] = []): Finding {
  return { id, severity: "ok", message, devices, remedies: [] };
}

/** @internal A fault that limits RDMA. */
export function warning(id: FindingId, message: string, remedies: Remedy[], devices: string[] = []): Finding {
  return { id, severity: "warning", message, devices, remedies };
}

/** @internal A fault that stops RDMA. */
export function failure(id: FindingId, message: string, remedies: Remedy[], devices: string[] = []): Finding {
  return { id, severity: "error", message, devices, remedies };
}

/** @internal A name as one word of a command. The kernel allows `;` and `$` in those of interfaces and devices. */
export function shellWord(name: string): string {
  return /^[\w./:@-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

/** @internal */
export const ASK_DRIVER: Remedy = { command: "dmesg | tail", note: "shows the driver's complaint" };

/** @internal The command that gives a port's interface an address. */
export function addAddress(link = "INTERFACE"): Remedy {
  return { command: `ip address add ADDRESS/PREFIX dev ${shellWord(link)}` };
}

/** @internal The commands that install packages on the two large families of distributions. */
export function install(debian: string, fedora: string): Remedy[] {
  return [
    { command: `apt install ${debian}`, note: "Debian, Ubuntu" },
    { command: `dnf install ${fedora}`, note: "Fedora, RHEL" },
  ];
}
