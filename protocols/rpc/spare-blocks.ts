// Tuned: memory for the copies of replies that have to wait. Fresh memory costs several times the copy, in page faults.
import { StallTimer } from "../../util/stall.ts";

const BLOCK = 64 * 1024;
const IDLE_MS = 2000;

const spare: ArrayBuffer[] = [];
/** How many have stayed spare since the timer last dropped some. */
let unused = 0;
const idle: StallTimer = new StallTimer({ timeout: IDLE_MS, onStall: dropUnused });

/** A copy of `bytes`. The blocks that it takes are added to `blocks`. */
export function copyToBlocks(bytes: Uint8Array, blocks: ArrayBuffer[]): Uint8Array[] {
  if (bytes.length < BLOCK / 4) return [new Uint8Array(bytes)];
  const copies = [];
  for (let at = 0; at < bytes.length; at += BLOCK) {
    const block = spare.pop() ?? new ArrayBuffer(BLOCK);
    const copy = new Uint8Array(block, 0, Math.min(BLOCK, bytes.length - at));
    copy.set(bytes.subarray(at, at + BLOCK));
    blocks.push(block);
    copies.push(copy);
  }
  unused = Math.min(unused, spare.length);
  return copies;
}

export function releaseBlocks(blocks: ArrayBuffer[]): void {
  for (const block of blocks) spare.push(block);
  if (spare.length > 0) idle.start();
}

function dropUnused(): void {
  spare.splice(0, unused);
  unused = spare.length;
  if (unused > 0) idle.start();
}
