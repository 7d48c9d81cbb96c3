import { isMapped } from "../../ffi/libc/mapping.ts";
import { Errno, errno, systemError } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import { describe, formatBytes } from "../../util/check.ts";
import { boolean, type Checked, optional, type ShapeOf } from "../../util/options.ts";
import type { Device } from "../device/device.ts";
import { explainOutOfMemory } from "../device/diagnosis.ts";
import { backingOf, Memory } from "./memory.ts";
import type { ProtectionDomain } from "./protection-domain.ts";
import { MemoryRegion, type Source } from "./region.ts";

/** What a peer that holds the key may do. All are off by default. */
export interface RemoteAccess {
  /** Read the memory. */
  remoteRead?: boolean;
  /** Write the memory. */
  remoteWrite?: boolean;
  /** Run atomic operations on it. */
  remoteAtomic?: boolean;
}

/** How memory is registered. */
export interface Access extends RemoteAccess {
  /** Lets receives and reads land in it. On by default; turn it off for memory that is mapped read-only. */
  localWrite?: boolean;
  /**
   * Lets our own reads land in it on every provider. iWARP answers a read with a write, so there a peer that has the key
   * may write the memory too.
   */
  readTarget?: boolean;
  /** Lets memory windows be bound to it. */
  windows?: boolean;
  /** Leaves the pages unpinned, so that the card faults them in. Needs `capabilities.onDemandPaging`. */
  onDemand?: boolean;
  /** Lets the card reorder its writes to the memory, which is faster on some hosts. Completions stay in order. */
  relaxedOrdering?: boolean;
  /**
   * Leaves an ArrayBuffer transferable, which by default it never is again. Close the region before you transfer it, or
   * the collector may free memory that the card still writes to.
   */
  transferable?: boolean;
}

const OFF = optional(boolean, false);

/** @internal */
export const REMOTE_ACCESS = { remoteRead: OFF, remoteWrite: OFF, remoteAtomic: OFF };

/** @internal */
export const ACCESS = {
  ...REMOTE_ACCESS,
  localWrite: optional(boolean, true),
  readTarget: OFF,
  windows: OFF,
  onDemand: OFF,
  relaxedOrdering: OFF,
  transferable: OFF,
} satisfies ShapeOf<Access>;

/** @internal The `IBV_ACCESS_REMOTE_*` bits. */
export function remoteAccessBits({ remoteRead, remoteWrite, remoteAtomic }: RemoteAccess): number {
  return (remoteRead ? c.IBV_ACCESS_REMOTE_READ : 0) | (remoteWrite ? c.IBV_ACCESS_REMOTE_WRITE : 0) |
    (remoteAtomic ? c.IBV_ACCESS_REMOTE_ATOMIC : 0);
}

/** The `IBV_ACCESS_*` bits, once they are known to suit the device. */
function accessBits(device: Device, access: Checked<typeof ACCESS>): number {
  const { localWrite, windows, onDemand, relaxedOrdering } = access;
  if (!localWrite && (access.remoteWrite || access.remoteAtomic || access.readTarget)) {
    throw new TypeError("readTarget, remoteWrite and remoteAtomic need localWrite");
  }
  if (access.remoteRead) device.require("reads", "remoteRead", "ibv_reg_mr");
  if (access.remoteWrite) device.require("writes", "remoteWrite", "ibv_reg_mr");
  if (onDemand) device.require("onDemandPaging", "on-demand paging", "ibv_reg_mr");
  return remoteAccessBits(access) | (localWrite ? c.IBV_ACCESS_LOCAL_WRITE : 0) |
    (access.readTarget && device.capabilities.readTargetsAreWritable ? c.IBV_ACCESS_REMOTE_WRITE : 0) |
    (windows ? c.IBV_ACCESS_MW_BIND : 0) | (onDemand ? c.IBV_ACCESS_ON_DEMAND : 0) |
    (relaxedOrdering ? c.IBV_ACCESS_RELAXED_ORDERING : 0);
}

