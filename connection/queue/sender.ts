// Tuned: turning a call into a work request. The `promise-` tests of `rdmakit bench --overhead` measure it.
import * as c from "../../ffi/mod.ts";
import { toBytes } from "../../util/bytes.ts";
import { checkInstance, checkInteger, checkSignal, checkSpan } from "../../util/check.ts";
import { promiseFor } from "../../util/waiter.ts";
import { backings } from "../../verbs/memory/memory.ts";
import { locate, type MemoryRegion } from "../../verbs/memory/region.ts";
import { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import type { Target } from "../../verbs/work-request/list.ts";
import { checkRegion } from "../../verbs/work-request/preparation.ts";
import { cacheValidation } from "../../verbs/work-request/validation-cache.ts";
import type { QueueDriver } from "./driver.ts";
import { borrowMessages, Lender } from "./loans.ts";
import { ABORTABLE_PIECE, cut, Split } from "./split.ts";
import {
  type MessageOptions,
  type Payload,
  type RequestOptions,
  type Span,
  WorkRequest,
} from "./work-request.ts";

// V8 folds a constant of this module into the code, but not an import.
const SEND = c.IBV_WR_SEND;
const WRITE = c.IBV_WR_RDMA_WRITE;
const READ = c.IBV_WR_RDMA_READ;
const LOCAL_WRITE = c.IBV_ACCESS_LOCAL_WRITE;
const Remote = RemoteRegion;
const Request = WorkRequest;
const makePromise = promiseFor;

/** A difference of addresses is a double, and storing one makes V8 box that field for every later request. */
function narrow(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}

function checkRemote(remote: unknown, offset: number, length: number): void {
  if (remote instanceof Remote && offset >>> 0 === offset && length <= remote.length - offset) return;
  checkSpan(
    offset,
    length,
    checkInstance<RemoteRegion>("remote", remote, RemoteRegion).length,
    "the remote region",
  );
}

/** @internal Checks requests, and adds them to a send queue. A mistake rejects rather than throws. */
export class Sender {
  declare private readonly driver: QueueDriver;
  declare private readonly qp: QueuePair;
  private readonly hasImmediate: boolean = false;
  private readonly maxLength: number = 0;
  /** Up to this length, one view is always one work request. */
  private readonly shortLength: number = 0;
  /** The buffer that was used last, its region, and where the buffer starts as seen from the region. */
  private buffer: ArrayBufferLike | undefined;
  private region: MemoryRegion | undefined;
  private shift = 0;
  private lender: Lender | undefined;

  constructor(driver: QueueDriver, qp: QueuePair) {
    this.driver = driver;
    this.qp = qp;
    this.hasImmediate = qp.pd.device.capabilities.immediate;
    this.maxLength = qp.maxMessageLength;
    this.shortLength = Math.min(qp.maxMessageLength, ABORTABLE_PIECE, driver.sends.bounce.size >> 2) | 0;
  }

  /** A send, a write or a read. */
  request(
    opcode: number,
    data: Payload,
    remote: RemoteRegion | undefined,
    options?: MessageOptions,
    target?: Target,
  ): Promise<void> {
    try {
      const length = data instanceof Uint8Array ? data.length : 0;
      if (length === 0 || length > this.shortLength) {
        return this.requestAny(opcode, data, { remote, options, target });
      }
      const request = this.create(opcode, length, remote, 0, options);
      const bytes = data as Uint8Array;
      const offset = this.offsetOf(bytes);
      if (offset >= 0) {
        request.borrow(this.region as MemoryRegion, offset);
        request.loan = this.lender?.lend(bytes);
      } else this.borrow(request, bytes, options);
      if (target !== undefined) request.extend().target = target;
      return this.submit(request);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** The same for a part of a region, which need have no bytes in JavaScript. */
  requestAt(
    opcode: number,
    region: MemoryRegion,
    offset: number,
    length: number,
    remote: RemoteRegion | undefined,
    remoteOffset: number,
    options: MessageOptions | undefined,
  ): Promise<void> {
    try {
      if (region !== this.region || region === undefined) {
        this.driver.assertAccepting();
        this.remember(checkRegion(this.qp.sends, region, opcode === READ), undefined, 0);
      }
      if (offset >>> 0 !== offset || length >>> 0 !== length || length > region.length - offset) {
        checkSpan(offset, length, region.length, "the region");
      }
      const request = this.create(opcode, length, remote, remoteOffset, options);
      if (length > ABORTABLE_PIECE || length > this.maxLength) {
        this.plan(request, [{ region, offset, length, view: undefined }], options);
      } else request.borrow(region, offset);
      return this.submit(request);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  atomic(
    opcode: number,
    remote: RemoteRegion,
    operands: [bigint, bigint],
    options?: RequestOptions,
  ): Promise<bigint> {
    this.qp.pd.device.require("atomics", "an atomic operation", "ibv_post_send");
    const request = this.create(opcode, 8, remote, 0, options);
    if ((remote.low & 7) !== 0) {
      throw new RangeError("An atomic needs a remote address that is a multiple of 8");
    }
    request.extend().operands = operands;
    return this.submit(request);
  }

  /** Hears that some region has closed, which may be the one that was used last. */
  invalidate(): void {
    this.buffer = this.region = undefined;
  }

  /** Makes every check but those of the local bytes. */
  private create(
    opcode: number,
    length: number,
    remote: RemoteRegion | undefined,
    remoteOffset: number,
    options: MessageOptions | undefined,
  ): WorkRequest {
    const request = new Request(opcode, length, remote);
    if (opcode !== SEND) checkRemote(remote, remoteOffset, length);
    if (opcode >= READ) this.driver.requireReads();
    request.remoteOffset = remoteOffset;
    if (options !== undefined) this.applyOptions(request, options);
    this.driver.assertAccepting();
    return request;
  }

  private applyOptions(request: WorkRequest, { signal, fence, immediate }: MessageOptions): void {
    if (signal !== undefined) checkSignal(request.extend().signal = signal);
    if (fence) request.extend().fence = true;
    if (immediate === undefined) return;
    if (request.opcode >= READ) throw new TypeError("Only a send or a write carries immediate data");
    if (!this.hasImmediate) {
      const capability = request.opcode === SEND ? "immediate" : "writeImmediate";
      this.qp.pd.device.require(capability, "immediate data", "ibv_post_send");
    }
    request.immediate =
      (immediate >>> 0 === immediate ? immediate : checkInteger("immediate", immediate, 0, 0xffff_ffff)) | 0;
    request.opcode = request.opcode === SEND ? c.IBV_WR_SEND_WITH_IMM : c.IBV_WR_RDMA_WRITE_WITH_IMM;
  }

  private submit<T>(request: WorkRequest): Promise<T> {
    const promise = makePromise(request);
    this.driver.sends.add(request);
    this.driver.wake();
    return promise as Promise<T>;
  }

  private requestAny(
    opcode: number,
    data: Payload,
    { remote, options, target }: { remote?: RemoteRegion; options?: MessageOptions; target?: Target },
  ): Promise<void> {
    const views = (Array.isArray(data) && opcode !== READ ? Array.from(data) : [data]).map((view) =>
      toBytes("bytes", view)
    );
    const length = views.reduce((sum, view) => sum + view.length, 0);
    const request = this.create(opcode, length, remote, 0, options);
    const spans = views.filter((view) => view.length > 0).map((view) => this.spanOf(view, opcode, options));
    this.plan(request, spans, options);
    request.loan = borrowMessages(views);
    if (target !== undefined) request.extend().target = target;
    return this.submit(request);
  }

  /** Has a request borrow any bytes: as one work request where that will do, and otherwise in pieces. */
  private plan(request: WorkRequest, spans: Span[], options: MessageOptions | undefined): void {
    const { sends } = this.driver;
    const divisible = request.opcode === WRITE || request.opcode === READ;
    const limits = {
      length: this.maxLength,
      copied: divisible ? sends.bounce.size / 4 : Infinity,
      sges: sends.maxSges,
    };
    // On iWARP a long piece would hold up our answers to the peer's confirmations.
    if (divisible && (options?.signal !== undefined || sends.confirms)) {
      limits.length = Math.min(limits.length, ABORTABLE_PIECE);
    }
    const [first, second] = cut(spans, limits);
    if (second === undefined) return request.borrowSpans(first);
    if (divisible) {
      request.extend().split = new Split(request, sends, cut(spans, limits));
      return request.borrowAll(spans);
    }
    // What the peer sees as a message must stay whole, or it would be told the length of the last piece.
    if (request.length > this.maxLength) {
      const limit = this.qp.type === "ud" ? "a datagram" : "one message on this port";
      throw new RangeError(
        `${request.length} bytes are more than the ${this.maxLength} of ${limit}. Send them in parts`,
      );
    }
    if (options?.copy === false) {
      throw new RangeError(
        `The card gathers a message from at most ${sends.maxSges} views, and copy is false`,
      );
    }
    request.borrowSpans(spans.map((span) => ({ ...span, region: undefined })));
  }

  /** Where the bytes start in the region that was used last. Negative if they need a closer look. */
  private offsetOf(bytes: Uint8Array): number {
    const region = this.region;
    if (region === undefined || bytes.buffer !== this.buffer) return -1;
    const offset = this.shift + bytes.byteOffset;
    return offset <= region.length - bytes.length ? offset : -1;
  }

  private borrow(request: WorkRequest, view: Uint8Array, options: MessageOptions | undefined): void {
    if (options?.copy === undefined && !backings.has(view.buffer)) {
      request.extend().view = view;
      return;
    }
    request.borrowSpans([this.spanOf(view, request.opcode, options)]);
    request.loan = Lender.of(view.buffer)?.lend(view);
  }

  private spanOf(view: Uint8Array, opcode: number, options: MessageOptions | undefined): Span {
    const found = locate(this.qp.pd, view, opcode === READ ? LOCAL_WRITE : 0);
    const { length } = view;
    if (found === undefined) {
      if (options?.copy ?? true) return { region: undefined, offset: 0, length, view };
      throw new TypeError("The bytes are not in a region of this connection's domain, and copy is false");
    }
    const { region } = found;
    const offset = narrow(found.address - region.address);
    this.remember(region, view.buffer, narrow(offset - view.byteOffset));
    return { region, offset, length, view };
  }

  private remember(region: MemoryRegion, buffer: ArrayBufferLike | undefined, shift: number): void {
    // A buffer that the collector owns is checked at each use, since Bun can transfer it without our knowing.
    if ((region.access & LOCAL_WRITE) === 0 || region.movable !== undefined) return;
    if (this.region === undefined) cacheValidation(this);
    this.region = region;
    this.buffer = buffer;
    this.shift = shift;
    this.lender = buffer && Lender.of(buffer);
  }
}
