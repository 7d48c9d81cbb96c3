import { integer, readOptions } from "../../util/options.ts";
import type { MemoryRegion } from "../memory/region.ts";
import type { CheckedList } from "./checked-list.ts";
import { TOO_LONG } from "./list.ts";
import { checkRegion, type Local, PREPARED, prepareList, toSges } from "./preparation.ts";
import type { WorkQueue } from "./work-queue.ts";

/** Options of `prepareReceive`. */
export interface ReceiveOptions {
  /** Where a message lands. Without it the receive takes only empty messages and writes with immediate data. */
  local?: Local;
  /** The id of its completion, up to 53 bits. In a list it counts up from here. The default is 0. */
  id?: number;
}

/** Options of `prepareReceiveList`. Every entry starts out the same, but for its id. */
export interface ReceiveListOptions extends ReceiveOptions {
  /** The number of entries. */
  count: number;
}

/** What every prepared request can do. Posting copies the request, so it can be patched and posted again at once. */
export class PreparedRequest {
  /** @internal */
  declare readonly list: CheckedList;

  /** @internal */
  constructor(list: CheckedList) {
    this.list = list;
  }

  /** The id of its completion, up to 53 bits. */
  get id(): number {
    return this.list.id(this.list.at(0));
  }

  set id(id: number) {
    this.list.setId(0, id);
  }

  /** The address of its `ibv_send_wr` or `ibv_recv_wr`, for use with `rdmakit/ffi`. */
  get handle(): number {
    this.list.at(0);
    return this.list.address;
  }

  /** Points it at `length` bytes at `offset` of its region. */
  setLocal(offset: number, length: number): void {
    this.list.setLocal(0, offset, length);
  }

  /** Points it at the same offset and length of another region. That they fit there is checked by the post. */
  setLocalRegion(region: MemoryRegion): void {
    this.list.setLocalRegion(region);
  }

  /** Points one of several segments at `length` bytes at `offset` of that segment's region. */
  setSegment(segment: number, offset: number, length: number): void {
    this.list.setSegment(this.list.at(0), segment, offset, length);
  }
}

/** What every prepared list can do. A list costs one call and one doorbell. */
export class PreparedList {
  /** @internal */
  declare readonly list: CheckedList;

  /** @internal */
  constructor(list: CheckedList) {
    this.list = list;
  }

  /** The number of entries. */
  get count(): number {
    return this.list.count;
  }

  /** The address of its first `ibv_send_wr` or `ibv_recv_wr`, for use with `rdmakit/ffi`. */
  get handle(): number {
    this.list.at(0);
    return this.list.address;
  }

  /** Sets the id of an entry's completion, up to 53 bits. */
  setId(index: number, id: number): void {
    const { list } = this;
    list.setId(list.at(index), id);
  }

  /** Points an entry at `length` bytes at `offset` of its region. */
  setLocal(index: number, offset: number, length: number): void {
    const { list } = this;
    list.setLocal(list.at(index), offset, length);
  }

  /** Points every entry at the same offset and length of another region. That they fit there is checked by the post. */
  setLocalRegion(region: MemoryRegion): void {
    this.list.setLocalRegion(region);
  }

  /** Points one of an entry's segments at `length` bytes at `offset` of that segment's region. */
  setSegment(index: number, segment: number, offset: number, length: number): void {
    this.list.setSegment(this.list.at(index), segment, offset, length);
  }
}

/** A prepared receive (`ibv_recv_wr`). */
export class ReceiveRequest extends PreparedRequest {}

/** Prepared receives that are posted together. */
export class ReceiveList extends PreparedList {}

function checkReceiveRegion(queue: WorkQueue, value: unknown): MemoryRegion {
  const region = checkRegion(queue, value, true);
  if (!region.foreign || !queue.owner.copiesReceives) return region;
  throw new TypeError(
    "A receive on this queue pair cannot use foreign memory, since the processor copies its short messages. " +
      "Use one that was made by createQueuePair without inlineReceives",
  );
}

/** @internal */
export function prepareReceives(
  queue: WorkQueue,
  call: "prepareReceive" | "prepareReceiveList",
  given: ReceiveOptions,
): CheckedList {
  const { local, id, count } = call === "prepareReceive"
    ? { ...readOptions(call, PREPARED, given), count: 1 }
    : readOptions(call, { ...PREPARED, count: integer(1) }, given);
  const narrow = queue.owner.pd.device.quirks.narrowElements;
  const maxLength = narrow ? 0xffff : TOO_LONG - 1;
  const sges = toSges(queue, local, { written: true, defaultLength: maxLength });
  const checkRegion = (region: MemoryRegion): MemoryRegion => checkReceiveRegion(queue, region);
  for (const { region } of sges) checkRegion(region);
  const refuse = (): Error =>
    new RangeError(`A receive can have at most ${narrow ? "65535 bytes on EFA" : "2 GiB"}. Give it a length`);
  const rules = { minLength: 0, maxLength, alignment: 1, refuse, checkRegion };
  return prepareList(queue, { count, id, sges, rules });
}