/** @internal The bytes of a buffer or view, if they can be registered. It calls no C. */
export function checkRegistrable(source: ArrayBufferLike | ArrayBufferView): Uint8Array {
  const buffer = ArrayBuffer.isView(source) ? source.buffer : source;
  if (!(buffer instanceof ArrayBuffer || buffer instanceof SharedArrayBuffer)) {
    throw new TypeError(`Only a Memory, a buffer or a view can be registered, not ${describe(source)}`);
  }
  if (buffer instanceof ArrayBuffer ? buffer.resizable : buffer.growable) {
    throw new TypeError(
      "A resizable buffer cannot be registered: resizing would pull memory from under the card",
    );
  }
  if (buffer instanceof ArrayBuffer && buffer.detached) {
    throw new TypeError("A detached buffer cannot be registered");
  }
  if (source.byteLength === 0) throw new RangeError("An empty buffer cannot be registered");
  return new Uint8Array(buffer, ArrayBuffer.isView(source) ? source.byteOffset : 0, source.byteLength);
}

/** @internal Checks what the user wants to register, and finds its address. */
export function toSource(source: Memory | ArrayBufferLike | ArrayBufferView): Source {
  if (source instanceof Memory) return { address: source.handle, length: source.length, memory: source };
  const bytes = checkRegistrable(source);
  const { address, memory } = backingOf(bytes.buffer);
  memory?.assertOpen();
  return { address: address + bytes.byteOffset, length: bytes.length, memory, bytes };
}

/** Whether a buffer is a WebAssembly memory's, or is marked already. */
function isUndetachable(buffer: ArrayBuffer): boolean {
  // Such a memory is whole pages. Other buffers are spared the question, which makes V8 collect garbage.
  if (buffer.byteLength % 65536 !== 0 || backingOf(buffer).address % 4096 !== 0) return false;
  try {
    buffer.transfer(Number.MAX_SAFE_INTEGER);
  } catch (error) {
    return error instanceof TypeError;
  }
  return false;
}

/** Deno then refuses every transfer, and Bun those of `postMessage` and `structuredClone`. */
function forbidTransfer(buffer: ArrayBuffer): void {
  // Deno aborts when a WebAssembly memory with a marked buffer grows.
  if (!isUndetachable(buffer)) process.getBuiltinModule("node:worker_threads").markAsUntransferable(buffer);
}

/** @internal */
export function register(
  pd: ProtectionDomain,
  source: Source,
  settings: Checked<typeof ACCESS>,
): MemoryRegion {
  const access = accessBits(pd.device, settings);
  const { address, length, dmabuf } = source;
  pd.device.checkLimit("length", length, 1, pd.device.limits.regionLength);
  source.memory?.prepareRegistration();
  const handle = dmabuf === undefined
    ? c.ibv_reg_mr_iova2(pd.handle, address, length, BigInt(address), access)
    : c.ibv_reg_dmabuf_mr(pd.handle, BigInt(address), length, BigInt(address), dmabuf, access);
  if (handle !== 0) {
    const region = new MemoryRegion(pd, { handle, access }, source);
    if (region.movable !== undefined && !settings.transferable) forbidTransfer(region.movable);
    return region;
  }
  let code = errno();
  // With fork support on, an unmapped range fails in madvise, whose errno would blame the locked-memory limit.
  if (
    code === Errno.ENOMEM && dmabuf === undefined && !(isMapped(address) && isMapped(address + length - 1))
  ) {
    code = Errno.EFAULT;
  }
  const unsupported = `${pd.device.name} or this kernel does not support that kind of memory`;
  throw systemError(code, {
    operation: dmabuf === undefined ? "ibv_reg_mr" : "ibv_reg_dmabuf_mr",
    action: `register ${formatBytes(length)}`,
    causes: {
      ENOMEM: explainOutOfMemory(),
      // With a limit of 0 the kernel refuses before it counts.
      EPERM: explainOutOfMemory(),
      EFAULT: (access & c.IBV_ACCESS_LOCAL_WRITE) !== 0
        ? "the range is not mapped, or it is read-only and needs { localWrite: false }"
        : "the range is not mapped, or is a shared read-only mapping of a file, which Linux before 6.2 cannot pin. " +
          "Map it with MAP_PRIVATE",
      EINVAL: dmabuf === undefined && source.memory === undefined
        ? "invalid argument (EINVAL). With fork support on, huge pages must be registered whole, or with " +
          "RDMAV_HUGEPAGES_SAFE=1 in the environment"
        : undefined,
      EOPNOTSUPP: unsupported,
      EPROTONOSUPPORT: unsupported,
    },
  });
}
