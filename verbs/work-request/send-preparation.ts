import * as c from "../../ffi/mod.ts";
import { RdmaPoster } from "../../ffi/verbs/rdma-poster.ts";
import { REQUEST } from "../../ffi/verbs/words.ts";
import { checkChoice, checkInstance, checkInteger, describe } from "../../util/check.ts";
import {
  boolean,
  integer,
  oneOf,
  optional,
  readOptions,
  type ShapeOf,
  unchecked,
} from "../../util/options.ts";
import type { MemoryRegion } from "../memory/region.ts";
import { RemoteRegion } from "../memory/remote-region.ts";
import type { QueuePair } from "../queue-pair/queue-pair.ts";
import type { CheckedList, Rules } from "./checked-list.ts";
import { ENTRY_WORDS, type Sge, TOO_LONG } from "./list.ts";
import { checkRegion, type Local, PREPARED, prepareList, toSges } from "./preparation.ts";
import {
  type Destination,
  setAddend,
  setCompareSwap,
  setDestination,
  setImmediateData,
  setSignalled,
} from "./send-fields.ts";

/** What a request on the send queue does. `"invalidate"` withdraws the key of a local window of type 2. */
export type SendOpcode = "send" | "write" | "read" | "fetchAdd" | "compareSwap" | "invalidate";

/** Options of {@link QueuePair.prepareSend}. */
export interface SendOptions {
  /** What it does. */
  opcode: SendOpcode;
  /** The bytes to send or write, or where a read or an atomic's 8-byte result lands. Without it the message is empty. */
  local?: Local;
  /** The peer's memory, for a write, a read or an atomic. */
  remote?: RemoteRegion;
  /** The id of its completion, up to 53 bits. In a list it counts up from here. The default is 0. */
  id?: number;
  /** Whether success makes a completion. On by default. An unsignalled request holds its slot until a later one is polled. */
  signalled?: boolean;
  /** Copies the bytes into the request, which is faster up to `qp.inlineSize` and frees them as soon as it is posted. */
  inline?: boolean;
  /** Holds it back until earlier reads and atomics have completed. */
  fence?: boolean;
  /** Wakes a peer that waits for solicited completions only. */
  solicited?: boolean;
  /** 32 bits that a send or a write delivers to the peer's completion. A write with them uses up a receive. */
  immediate?: number;
  /** A window's key: the local one that `"invalidate"` withdraws, or the peer's that a send withdraws on arrival. */
  invalidate?: number;
  /** What a `fetchAdd` adds. The default is 1. */
  add?: bigint;
  /** What a `compareSwap` expects. The default is 0. */
  expected?: bigint;
  /** What a `compareSwap` stores. The default is 0. */
  value?: bigint;
  /** Where it goes, on UD and SRD. */
  to?: Destination;
}

/** Options of {@link QueuePair.prepareSendList}. Every entry starts out the same, but for its id. */
export interface SendListOptions extends Omit<SendOptions, "signalled"> {
  /** The number of entries. */
  count: number;
  /** Whether success makes a completion: for all (the default), for none, or for the last that is posted. */
  signalled?: boolean | "last";
}

type Options = Omit<SendListOptions, "count">;

/** The values that a request can be patched with are checked by the code that patches. */
const SEND = {
  ...PREPARED,
  opcode: unchecked<SendOpcode>(),
  remote: unchecked<RemoteRegion | undefined>(),
  signalled: optional(boolean, true),
  inline: optional(boolean),
  fence: optional(boolean),
  solicited: optional(boolean),
  immediate: unchecked<number | undefined>(),
  invalidate: unchecked<number | undefined>(),
  add: unchecked<bigint | undefined>(),
  expected: unchecked<bigint | undefined>(),
  value: unchecked<bigint | undefined>(),
  to: unchecked<Destination | undefined>(),
} satisfies ShapeOf<SendOptions>;

const SEND_LIST = {
  ...SEND,
  count: integer(1),
  signalled: optional(oneOf<boolean | "last">(true, false, "last"), true),
};

