import { callableAt } from "../runtime/call.ts";
import { Errno } from "../runtime/errno.ts";
import { addressOf, pin, readPointer, wrapMemory } from "../runtime/memory.ts";
import type { NativeSignature, Pinned } from "../runtime/interface.ts";
import { ibv_cq_ex, ibv_poll_cq_attr } from "./completion-structs.ts";
import { COMPLETION } from "./words.ts";

type Read<T = number> = (cq: Pinned) => T;

const noAttributes = new ArrayBuffer(ibv_poll_cq_attr.size);

/** Turns ticks into another time. */
export interface StampConverter {
  /** Hears of the newest stamp of a poll, before any of that poll is converted. */
  observe(ticks: bigint): void;
  timeOf(ticks: bigint): bigint;
}

/**
 * Polls an extended completion queue, the only kind that has timestamps, into the `ibv_wc` array that `ibv_poll_cq`
 * would fill. The function it returns fills entries `from` up to `to` and returns their number, or a negative errno.
 */
export function createExtendedPoller(
  handle: number,
  { words, stamps, clock }: { words: Int32Array; stamps: BigUint64Array; clock?: StampConverter },
): (from: number, to: number) => number {
  function slot<F = Read>(name: string, result: NativeSignature["result"], ...more: "ptr"[]): F {
    const address = readPointer(handle + ibv_cq_ex.offsetOf(name));
    return callableAt(address, { parameters: ["ptr", ...more], result }).call as F;
  }
  const start = slot<(cq: Pinned, attributes: Pinned) => number>("start_poll", "i32", "ptr");
  const next = slot("next_poll", "i32");
  const end = slot("end_poll", "void");
  const opcode = slot("read_opcode", "i32");
  const vendorError = slot("read_vendor_err", "i32");
  const length = slot("read_byte_len", "i32");
  const immediate = slot("read_imm_data", "i32");
  const queuePair = slot("read_qp_num", "i32");
  const source = slot("read_src_qp", "i32");
  const flags = slot("read_wc_flags", "i32");
  const lid = slot("read_slid", "i32");
  const level = slot("read_sl", "u8");
  const pathBits = slot("read_dlid_path_bits", "u8");
  const stamp = slot<Read<bigint>>("read_completion_ts", "u64");
  const current = new Int32Array(wrapMemory(handle, ibv_cq_ex.size));
  const ID = ibv_cq_ex.offsetOf("wr_id") / 4;
  const STATUS = ibv_cq_ex.offsetOf("status") / 4;
  const cq = pin(handle);
  const attributes = pin(addressOf(noAttributes));

  function copyCurrent(index: number): void {
    const at = index * COMPLETION.words;
    words[at + COMPLETION.id] = current[ID];
    words[at + COMPLETION.id + 1] = current[ID + 1];
    words[at + COMPLETION.status] = current[STATUS];
    words[at + COMPLETION.queuePair] = queuePair(cq);
    if (current[STATUS] !== 0) {
      words[at + COMPLETION.vendorError] = vendorError(cq);
      return;
    }
    words[at + COMPLETION.opcode] = opcode(cq);
    words[at + COMPLETION.length] = length(cq);
    words[at + COMPLETION.immediate] = immediate(cq);
    words[at + COMPLETION.sourceQueuePair] = source(cq);
    words[at + COMPLETION.flags] = flags(cq);
    words[at + COMPLETION.sourceLid] = lid(cq) << 16;
    words[at + COMPLETION.serviceLevel] = level(cq) | (pathBits(cq) << 8);
    stamps[index] = stamp(cq);
  }

  function convert(clock: StampConverter, from: number, to: number): void {
    let observed = false;
    for (let index = to - 1; index >= from; index--) {
      if (words[index * COMPLETION.words + COMPLETION.status] !== 0) continue;
      if (!observed) clock.observe(stamps[index]);
      observed = true;
      stamps[index] = clock.timeOf(stamps[index]);
    }
  }

  return (from, to) => {
    const started = Math.abs(start(cq, attributes));
    if (started !== 0) return started === Errno.ENOENT ? 0 : -started;
    let index = from;
    do copyCurrent(index++); while (index < to && next(cq) === 0);
    end(cq);
    if (clock !== undefined) convert(clock, from, index);
    return index - from;
  };
}
