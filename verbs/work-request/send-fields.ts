// Setters for the fields that only sends have. Each takes a list and the first word of an entry.
import * as c from "../../ffi/mod.ts";
import { REQUEST } from "../../ffi/verbs/words.ts";
import { checkInteger, checkWord } from "../../util/check.ts";
import { AddressHandle } from "../queue-pair/address-handle.ts";
import type { QueuePair } from "../queue-pair/queue-pair.ts";
import type { CheckedList } from "./checked-list.ts";

/** Where a datagram goes. */
export interface Destination {
  /** The way to the remote port. */
  address: AddressHandle;
  /** The number of the remote queue pair, or 0xffffff for a multicast group. */
  qpNumber: number;
  /** The remote queue pair's queue key. On UD the default is the sender's own. */
  queueKey?: number;
}

/** @internal */
export function setSignalled(list: CheckedList, at: number, signalled: boolean): void {
  if (!signalled) list.queue.owner.pd.device.require("unsignalled", "an unsignalled send", "ibv_post_send");
  const others = list.words[at + REQUEST.flags] & ~c.IBV_SEND_SIGNALED;
  list.words[at + REQUEST.flags] = signalled ? others | c.IBV_SEND_SIGNALED : others;
}

/** @internal */
export function setImmediateData(list: CheckedList, at: number, value: number): void {
  const opcode = list.words[at + REQUEST.opcode];
  if (opcode !== c.IBV_WR_SEND_WITH_IMM && opcode !== c.IBV_WR_RDMA_WRITE_WITH_IMM) {
    throw new TypeError(
      "This request was prepared without immediate data. Give immediate when you prepare it",
    );
  }
  list.storeImmediate(at, checkInteger("immediate", value, 0, 0xffff_ffff));
}

/** @internal */
export function setAddend(list: CheckedList, at: number, add: bigint): void {
  if (list.words[at + REQUEST.opcode] !== c.IBV_WR_ATOMIC_FETCH_AND_ADD) {
    throw new TypeError("This is not a fetchAdd");
  }
  list.storeOperands(at, list.rules.remote!.rkey, checkWord("add", add), 0n);
}

/** @internal */
export function setCompareSwap(list: CheckedList, at: number, expected: bigint, value: bigint): void {
  if (list.words[at + REQUEST.opcode] !== c.IBV_WR_ATOMIC_CMP_AND_SWP) {
    throw new TypeError("This is not a compareSwap");
  }
  list.storeOperands(at, list.rules.remote!.rkey, checkWord("expected", expected), checkWord("value", value));
}

/** @internal */
export function setDestination(list: CheckedList, index: number, to: Destination): void {
  // The specification lets a key's top bit stand for the sender's own, but Soft-RoCE sends such a key as it is.
  const qp = list.queue.owner as QueuePair;
  const { address, qpNumber, queueKey: given = qp.type === "ud" ? qp.queueKey : undefined } = to;
  const at = list.at(index);
  if (list.destinations === undefined) {
    throw new TypeError("Only a request on a UD or SRD queue pair has a destination");
  }
  const { handle } = list.queue.owner.pd.checkMember<AddressHandle>("address", address, AddressHandle);
  const queueKey = checkInteger("queueKey", given, 0, 0xffff_ffff);
  checkInteger("qpNumber", qpNumber, 0, 0xff_ffff);
  const target = { addressHandle: handle, qpNumber, queueKey };
  if (list.poster === undefined) list.storeTarget(at, target);
  else list.poster.setTarget(index, target);
  list.destinations[index] = address;
}
