// All that tells providers apart: a column for each oddity, and a row for each provider that has any.

/** @internal How a provider departs from the specification, or from what verbs can be asked. */
export interface Quirks {
  /** A kernel driver over an ordinary network interface, and no card. */
  software: boolean;
  /** A retry count of 7 means no limit, so a dead peer would never be reported. */
  sevenRetriesAreEndless: boolean;
  /**
   * A peer's "receiver not ready" does not restart the retry timer. The answer to a work request behind that one does.
   */
  waitingUsesUpRetries: boolean;
  /** A fence also waits for its own work request and for later reads, so after a lost packet it waits for ever. */
  fenceDeadlocks: boolean;
  /** The acknowledgement of a resent write or send can complete a read or an atomic behind it, with no data. */
  acknowledgementsCompleteReads: boolean;
  /** A send or a write completes once TCP has it. Nothing is retried, and only TCP times out. */
  completesEarly: boolean;
  /** The answer to a read is a write, so the memory that it lands in must allow one. */
  readsLandAsWrites: boolean;
  /** The peer's processor copies a write to memory before it acknowledges that. */
  placesBeforeAcknowledging: boolean;
  /** A receive with no scatter-gather element is refused, and a read takes the length of an earlier work request. */
  needsOneElement: boolean;
  /**
   * An empty read that comes while it is sending is answered with the last work request's memory, which ends the
   * connection.
   */
  emptyReadsBreak: boolean;
  /** Destroying a queue pair blocks for as long as its connect is unanswered. */
  connectBlocksDestroy: boolean;
  /** A work request that is under way when the port goes down may never complete. */
  portDownLosesRequests: boolean;
  /** A message that is too long for its receive can complete with `LOC_QP_OP_ERR`. */
  overflowIsOperationError: boolean;
  /** A completion has the kernel's bit for an invalidated key, which in libibverbs stands for a good checksum. */
  invalidateFlagIsChecksum: boolean;
  /** A queue pair on a shared receive queue raises no `QP_LAST_WQE_REACHED`, and its completions outlive it. */
  noLastReceiveEvent: boolean;
  /** Posting returns 0 for a list of which a later work request was refused. Only `bad_wr` tells. */
  hidesRefusals: boolean;
  /** It has immediate data although it speaks iWARP. */
  immediateOnIwarp: boolean;
  /** Its writes have immediate data although it speaks iWARP, and its sends have none. */
  writeImmediateOnIwarp: boolean;
  /** It heeds the fence of a send only, so a fenced write can carry bytes from before the read. */
  ignoresWriteFence: boolean;
  /** From the moment that a queue pair fails or its peer begins to close, posts give `EINVAL` and no flush. */
  refusesAfterFailure: boolean;
  /** Posted reads wait in a queue of one page, whatever the send depth, and one more gives `EINVAL`. */
  holdsFewReads: boolean;
  /** Every send must be signalled. */
  signalledOnly: boolean;
  /** Its reliable transport is SRD, and it has no RC. */
  hasSrd: boolean;
  /** A receive's length has 16 bits. Every queue and work request needs an element, and even an empty one a good key. */
  narrowElements: boolean;
  /** The completions of a destroyed queue pair stay in their queue, where a poll trips over them. */
  keepsStaleCompletions: boolean;
  /** It takes the offset 0x90000 for an invalid key, so the queue that the kernel would map there always fails. */
  refusesOneOffset: boolean;
  /** A completion queue keeps the depth that it was made with. */
  cannotResize: boolean;
  /** Some of its devices refuse a completion queue with a channel. */
  mayLackEvents: boolean;
  /** `ibv_query_qp` refuses to be asked for what a UD queue pair lacks. */
  narrowQuery: boolean;
  /** `ibv_query_qp` fills in only the rights, the MTU and the read depths. The state and the rest are garbage. */
  queryLacksState: boolean;
  /** A message of up to 32 bytes comes inside its completion, and the poll copies it with the processor. */
  copiesShortReceives: boolean;
}

/** Of every iWARP provider. */
const IWARP: (keyof Quirks)[] = ["completesEarly", "readsLandAsWrites"];

/** By vendor id. */
const PROVIDERS: Record<number, (keyof Quirks)[]> = {
  // rxe
  0xffffff: [
    "software",
    "sevenRetriesAreEndless",
    "waitingUsesUpRetries",
    "fenceDeadlocks",
    "acknowledgementsCompleteReads",
    "placesBeforeAcknowledging",
    "portDownLosesRequests",
    "overflowIsOperationError",
    "invalidateFlagIsChecksum",
    "noLastReceiveEvent",
  ],
  // siw
  0x626d74: [
    "software",
    "portDownLosesRequests",
    "overflowIsOperationError",
    "noLastReceiveEvent",
    "hidesRefusals",
    "queryLacksState",
    "needsOneElement",
    "emptyReadsBreak",
    "connectBlocksDestroy",
    "cannotResize",
    "refusesOneOffset",
  ],
  // efa
  0x1d0f: [
    "signalledOnly",
    "hasSrd",
    "narrowElements",
    "needsOneElement",
    "keepsStaleCompletions",
    "mayLackEvents",
    "narrowQuery",
    "cannotResize",
  ],
  // mlx5. mlx4 has the same vendor, so the code that reads this quirk also asks libmlx5
  0x02c9: ["copiesShortReceives"],
  // erdma
  0x1ded: ["immediateOnIwarp", "queryLacksState", "cannotResize"],
  // irdma
  0x8086: ["writeImmediateOnIwarp"],
  // cxgb4
  0x1425: ["writeImmediateOnIwarp", "ignoresWriteFence", "refusesAfterFailure", "cannotResize"],
  // mana
  0x1414: ["holdsFewReads", "cannotResize"],
};

/** @internal */
export function quirksOf(vendorId: number, transport: string): Readonly<Partial<Quirks>> {
  const names = [...PROVIDERS[vendorId] ?? [], ...transport === "iwarp" ? IWARP : []];
  return Object.fromEntries(names.map((name) => [name, true]));
}
