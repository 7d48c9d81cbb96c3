import * as c from "../../ffi/mod.ts";
import { bufferGone } from "../../util/bytes.ts";
import type { ProtectionDomain } from "../../verbs/memory/protection-domain.ts";
import type { MemoryRegion } from "../../verbs/memory/region.ts";
import type { Sge } from "../../verbs/work-request/list.ts";
import type { Span, WorkRequest, WorkRequestOptions } from "./work-request.ts";

const ALIGNMENT = 64;
const READ = c.IBV_WR_RDMA_READ;

/**
 * @internal Registered memory that stands in for bytes which the card cannot reach. Requests complete in order, so it
 * is a ring. It is allocated on first use.
 */
export class BounceBuffer {
  readonly size: number;
  declare private readonly pd: ProtectionDomain;
  private region: MemoryRegion | undefined;
  /** Kept, since the region refuses to give its bytes once its domain has begun to close. */
  private bytes: Uint8Array = new Uint8Array(0);
  private head = 0;
  private used = 0;

  constructor(pd: ProtectionDomain, size: number) {
    this.pd = pd;
    this.size = Math.ceil(size / (4 * ALIGNMENT)) * 4 * ALIGNMENT | 0;
  }

  /** Gives a request of one view, or an atomic, its range, and copies what it sends. False if there is no room yet. */
  place(request: WorkRequest, { view }: WorkRequestOptions): boolean {
    if (view !== undefined && view.length !== request.length) throw bufferGone();
    const bytes = this.reserve(request, request.length);
    if (view !== undefined && request.opcode !== READ) bytes?.set(view, request.offset);
    return bytes !== undefined;
  }

  /** The same for a request that gathers. Gives its scatter-gather elements, in which adjacent copies are one. */
  placeSpans(request: WorkRequest, spans: Span[]): Sge[] | undefined {
    const copied = spans.filter(({ region }) => region === undefined);
    if (copied.length === 0) return spans as Sge[];
    if (copied.some(({ view, length }) => view?.length !== length)) throw bufferGone();
    const bytes = this.reserve(request, copied.reduce((sum, { length }) => sum + length, 0));
    if (bytes === undefined) return undefined;
    const sges: Sge[] = [];
    const region = request.region as MemoryRegion;
    let { offset } = request;
    for (const span of spans) {
      if (span.region === undefined) {
        if (sges.at(-1)?.region !== region) sges.push({ region, offset, length: 0 });
        bytes.set(span.view as Uint8Array, offset);
        offset += span.length;
        sges[sges.length - 1].length += span.length;
      } else sges.push(span as Sge);
    }
    return sges;
  }

  /** Settles a request that has completed, with what a read or an atomic brought. */
  collect(request: WorkRequest, { view, operands }: WorkRequestOptions): void {
    const { opcode, offset, length } = request;
    if (operands !== undefined) return request.resolve(new BigUint64Array(this.bytes.buffer, offset, 1)[0]);
    if (opcode === READ && view !== undefined) {
      if (view.length < length) return request.reject(bufferGone());
      view.set(this.bytes.subarray(offset, offset + length));
    }
    request.resolve(undefined);
  }

  /** Frees the oldest range. */
  free(reserved: number): void {
    this.used -= reserved;
  }

  close(): void {
    this.region?.close();
  }

  /** Has the request borrow a range, and returns the bytes that its `offset` counts in. */
  private reserve(request: WorkRequest, length: number): Uint8Array | undefined {
    const { size } = this;
    const rounded = (length + ALIGNMENT - 1) & -ALIGNMENT;
    if (length > size) return this.used === 0 ? this.reserveOversized(request, length) : undefined;
    if (this.used === 0) this.head = 0;
    const wraps = this.head + rounded > size;
    const reserved = wraps ? size - this.head + rounded : rounded;
    if (this.used + reserved > size) return undefined;
    request.borrow(this.region ?? this.allocate(), wraps ? 0 : this.head);
    this.head = request.offset + rounded;
    this.used += request.extend().reserved = reserved;
    return this.bytes;
  }

  /** A message that is longer than the ring gets a region of its own, and counts as filling the ring. */
  private reserveOversized(request: WorkRequest, length: number): Uint8Array {
    using region = this.pd.allocate(length);
    request.borrow(region, 0);
    this.used = request.extend().reserved = this.size;
    return region.bytes;
  }

  private allocate(): MemoryRegion {
    this.region = this.pd.allocate(this.size, { readTarget: true });
    this.bytes = this.region.bytes;
    return this.region;
  }
}
