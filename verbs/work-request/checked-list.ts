// Tuned: patching prepared requests. `single`, `resized`, `list` and `receive` of `rdmakit bench --overhead` measure it.
//
// The usual patch moves an address within 4 GiB and keeps the length, which is one check and one store. A new
// length takes a few more, and all else takes the general path, which allocates nothing either.
import { IBV_SEND_SIGNALED } from "../../ffi/mod.ts";
import type { RdmaPoster } from "../../ffi/verbs/rdma-poster.ts";
import { loadWide, reachOf, REQUEST, SEGMENT, storeWide } from "../../ffi/verbs/words.ts";
import { checkInstance, checkInteger, checkSpan } from "../../util/check.ts";
import type { MemoryRegion } from "../memory/region.ts";
import { RemoteRegion } from "../memory/remote-region.ts";
import type { Resource } from "../resource.ts";
import { ENTRY_WORDS, type Sge, WorkRequestList } from "./list.ts";
import { cacheValidation } from "./validation-cache.ts";
import type { WorkQueue } from "./work-queue.ts";

const STRIDE = ENTRY_WORDS;
const ADDRESS = REQUEST.words + SEGMENT.address;
const LENGTH = REQUEST.words + SEGMENT.length;
const { id: ID, remoteAddress: REMOTE, segmentCount: SEGMENT_COUNT } = REQUEST;

/** @internal What a list's entries must keep to. A patch may break it for a while; a post may not. */
export interface Rules {
  minLength: number;
  maxLength: number;
  /** The error for a length outside those two. */
  refuse(length: number): Error;
  /** Throws unless the request may use this local region. */
  checkRegion(region: MemoryRegion): void;
  remote?: RemoteRegion;
  /** What the remote address must be a multiple of. */
  alignment: number;
}

/** @internal The work requests behind a prepared request or list, with a check on every patch. */
export class CheckedList extends WorkRequestList {
  /** `count` while its validation is cached, and otherwise 0. */
  live = 0;
  /** Its queue or its poster, for as long as it can be given to that with no further check. */
  validated: WorkQueue | RdmaPoster | null = null;
  /** The lower words of the regions' addresses, and how far the short path may add to them. -1 shuts that path. */
  localLow = 0;
  localReach = -1;
  remoteLow = 0;
  remoteReach = -1;
  idReach = -1;
  readonly rules: Rules;
  /** Whether a list's last request is signalled even when only a part of the list is posted. */
  signalsLast = false;
  /** The address handle of each entry, on a datagram queue pair. */
  destinations: (Resource | undefined)[] | undefined;
  /** What posts it, if `ibv_post_send` cannot. */
  poster: RdmaPoster | undefined;
  /** The reaches for while its validation is cached. */
  readonly #reaches = { id: 2 ** 31 - 1, local: -1, remote: -1 };
  readonly #regions: MemoryRegion[];
  /** The elements of every entry, where it has several. */
  readonly #gathers: Sge[][] | undefined;

  constructor(queue: WorkQueue, count: number, { sges, rules }: { sges: Sge[]; rules: Rules }) {
    super(queue, count, sges.length);
    this.rules = rules;
    this.#regions = sges.map((sge) => sge.region);
    if (sges.length > 1) this.#gathers = Array.from({ length: count }, () => sges.map((sge) => ({ ...sge })));
    if (sges.length === 1) this.#openLocalPath();
    if (rules.remote !== undefined) this.#openRemotePath();
    for (let at = 0; at < count * STRIDE; at += STRIDE) {
      if (rules.remote !== undefined) this.#placeRemote(at, 0);
      // An entry whose segments are all empty may fall back on its own element, for which EFA wants a good key.
      if (sges.length > 1) this.storeLocal(at, sges[0].region, 0, 0);
      sges.forEach(({ offset, length }, segment) => this.setSegment(at, segment, offset, length));
    }
  }

  /** Checks that the list is usable and has entry `index`, and returns that entry's first word. */
  at(index: number): number {
    // The shift leaves a value as it is only if that is an integer and not negative.
    if (index >>> 0 !== index || index >= this.live) this.revalidate(index);
    return index * STRIDE;
  }

  id(at: number): number {
    return loadWide(this.words, at + ID);
  }

  // The next three check that the list is usable by themselves: invalidating shuts their short paths.

  setId(at: number, id: number): void {
    if (id >>> 0 === id && id <= this.idReach) this.words[at + ID] = id;
    else this.setAnyId(at, id);
  }