interface Operation {
  code: number;
  /** The queue pair types that have it. */
  types: string[];
  /** The options that only some opcodes take. */
  takes: (keyof SendOptions)[];
}

const OPERATIONS: Record<SendOpcode, Operation> = {
  send: {
    code: c.IBV_WR_SEND,
    types: ["rc", "uc", "ud", "srd", "raw"],
    takes: ["local", "inline", "solicited", "immediate", "invalidate", "to"],
  },
  write: {
    code: c.IBV_WR_RDMA_WRITE,
    types: ["rc", "uc", "srd"],
    takes: ["local", "remote", "inline", "solicited", "immediate", "to"],
  },
  read: { code: c.IBV_WR_RDMA_READ, types: ["rc", "srd"], takes: ["local", "remote", "to"] },
  fetchAdd: { code: c.IBV_WR_ATOMIC_FETCH_AND_ADD, types: ["rc"], takes: ["local", "remote", "add"] },
  compareSwap: {
    code: c.IBV_WR_ATOMIC_CMP_AND_SWP,
    types: ["rc"],
    takes: ["local", "remote", "expected", "value"],
  },
  invalidate: { code: c.IBV_WR_LOCAL_INV, types: ["rc", "uc"], takes: ["invalidate"] },
};

const PARTICULAR = new Set(Object.values(OPERATIONS).flatMap((operation) => operation.takes));

function isAtomic({ opcode }: Options): boolean {
  return opcode === "fetchAdd" || opcode === "compareSwap";
}

function writesLocally(options: Options): boolean {
  return isAtomic(options) || options.opcode === "read";
}

function isSrdRdma(qp: QueuePair, { opcode }: Options): boolean {
  return qp.type === "srd" && opcode !== "send";
}

function checkSrd(qp: QueuePair, options: Options): void {
  const { opcode } = options;
  for (const name of ["fence", "solicited", ...opcode === "send" ? [] : ["inline"] as const] as const) {
    if (options[name]) throw new TypeError(`A ${opcode} on an SRD queue pair does not take ${name}`);
  }
  if (opcode !== "send") {
    qp.pd.device.require(opcode === "read" ? "reads" : "writes", `a ${opcode}`, "ibv_post_send");
  }
}

