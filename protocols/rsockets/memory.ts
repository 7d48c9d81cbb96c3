// A socket's locked memory: the one region that it starts with, and more from the budget.
import { RdmaError } from "../../util/error.ts";
import type { MemoryRegion, ProtectionDomain } from "../../verbs/mod.ts";
import { allowance } from "../kit/budget.ts";
import { type Block, type Growth, ReceiveBuffer, SendBuffer } from "./buffers.ts";
import { TABLE_SIZE } from "./format.ts";
import type { Buffers } from "./machine.ts";

const KIB = 1024;
const RECEIVE = { least: 16 * KIB, most: 512 * KIB };
const SEND = { least: 8 * KIB, most: 256 * KIB };
/** The budget does not see other threads, so the kernel may refuse what it allows. Asking costs a mapping. */
const RETRY_MS = 1000;

let refusedAt = -Infinity;

function blockOf(region: MemoryRegion, offset: number, length: number): Block {
  return { region, offset, bytes: region.view(offset, length) as Uint8Array<ArrayBuffer> };
}

function growthIn(pd: ProtectionDomain, range: typeof SEND, remoteWrite: boolean): Growth {
  return {
    limit: () => allowance(range),
    now: () => performance.now(),
    allocate(length) {
      if (!pd.isOpen || performance.now() - refusedAt < RETRY_MS) return undefined;
      try {
        return blockOf(pd.allocate(length, { remoteWrite }), 0, length);
      } catch (error) {
        if (!(error instanceof RdmaError)) throw error;
        refusedAt = performance.now();
        return undefined;
      }
    },
  };
}

/** @internal A buffer whose size is given keeps that size. */
export function allocateBuffers(
  pd: ProtectionDomain,
  { receiveBufferSize, sendBufferSize }: { receiveBufferSize?: number; sendBufferSize?: number },
): Buffers {
  // The table follows the windows, and a card writes an aligned entry in one piece.
  const window = Math.ceil((receiveBufferSize ?? RECEIVE.least) / 64) * 32;
  const table = 2 * window;
  const offers = table + TABLE_SIZE;
  const ring = offers + TABLE_SIZE;
  const ringLength = sendBufferSize ?? SEND.least;
  // One registration is cheaper than two. A peer that writes beyond its windows spoils only what is sent to itself.
  const region = pd.allocate(ring + ringLength, { remoteWrite: true });
  return {
    incoming: new ReceiveBuffer(
      [blockOf(region, 0, window), blockOf(region, window, window)],
      receiveBufferSize === undefined ? growthIn(pd, RECEIVE, true) : undefined,
    ),
    outgoing: new SendBuffer(
      blockOf(region, ring, ringLength),
      sendBufferSize === undefined ? growthIn(pd, SEND, false) : undefined,
    ),
    table: blockOf(region, table, TABLE_SIZE),
    offers: blockOf(region, offers, TABLE_SIZE),
  };
}
