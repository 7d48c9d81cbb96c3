/**
 * Named memory, read and written in lists of blocks over every card, without the server's program.
 *
 * A client's `peer.ts` checks a call, and `session.ts` tracks it with the name that it uses. `scheduler.ts` cuts its
 * `blocks.ts` into batches for the rails that have room and one of the `keys.ts`. `rails.ts` dials what `routes.ts`
 * plans, and dials again. `server.ts` admits rails, and answers them from `catalog.ts`, which has each `publication.ts`.
 * `admission.ts` has the server's handshakes. The ends of a rail are `rail-connection.ts`, with `control.ts` and
 * `data-queue.ts`, and `server-rail.ts`. Beneath them lies one of three ways: `rc.ts`, `tcp/` or `efa/`.
 * `local-memory.ts` shares a `registration.ts` among peers, and `format.ts` is the wire.
 *
 * @module
 */

export type { TransportName, TransportOptions } from "../kit/transport.ts";
export type { Block } from "./blocks.ts";
export type { Notice } from "./catalog.ts";
export { LocalMemory, type RegisterOptions } from "./local-memory.ts";
export {
  connectTransfer,
  type ConnectTransferOptions,
  type ReadOptions,
  RemoteMemory,
  TransferPeer,
  type WriteOptions,
} from "./peer.ts";
export { Publication, type PublishOptions } from "./publication.ts";
export type { Rail } from "./rails.ts";
export type { ForeignMemory, MemorySource, PlacementOptions } from "./registration.ts";
export type { Route } from "./routes.ts";
export { listenTransfer, type ListenTransferOptions, TransferServer } from "./server.ts";