  setLocal(at: number, offset: number, length: number): void {
    const words = this.words;
    if (
      offset >>> 0 === offset && words[at + LENGTH] === length && offset <= this.localReach - length
    ) {
      words[at + ADDRESS] = (this.localLow + offset) | 0;
    } else this.resize(at, offset, length);
  }

  setRemote(at: number, offset: number): void {
    const words = this.words;
    if (offset >>> 0 === offset && offset <= this.remoteReach - words[at + LENGTH]) {
      words[at + REMOTE] = (this.remoteLow + offset) | 0;
    } else this.setAnyRemote(at, offset);
  }

  // The general paths are not #private, because the brand checks would make their callers too long to inline.

  setAnyId(at: number, id: number): void {
    this.at(0);
    storeWide(this.words, at + ID, checkInteger("id", id, 0, Number.MAX_SAFE_INTEGER));
    if (id >= 2 ** 32) this.idReach = this.#reaches.id = -1;
  }

  /** Between the two: a new length that keeps the rules, for an address that the short path would take. */
  resize(at: number, offset: number, length: number): void {
    const words = this.words;
    const { minLength, maxLength, remote } = this.rules;
    if (
      offset >>> 0 === offset && length >>> 0 === length &&
      offset <= this.localReach - length &&
      length > minLength && length <= maxLength &&
      (remote === undefined || (words[at + REMOTE] - this.remoteLow) >>> 0 <= this.remoteReach - length)
    ) {
      words[at + ADDRESS] = (this.localLow + offset) | 0;
      words[at + LENGTH] = length;
      words[at + SEGMENT_COUNT] = 1;
    } else this.setAnyLocal(at, offset, length);
  }

