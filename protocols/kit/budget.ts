// The one budget of locked memory. It follows what is registered now, so nothing has to be claimed or given back.
import { registeredBytes } from "../../verbs/memory/locked.ts";
import { lockableMemory } from "../../verbs/mod.ts";

const PAGE = 4096;
/** The rest of the limit is left to the program's own memory regions. */
const OUR_PART = 7 / 8;
/** Reading the limit can take a file of /proc, so it is kept for this long. */
const KEPT_MS = 1000;

let limit = 0;
let readAt = -Infinity;

/** @internal The bytes that this thread may still lock for its protocols. It may be Infinity, or below zero. */
export function spareMemory(): number {
  const now = performance.now();
  if (now - readAt > KEPT_MS) {
    limit = lockableMemory();
    readAt = now;
  }
  return limit * OUR_PART - registeredBytes();
}

/**
 * @internal The bytes that a buffer may have now, from `least` to `most`: one of `parts` equal parts of what is spare,
 * in whole pages. So each taker leaves most of the rest to those who come later.
 */
export function allowance(
  { least, most, parts = 32 }: { least: number; most: number; parts?: number },
): number {
  const share = Math.floor(spareMemory() / parts / PAGE) * PAGE;
  return Math.min(most, Math.max(least, share));
}
