// What a Worker needs from each family of tests.
import type { Endpoint, RemoteRegionJson } from "../../mod.ts";
import type { Job } from "../job.ts";
import type { Card } from "../machine.ts";
import type { Role, Slots, Span } from "../slots.ts";
import type { Watchdog } from "./watchdog.ts";

type Address = { hostname: string; port: number };

/** What one Worker tells the Worker that it faces. It is plain JSON. */
export interface Offer {
  endpoints?: Endpoint[];
  region?: RemoteRegionJson;
  /** In place of `region`, where the peer is perftest: the memory that each queue pair may reach. */
  targets?: RemoteRegionJson[];
  /** Where it listens, if it uses the connection manager. */
  address?: Address;
  /** The inline size that the card granted. */
  inline?: number;
}

/** What a verbs test needs to know when its peer is perftest. */
export interface Stock {
  /** The bytes of each ring, which hold the largest size and perftest's cycle. */
  room: number;
  /** The port on which the server takes connections from the connection manager. */
  port: number;
  /** The milliseconds for which nothing may arrive. */
  patience: number;
}

/** Where a Worker's end of a job stands. */
export interface Place {
  role: Role;
  card: Card;
  flags: Int32Array;
  stock?: Stock;
}

/** What a trial is made from. */
export interface Setting extends Omit<Place, "flags"> {
  job: Job;
  slots: Slots;
  watchdog: Watchdog;
  /** Takes all that must be closed at the end, or when the run is stopped. */
  owned: DisposableStack;
}

/** One end of one job in one Worker. It leaves out the steps in which it has no part. */
export interface Trial {
  offer: Offer;
  /** Both ends call it at the same time. */
  connect?(peer: Offer): void | Promise<void>;
  /** The memory that the slots are in, once it is connected. */
  bytes(): Uint8Array;
  /** Does this end's part of some operations. The client of a latency test reads the clock into `stamps` in each. */
  run?(span: Span, stamps: Float64Array): void | Promise<void>;
  /** The messages of the last run that never came. */
  missing?(): number;
  /** Takes the offer of perftest, which makes it only after the connection manager has done its part. */
  aim?(peer: Offer): void;
  /** Goes on over the same queue pairs with the job at a size that is no larger than the first. */
  resize?(job: Job, slots: Slots): void;
}

/** Where a server listens for the connection manager. */
export function listenAddress({ job, card }: Setting): string {
  if (card.address !== undefined) return card.address;
  throw new Error(
    `${job.test} connects by IP address, and the interface of ${card.device} has none. ` +
      "Give it one (IPoIB on InfiniBand), or name one with --bind",
  );
}

/** On the server, starts a listener and offers its address. */
export function openListener<L extends Disposable & { addr: { port: number } }>(
  setting: Setting,
  listen: (options: Address & { tos?: number }) => L,
): { listener?: L; offer: Offer } {
  if (setting.role === "client") return { offer: {} };
  const hostname = listenAddress(setting);
  const listener = setting.owned.use(listen({ hostname, port: 0, tos: setting.job.tos || undefined }));
  return { listener, offer: { address: { hostname, port: listener.addr.port } } };
}

/** The arguments with which a client reaches the server's listener from its own card. */
export function routeTo(
  peer: Offer,
  { card, job }: Setting,
): Address & { localAddress?: string; tos?: number } {
  if (typeof peer.address?.hostname !== "string") {
    throw new TypeError("The server gave no address to connect to");
  }
  const { hostname, port } = peer.address;
  const sameFamily = card.address?.includes(":") === hostname.includes(":");
  return { hostname, port, localAddress: sameFamily ? card.address : undefined, tos: job.tos || undefined };
}
