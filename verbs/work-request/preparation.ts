import { IBV_ACCESS_LOCAL_WRITE } from "../../ffi/mod.ts";
import { checkInteger, describe } from "../../util/check.ts";
import { integer, optional, readOptions, unchecked } from "../../util/options.ts";
import { MemoryRegion } from "../memory/region.ts";
import { CheckedList, type Rules } from "./checked-list.ts";
import type { Sge } from "./list.ts";
import type { WorkQueue } from "./work-queue.ts";

/** A part of a region. */
export interface Segment {
  /** The region. */
  region: MemoryRegion;
  /** Where the part starts. The default is 0. */
  offset?: number;
  /** Its length. The default is the rest of the region. */
  length?: number;
}

/** A request's local memory: a region, a part of one, or several of those for scatter-gather. */
export type Local = MemoryRegion | Segment | readonly (MemoryRegion | Segment)[];

/** @internal The options that every prepared request has. A list also has `count`. */
export const PREPARED = { local: unchecked<Local | undefined>(), id: optional(integer(0), 0) };

const SEGMENT = {
  region: unchecked(),
  offset: optional(integer(0), 0),
  length: unchecked<number | undefined>(),
};

/** @internal Checks that a queue can use a region. `written` says that the card will write to it. */
export function checkRegion(queue: WorkQueue, value: unknown, written: boolean): MemoryRegion {
  const region = queue.owner.pd.checkMember<MemoryRegion>("local", value, MemoryRegion);
  region.assertUsable();
  if (!written || (region.access & IBV_ACCESS_LOCAL_WRITE) !== 0) return region;
  throw new TypeError("The card writes to this request's region, which was registered without localWrite");
}

/** @internal Checks a request's local memory. */
export function toSges(
  queue: WorkQueue,
  local: Local | undefined,
  { written, defaultLength = Infinity }: { written: boolean; defaultLength?: number },
): Sge[] {
  queue.owner.assertOpen();
  const { pd } = queue.owner;
  const list: readonly unknown[] = local === undefined ? [] : Array.isArray(local) ? local : [local];
  if (list.length === 0 && pd.device.quirks.narrowElements) {
    return [{ region: pd.placeholder, offset: 0, length: 0 }];
  }
  if (list.length > queue.segments) {
    const option =
      { send: "sendSegments", receive: "receiveSegments", sharedReceive: "segments" }[queue.kind];
    throw new RangeError(
      `The request has ${list.length} segments, but its queue allows ${queue.segments}. Create it with a larger ${option}`,
    );
  }
  return list.map((item) => {
    const segment = (item instanceof MemoryRegion ? { region: item } : item) as Segment | undefined;
    if (segment?.region === undefined) {
      throw new TypeError(`local must be a region from pd.allocate or pd.register, not ${describe(item)}`);
    }
    const { offset, length } = readOptions("local", SEGMENT, segment);
    const region = checkRegion(queue, segment.region, written);
    checkInteger("offset", offset, 0, region.length);
    return { region, offset, length: length ?? Math.min(region.length - offset, defaultLength) };
  });
}

/** @internal Builds `count` entries that differ only in their ids. */
export function prepareList(
  queue: WorkQueue,
  { count: entries, id, sges, rules }: { count: number; id: number; sges: Sge[]; rules: Rules },
): CheckedList {
  if (entries > queue.depth) {
    throw new RangeError(`${entries} requests cannot be posted together to a queue of depth ${queue.depth}`);
  }
  checkInteger("id", id, 0, Number.MAX_SAFE_INTEGER - entries + 1);
  const list = new CheckedList(queue, entries, { sges, rules });
  for (let index = 0; index < entries; index++) list.setId(list.at(index), id + index);
  return list;
}
