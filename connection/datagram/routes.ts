import { eventError } from "../../cm/errors.ts";
import { withDeadline } from "../../util/deadline.ts";
import { connectionError } from "../../util/error.ts";
import type { AddressHandle } from "../../verbs/queue-pair/address-handle.ts";
import type { Target } from "../../verbs/work-request/list.ts";
import type { QueueDriver } from "../queue/driver.ts";
import { tryRoutes } from "../route.ts";
import type { OwnGid } from "./own-gid.ts";
import { type DatagramPeer, PeerTable, wayTo } from "./peer.ts";

/** The host and port of a datagram socket. */
export interface DatagramAddress {
  /** The name or address of its RDMA interface. */
  hostname: string;
  /** The port that it listens on. */
  port: number;
}

interface Entry {
  handle: AddressHandle;
  /** The look-ups that are under way. */
  sends: number;
}

const LOOKUP_TIMEOUT_MS = 5000;
/** A socket that starts again on the same port has another queue pair, so an answer is not kept for long. */
const LOOKUP_LIFETIME_MS = 10_000;
const MAX_REMEMBERED = 1024;

/** @internal How a datagram socket reaches others: look-ups by port, and address handles. */
export class DatagramRoutes {
  readonly peers: PeerTable = new PeerTable();
  readonly own: OwnGid;
  readonly #tos: number | undefined;
  readonly #closing = new AbortController();
  readonly #lookups = new Map<string, { peer: Promise<DatagramPeer>; expires: number }>();
  readonly #handles = new Map<DatagramPeer, Entry>();
  #mostHandles = MAX_REMEMBERED;

  constructor(own: OwnGid, tos: number | undefined) {
    this.own = own;
    this.#tos = tos;
  }

  /** Aborts when the socket closes. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Asks a host which queue pair is behind a port. */
  lookUp({ hostname, port }: DatagramAddress): Promise<DatagramPeer> {
    const message =
      `Cannot find a datagram socket at ${hostname} port ${port}: no answer in ${LOOKUP_TIMEOUT_MS} ms`;
    const deadline = { timeout: LOOKUP_TIMEOUT_MS, signal: this.closing, operation: "rdma_connect", message };
    const route = {
      hostname,
      port,
      from: { ...this.own.address, port: 0 },
      tos: this.#tos,
      timeout: LOOKUP_TIMEOUT_MS,
    };
    return withDeadline(
      deadline,
      (signal) =>
        tryRoutes({ ...route, portSpace: "udp", signal }, async (id, signal) => {
          try {
            id.connect();
            const event = await id.nextEvent({ signal });
            if (event.type !== "ESTABLISHED" || event.datagram === undefined) {
              throw eventError(event, id.remoteAddr);
            }
            const peer = this.peers.intern(wayTo(event.datagram));
            // A handle holds the Ethernet address that the peer had when it was made.
            this.#forget(peer);
            return peer;
          } finally {
            id.close();
          }
        }),
    );
  }

  /** The same, with a recent answer if there is one. */
  recall(address: DatagramAddress): Promise<DatagramPeer> {
    const key = `${address.port} ${address.hostname}`;
    const now = performance.now();
    const known = this.#lookups.get(key);
    if (known !== undefined && known.expires > now) return known.peer;
    if (this.#lookups.size >= MAX_REMEMBERED) this.#lookups.clear();
    const peer = this.lookUp(address);
    this.#lookups.set(key, { peer, expires: now + LOOKUP_LIFETIME_MS });
    peer.catch(() => this.#lookups.delete(key));
    return peer;
  }

  /** Runs a send with the peer's address handle, which stays open until that has settled. */
  async withTarget(
    peer: DatagramPeer,
    driver: QueueDriver,
    send: (target: Target) => Promise<void>,
  ): Promise<void> {
    if (this.own.update()) { for (const known of [...this.#handles.keys()]) this.#forget(known); }
    let entry = this.#handles.get(peer);
    if (entry === undefined) {
      if (!this.peers.has(peer)) throw new TypeError("That peer belongs to another datagram socket");
      if (this.#handles.size >= this.#mostHandles) this.#closeIdleHandles();
      const gidIndex = this.own.replace(peer.path.gidIndex);
      const handle = driver.qp.pd.createAddressHandle({ tos: this.#tos, ...peer.path, gidIndex });
      this.#handles.set(peer, entry = { handle, sends: 0 });
      driver.closeFirst();
    }
    const target = { addressHandle: entry.handle.handle, qpNumber: peer.qpNumber, queueKey: peer.queueKey };
    entry.sends++;
    await send(target).finally(() =>
      --entry.sends === 0 && this.#handles.get(peer) !== entry && entry.handle.close()
    );
  }

  close(): void {
    this.#closing.abort(connectionError("ECANCELED", "The datagram socket was closed"));
    for (const { handle } of this.#handles.values()) handle.close();
    this.#handles.clear();
  }

  /** Its handle closes as soon as no send uses it. */
  #forget(peer: DatagramPeer): void {
    const entry = this.#handles.get(peer);
    this.#handles.delete(peer);
    if (entry?.sends === 0) entry.handle.close();
  }

  #closeIdleHandles(): void {
    for (const [peer, { sends }] of this.#handles) if (sends === 0) this.#forget(peer);
    this.#mostHandles = Math.max(MAX_REMEMBERED, 2 * this.#handles.size);
  }
}