  setAnyLocal(at: number, offset: number, length: number): void {
    this.at(0);
    if (this.#gathers !== undefined) throw new TypeError("This request has several segments. Use setSegment");
    this.setSegment(at, 0, offset, length);
  }

  setAnyRemote(at: number, offset: number): void {
    this.at(0);
    checkSpan(offset, 0, this.#remote().length, "the remote region");
    this.#placeRemote(at, offset);
  }

  setSegment(at: number, segment: number, offset: number, length: number): void {
    if (this.#regions.length === 0) throw new TypeError("This request was prepared without local memory");
    const region = this.#regions[checkInteger("segment", segment, 0, this.#regions.length - 1)];
    checkSpan(offset, length, region.length, "the region");
    const sges = this.#gathers?.[at / STRIDE];
    if (sges === undefined) return this.#placeLocal(at, offset, length);
    sges[segment].offset = offset;
    sges[segment].length = length;
    this.storeGather(at, sges);
    if (!this.#keepsRules(at)) this.validated = null;
  }

  /** Moves every entry to the same offset and length of another region. The one that it leaves may be closed. */
  setLocalRegion(region: MemoryRegion): void {
    if (this.#regions.length !== 1) {
      throw new TypeError("Only a request with one segment can change its region");
    }
    const { address } = this.#regions[0];
    this.rules.checkRegion(region);
    this.#regions[0] = region;
    if (region.movable !== undefined) this.validated = null;
    this.#openLocalPath();
    for (let at = 0; at < this.count * STRIDE; at += STRIDE) {
      this.#placeLocal(at, loadWide(this.words, at + ADDRESS) - address, this.words[at + LENGTH]);
    }
    this.at(0);
  }

  setRemoteRegion(remote: RemoteRegion): void {
    this.at(0);
    const before = this.#remote();
    this.rules.remote = checkInstance<RemoteRegion>("remote", remote, RemoteRegion);
    this.#openRemotePath();
    for (let at = 0; at < this.count * STRIDE; at += STRIDE) {
      this.#placeRemote(at, this.#remoteOffset(at, before));
    }
  }

  /** Posts the first `count` entries with every check. */
  postChecked(count: number): void {
    if (this.validated === null) {
      this.queue.owner.assertReady(this.queue.kind);
      this.validate(count);
    }
    if (count === 0) return;
    if (this.poster !== undefined) {
      const result = this.poster.post(count);
      if (result !== 0) throw this.queue.refusal(result, this);
      return;
    }
    const flagsAt = (count - 1) * STRIDE + REQUEST.flags;
    const flags = this.words[flagsAt];
    if (this.signalsLast) this.words[flagsAt] = flags | IBV_SEND_SIGNALED;
    try {
      this.post(count);
    } finally {
      this.words[flagsAt] = flags;
      this.endAt(this.count);
    }
  }

  /** Checks all that posting the first `count` entries depends on. */
  validate(count: number): void {
    this.at(0);
    let lasting = count === this.count && !this.queue.hidesRefusals;
    for (let i = 0; i < this.#regions.length; i++) {
      this.#regions[i].assertUsable();
      // Nothing tells us when a buffer is transferred, so a list over one is checked at every post.
      lasting &&= this.#regions[i].movable === undefined;
    }
    for (let index = 0; index < count; index++) {
      if (!this.#keepsRules(index * STRIDE)) throw this.#brokenRule(index * STRIDE);
      if (this.destinations === undefined) continue;
      const destination = this.destinations[index];
      if (destination === undefined) {
        throw new TypeError("A datagram needs a destination. Give to, or call setDestination");
      }
      destination.assertOpen();
    }
    if (lasting) this.validated = this.poster ?? this.queue;
  }

  invalidate(): void {
    this.live = 0;
    this.idReach = this.localReach = this.remoteReach = -1;
    this.validated = null;
  }

  revalidate(index: number): void {
    if (this.live === 0) {
      this.queue.owner.assertOpen();
      for (let i = 0; i < this.#regions.length; i++) this.#regions[i].assertOpen();
      cacheValidation(this);
      this.live = this.count;
      this.idReach = this.#reaches.id;
      this.localReach = this.#reaches.local;
      this.remoteReach = this.#reaches.remote;
    }
    checkInteger("index", index, 0, this.count - 1);
  }

  #remote(): RemoteRegion {
    if (this.rules.remote !== undefined) return this.rules.remote;
    throw new TypeError("Only a write, a read or an atomic has a remote offset and region");
  }

  // The short paths leave an address's upper word alone, so each is shut once an entry has another one. It opens again
  // only where that address of every entry is placed afresh.

  #openLocalPath(): void {
    this.localLow = this.#regions[0].low;
    this.#reaches.local = this.#regions[0].reach;
    if (this.live !== 0) this.localReach = this.#reaches.local;
  }

  #openRemotePath(): void {
    if (this.rules.alignment !== 1) return;
    const { low, length } = this.#remote();
    this.remoteLow = low;
    this.#reaches.remote = reachOf(low, length);
    if (this.live !== 0) this.remoteReach = this.#reaches.remote;
  }

  #placeLocal(at: number, offset: number, length: number): void {
    const region = this.#regions[0];
    this.storeLocal(at, region, offset, length);
    if (this.words[at + ADDRESS + 1] !== region.high) this.localReach = this.#reaches.local = -1;
    if (!this.#keepsRules(at)) this.validated = null;
  }

  #placeRemote(at: number, offset: number): void {
    const remote = this.#remote();
    const words = this.words;
    const operand = words[at + REQUEST.compareOrAdd];
    this.storeRemote(at, remote, offset);
    if (this.rules.alignment !== 1) {
      words[at + REQUEST.compareOrAdd] = operand;
      words[at + REQUEST.atomicKey] = remote.rkey;
    }
    if (words[at + REMOTE + 1] !== remote.high) this.remoteReach = this.#reaches.remote = -1;
    if (!this.#keepsRules(at)) this.validated = null;
  }

  /** How far an entry reaches into its one region. Only a change of region can take that beyond the end. */
  #localEnd(at: number): number {
    return loadWide(this.words, at + ADDRESS) - this.#regions[0].address + this.words[at + LENGTH];
  }

  #remoteOffset(at: number, remote: RemoteRegion): number {
    const high = (this.words[at + REMOTE + 1] - remote.high) | 0;
    return high * 2 ** 32 + ((this.words[at + REMOTE] >>> 0) - (remote.low >>> 0));
  }

  #keepsRules(at: number): boolean {
    const { minLength, maxLength, remote, alignment } = this.rules;
    const length = this.words[at + LENGTH];
    if (length < minLength || length > maxLength) return false;
    if (this.#regions.length === 1 && this.#localEnd(at) > this.#regions[0].length) return false;
    if (remote === undefined) return true;
    return (this.words[at + REMOTE] & (alignment - 1)) === 0 &&
      this.#remoteOffset(at, remote) <= remote.length - length;
  }

  #brokenRule(at: number): Error {
    const { minLength, maxLength, remote, alignment } = this.rules;
    const length = this.words[at + LENGTH];
    if (this.#regions.length === 1) {
      checkSpan(this.#localEnd(at) - length, length, this.#regions[0].length, "the region");
    }
    if (length < minLength || length > maxLength || remote === undefined) return this.rules.refuse(length);
    const offset = this.#remoteOffset(at, remote);
    checkSpan(offset, length, remote.length, "the remote region");
    return new RangeError(
      `An atomic needs a remote address that is a multiple of ${alignment}, not offset ${offset}`,
    );
  }
}
