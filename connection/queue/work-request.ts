import { ignore, type Waiter } from "../../util/waiter.ts";
import type { MemoryRegion } from "../../verbs/memory/region.ts";
import type { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import type { Target } from "../../verbs/work-request/list.ts";
import type { Loan } from "./loans.ts";
import type { Split } from "./split.ts";

/** Options of a request on a connection. */
export interface RequestOptions {
  /** Withdraws a request that is not posted yet, and stops a split one between pieces. Any other fails the connection. */
  signal?: AbortSignal;
  /** Holds the request back until earlier reads and atomics have completed. */
  fence?: boolean;
}

/** Options of a read. */
export interface TransferOptions extends RequestOptions {
  /** With false, bytes outside the domain's regions are an error instead of being copied. */
  copy?: boolean;
}

/** Options of a send or a write. */
export interface MessageOptions extends TransferOptions {
  /** 32 bits for the peer's `message.immediate`. They make a write show up at the peer as a message. */
  immediate?: number;
}

/** The bytes of a send or a write: one view, or a list of views that go out as if they were joined. */
export type Payload = ArrayBufferView | readonly ArrayBufferView[];

/** @internal A run of a request's local bytes. Without a region, the card cannot reach them and they are copied. */
export interface Span {
  region: MemoryRegion | undefined;
  offset: number;
  length: number;
  view: Uint8Array | undefined;
}

/** @internal What only some requests have. Keeping it apart keeps the usual request small. */
export interface WorkRequestOptions {
  posted: boolean;
  fence: boolean;
  operands: [compareOrAdd: bigint, swap: bigint] | undefined;
  target: Target | undefined;
  signal: AbortSignal | undefined;
  unlisten: (() => void) | undefined;
  /** The user's bytes, where they have to be copied. */
  view: Uint8Array | undefined;
  /** The bytes of the bounce buffer that it holds. */
  reserved: number;
  /** Its bytes, whose regions it has borrowed, where it gathers or is split. */
  spans: Span[] | undefined;
  split: Split | undefined;
}

/** V8 folds a constant of this module into the code, but not an import. */
const unset = ignore;

/** @internal One request, from the call until its promise settles. */
export class WorkRequest implements Waiter<bigint | undefined> {
  declare resolve: (value: bigint | undefined) => void;
  declare reject: (reason: unknown) => void;
  /** An `IBV_WR_*` value. */
  declare opcode: number;
  /** The borrowed region that the card uses. A copied request gets one when it is posted. */
  declare region: MemoryRegion | undefined;
  declare offset: number;
  declare length: number;
  declare remote: RemoteRegion | undefined;
  declare remoteOffset: number;
  /** As a signed word. It counts only with an opcode that has immediate data. */
  declare immediate: number;
  /** The receive buffer that its bytes lie in, if they are a message's. */
  declare loan: Loan | undefined;
  declare options: WorkRequestOptions | undefined;

  constructor(opcode: number, length: number, remote: RemoteRegion | undefined) {
    this.resolve = unset;
    this.reject = unset;
    this.opcode = opcode;
    this.region = undefined;
    this.offset = 0;
    this.length = length;
    this.remote = remote;
    this.remoteOffset = 0;
    this.immediate = 0;
    this.loan = undefined;
    this.options = undefined;
  }

  /** Its options, which are made on first use. */
  extend(): WorkRequestOptions {
    return this.options ??= {
      posted: false,
      fence: false,
      operands: undefined,
      target: undefined,
      signal: undefined,
      unlisten: undefined,
      view: undefined,
      reserved: 0,
      spans: undefined,
      split: undefined,
    };
  }

  /** Keeps a region registered until the request is released, even if the user closes it. */
  borrow(region: MemoryRegion, offset: number): void {
    region.borrowers++;
    this.region = region;
    this.offset = offset;
  }

  /** The same for any bytes that one work request can carry. */
  borrowSpans(spans: Span[]): void {
    if (spans.length > 1) this.borrowAll(spans);
    else if (spans[0]?.region !== undefined) this.borrow(spans[0].region, spans[0].offset);
    else this.extend().view = spans[0]?.view;
  }

  borrowAll(spans: Span[]): void {
    for (const { region } of this.extend().spans = spans) if (region !== undefined) region.borrowers++;
  }
}
