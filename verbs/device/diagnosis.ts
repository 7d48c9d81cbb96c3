import { errno, errnoName } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/libc/functions.ts";
import { listDirectory, lockedMemoryLimit, pathExists, readSystemFile } from "../../ffi/libc/system.ts";
import { cString } from "../../ffi/runtime/memory.ts";
import { formatBytes } from "../../util/check.ts";

/** @internal Why libibverbs lists no device, or none of a given name. */
export interface Diagnosis {
  id: "no-kernel-support" | "no-card" | "no-uverbs-module" | "no-device-node" | "no-provider";
  /** The cause and the remedy. */
  text: string;
}

const O_RDWR = 2;

const SOFT_ROCE =
  'For Soft-RoCE, run "rdma link add rxe0 type rxe netdev INTERFACE", or use a virtual machine with "rdmakit lab -- COMMAND"';

/** @internal The devices that the kernel knows, whether or not libibverbs can use them. */
export function kernelDevices(): string[] {
  return listDirectory("/sys/class/infiniband") ?? [];
}

/** @internal The file under /dev that programs open for a device, if the kernel offers one. */
export function deviceNodeOf(name: string): string | undefined {
  const root = "/sys/class/infiniband_verbs";
  const node = listDirectory(root)?.find((entry) => readSystemFile(`${root}/${entry}/ibdev`) === name);
  return node === undefined ? undefined : `/dev/infiniband/${node}`;
}

/** @internal The errno name with which a device node refuses to open. `access` would miss a container's rules. */
export function refusalOf(node: string): string | undefined {
  const fd = c.open(cString(node), O_RDWR | c.O_CLOEXEC);
  if (fd < 0) return errnoName(errno());
  c.close(fd);
  return undefined;
}

/** @internal Finds the layer that keeps libibverbs from listing `name`, or any device. */
export function diagnoseMissingDevice(name: string | undefined = kernelDevices()[0]): Diagnosis {
  if (!pathExists("/sys/class/infiniband")) {
    return {
      id: "no-kernel-support",
      text: `the kernel has no RDMA driver loaded. Load your card's, as in "modprobe mlx5_ib". ${SOFT_ROCE}`,
    };
  }
  if (name === undefined) return { id: "no-card", text: `the kernel has found no RDMA card. ${SOFT_ROCE}` };
  const node = deviceNodeOf(name);
  if (node === undefined) {
    return {
      id: "no-uverbs-module",
      text: `the kernel has ${name} but does not offer it to programs. Run "modprobe ib_uverbs"`,
    };
  }
  if (!pathExists(node)) {
    return {
      id: "no-device-node",
      text:
        `the kernel has ${name} but ${node} is missing. Start a container with "--device /dev/infiniband"`,
    };
  }
  return {
    id: "no-provider",
    text:
      `libibverbs has no provider for ${name}. Install it with "apt install ibverbs-providers" or "dnf install libibverbs"`,
  };
}

/** @internal What ENOMEM means from a call that pins memory. */
export function explainOutOfMemory(): string {
  const limit = lockedMemoryLimit();
  return limit === Infinity
    ? "the system or the device is out of memory, or the device has as many of these as it allows"
    : `the locked-memory limit is ${
      formatBytes(limit)
    }. Raise it with "ulimit -l", or "--ulimit memlock=-1" for a container. ` +
      'Connections pin less with smaller "receives" or a shared receive pool, and sockets with smaller buffers';
}

/** @internal What a device of the transport `"other"` can do. */
export function explainDatagramsOnly(name: string): string {
  return `${name} is a card such as AWS EFA, with no RC and no connection manager. rdmakit/transfer, "rdmakit cp" and ` +
    "SRD and UD queue pairs work there. connect, listen and what else is built on them do not: give calls, " +
    'rdmakit/net and rdmakit/http transport: "auto", and they use TCP';
}