/** Checks that the options go together, and returns the C opcode. */
function chooseOpcode(qp: QueuePair, options: Options): number {
  const { opcode, immediate, invalidate } = options;
  const { code, types, takes } = checkChoice("opcode", opcode, OPERATIONS);
  if (!types.includes(qp.type)) {
    throw new TypeError(
      `${qp.type === "srd" ? "An" : "A"} ${qp.type.toUpperCase()} queue pair cannot ${opcode}`,
    );
  }
  for (const name of PARTICULAR) {
    const given = options[name] !== undefined && options[name] !== false;
    if (given && !takes.includes(name)) {
      throw new TypeError(`Opcode ${describe(opcode)} does not take ${name}`);
    }
  }
  if (qp.type === "srd") checkSrd(qp, options);
  if (isAtomic(options)) qp.pd.device.require("atomics", "an atomic operation", "ibv_post_send");
  if (opcode === "write" && options.fence) {
    qp.pd.device.require("fencedWrites", "a fence on a write", "ibv_post_send");
  }
  if (immediate !== undefined) {
    if (invalidate !== undefined) throw new TypeError("A send takes immediate or invalidate, not both");
    if (qp.type === "raw") throw new TypeError("A raw packet has no immediate data");
    const capability = opcode === "send" ? "immediate" : "writeImmediate";
    qp.pd.device.require(capability, `immediate data on a ${opcode}`, "ibv_post_send");
    return opcode === "send" ? c.IBV_WR_SEND_WITH_IMM : c.IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  if (invalidate === undefined && opcode !== "invalidate") return code;
  checkInteger("invalidate", invalidate, 0, 0xffff_ffff);
  if (opcode === "send" && qp.type !== "rc") {
    throw new TypeError("Only a send on an RC queue pair can invalidate");
  }
  return opcode === "send" ? c.IBV_WR_SEND_WITH_INV : code;
}

function rulesFor(qp: QueuePair, options: Options, sges: Sge[]): Rules {
  const remote = OPERATIONS[options.opcode].takes.includes("remote")
    ? checkInstance<RemoteRegion>("remote", options.remote, RemoteRegion)
    : undefined;
  const checkLocal = (region: MemoryRegion): void => {
    if (!checkRegion(qp.sends, region, writesLocally(options)).foreign || !options.inline) return;
    throw new TypeError("Foreign memory cannot be sent inline, since the processor would have to read it");
  };
  if (isAtomic(options)) {
    if (sges.length !== 1) {
      throw new TypeError("An atomic needs one local segment of 8 bytes for its result");
    }
    const refuse = (length: number): Error =>
      new RangeError(`An atomic's local length must be 8, not ${length}`);
    return { minLength: 8, maxLength: 8, alignment: 8, remote, refuse, checkRegion: checkLocal };
  }
  if (options.opcode === "read" || isSrdRdma(qp, options)) {
    qp.pd.device.checkLimit("The number of segments", sges.length, 0, qp.pd.device.limits.readSegments);
  }
  for (const { region } of sges) checkLocal(region);
  const limits: [number, string][] = [
    isSrdRdma(qp, options)
      ? [Math.min(qp.pd.device.limits.rdmaLength, TOO_LONG - 1), "the device's limits.rdmaLength"]
      : [qp.maxMessageLength, qp.type === "ud" ? "the MTU, which bounds a datagram" : "the port's limit"],
  ];
  if (options.inline) limits.push([qp.inlineSize, "the queue pair's inlineSize. Send it without inline"]);
  const [maxLength, reason] = limits.sort(([a], [b]) => a - b)[0];
  const refuse = (length: number): Error =>
    new RangeError(
      `A message of ${
        length === TOO_LONG ? "2 GiB or more" : `${length} bytes`
      } is longer than ${maxLength}, ${reason}`,
    );
  return { minLength: 0, maxLength, alignment: 1, remote, refuse, checkRegion: checkLocal };
}

/** @internal */
export function prepareSends(
  qp: QueuePair,
  call: "prepareSend" | "prepareSendList",
  given: Options,
): CheckedList {
  const options = call === "prepareSend"
    ? { ...readOptions(call, SEND, given), count: 1 }
    : readOptions(call, SEND_LIST, given);
  const { opcode, count, id, signalled, immediate, invalidate, to } = options;
  qp.assertOpen();
  const code = chooseOpcode(qp, options);
  const defaultLength = isAtomic(options) ? 8 : undefined;
  const sges = toSges(qp.sends, options.local, { written: writesLocally(options), defaultLength });
  const rules = rulesFor(qp, options, sges);
  const list = prepareList(qp.sends, { count, id, sges, rules });
  list.signalsLast = signalled === "last";
  if (qp.type === "ud" || qp.type === "srd") list.destinations = Array(list.count).fill(undefined);
  if (isSrdRdma(qp, options)) {
    list.poster = new RdmaPoster(qp.handle, code, { words: list.words, stride: ENTRY_WORDS });
  }
  const flags = (options.inline ? c.IBV_SEND_INLINE : 0) | (options.fence ? c.IBV_SEND_FENCE : 0) |
    (options.solicited ? c.IBV_SEND_SOLICITED : 0);
  for (let index = 0; index < list.count; index++) {
    const at = list.at(index);
    list.words[at + REQUEST.opcode] = code;
    list.words[at + REQUEST.flags] = flags;
    setSignalled(list, at, list.signalsLast ? index === list.count - 1 : Boolean(signalled));
    if (immediate !== undefined) setImmediateData(list, at, immediate);
    if (invalidate !== undefined) list.words[at + REQUEST.immediate] = invalidate;
    if (opcode === "fetchAdd") setAddend(list, at, options.add ?? 1n);
    if (opcode === "compareSwap") setCompareSwap(list, at, options.expected ?? 0n, options.value ?? 0n);
    if (to !== undefined) setDestination(list, index, to);
  }
  return list;
}
