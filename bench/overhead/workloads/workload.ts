// What traffic.ts needs of a program that it measures.
import type { Shape } from "../shape.ts";

/** Where a server listens, or a client connects. */
export interface Address {
  hostname: string;
  port: number;
}

/** Checks the next piece of a reply, and says whether that was the last. */
export type Take = (piece: Uint8Array) => boolean;

/** One connection, which has one request under way at a time. */
export interface Client {
  /** Sends the body, and resolves once `take` has had the whole reply. */
  request(body: Uint8Array, take: Take): Promise<unknown>;
  close(): unknown;
}

/** A server and its client, as a user would write them. */
export interface Program {
  /** Listens on a free port, and gives it. `answer` gives the reply to a request with that last byte. */
  serve(hostname: string, answer: (last: number) => Uint8Array, shape: Shape): number | Promise<number>;
  connect(address: Address, shape: Shape): Client | Promise<Client>;
}

/** The same work over both networks. */
export interface Workload {
  rdma: Program;
  tcp: Program;
  /** What the TCP program uses. */
  against: string;
  /** Whether the clients share a pool, so that those which take turns need a port each to have a connection each. */
  pooled?: boolean;
  /** How long a side runs before the other has its turn, for code that is slow to compile. */
  turnMs?: number;
}
