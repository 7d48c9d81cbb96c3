import { type Address, isWildcard } from "../../cm/address.ts";
import { eventError } from "../../cm/errors.ts";
import type { CmEvent } from "../../cm/event.ts";
import type { CmId } from "../../cm/id.ts";
import { IBV_WR_SEND, RDMA_UDP_QKEY } from "../../ffi/mod.ts";
import { unlessAborted, type WaitOptions } from "../../util/abort.ts";
import { describe } from "../../util/check.ts";
import { Closable, type ShutdownOptions } from "../../util/closable.ts";
import { integer, optional, pick, readOptions, type ShapeOf } from "../../util/options.ts";
import { deviceAddresses } from "../../verbs/device/addresses.ts";
import { openDevice } from "../../verbs/device/device.ts";
import type { ProtectionDomain } from "../../verbs/memory/protection-domain.ts";
import { ROUTING_HEADER_LENGTH } from "../../verbs/queue-pair/address-handle.ts";
import { closeAll } from "../../verbs/resource.ts";
import { createQueues, type Domain, domainFor } from "../create-queues.ts";
import { checkDevice, listeningAddress, localAddress, noAddressError } from "../local-address.ts";
import { explainNetworkChanges } from "../network-change.ts";
import { CONNECTION, type ConnectionOptions, resolveOptions } from "../options.ts";
import type { QueueDriver } from "../queue/driver.ts";
import { Message, type ReceiveCompletion } from "../queue/message.ts";
import { borrowMessages } from "../queue/loans.ts";
import type { ReceiveRing } from "../queue/receive-ring.ts";
import type { MessageOptions, Payload } from "../queue/work-request.ts";
import { noteRemoval, sharedChannel } from "../shared.ts";
import { BINDING } from "../target.ts";
import { joinGroup, MulticastGroup } from "./multicast-group.ts";
import { OwnGid } from "./own-gid.ts";
import { DatagramPeer, senderGid } from "./peer.ts";
import { type DatagramAddress, DatagramRoutes } from "./routes.ts";

/** Buffers take this much whatever our own MTU, since one datagram that did not fit would stop the queue pair. */
const LARGEST_MTU = 4096;

/** Options of {@link listenDatagram}. */
export interface DatagramOptions extends Pick<ConnectionOptions, "pd" | "sendDepth" | "copyPoolSize"> {
  /** The local address, which picks the card. The default is the best one of the card. */
  hostname?: string;
  /** The card, such as `"mlx5_1"`. The default is that of `pd`, or else the first with an active port. */
  device?: string;
  /** The port under which others find it. The default picks a free one. */
  port?: number;
  /** The number of receive buffers, 128 by default. A datagram that finds none free is dropped. */
  receives?: { count?: number };
  /** The IP type-of-service byte. */
  tos?: number;
}

const DATAGRAM = {
  ...pick({ hostname: true, device: true, tos: true }, BINDING),
  ...pick({ pd: true, sendDepth: true, copyPoolSize: true }, CONNECTION),
  port: optional(BINDING.port, 0),
  receives: (value: unknown) => readOptions("receives", { count: optional(integer(1, 2 ** 19), 128) }, value),
} satisfies ShapeOf<DatagramOptions>;

/** A received datagram. Its bytes are the payload alone. */
export class Datagram extends Message {
  /** Who sent it. Pass this to `send` to answer. */
  readonly from: DatagramPeer;

  /** @internal */
  constructor(ring: ReceiveRing, completion: ReceiveCompletion, from: DatagramPeer) {
    super(ring, completion);
    this.from = from;
  }
}

function chooseAddress({ hostname, port = 0, pd, device: name }: DatagramOptions): Address {
  const named = listeningAddress(hostname ?? "::", port);
  if (!isWildcard(named)) return named;
  const borrowed = name === undefined ? pd?.device : undefined;
  const device = borrowed ?? openDevice(name);
  try {
    const [best] = deviceAddresses(device);
    if (best === undefined) throw noAddressError(device.name, undefined);
    return localAddress(best.hostname, port);
  } finally {
    if (borrowed === undefined) device.close();
  }
}

/** Unreliable datagrams over a UD queue pair: they may be lost or reordered, and each fits in one packet. */
export class DatagramSocket extends Closable implements AsyncIterable<Datagram> {
  /** The address under which others find it. */
  readonly addr: Address;
  /** The protection domain of its memory. Unless it was borrowed, it closes with the socket. */
  readonly pd: ProtectionDomain;
  /** The number of its queue pair, which peers see as `from.qpNumber`. */
  readonly qpNumber: number;
  /** The most bytes in one datagram, which is the port's MTU. */
  readonly maxPayload: number;
  readonly #driver: QueueDriver;
  readonly #routes: DatagramRoutes;
  /** The sends that began with a look-up. */
  readonly #addressed = new Set<Promise<void>>();

  /** @internal */
  constructor(options: DatagramOptions) {
    super();
    const { pd, sendDepth, copyPoolSize, tos, receives: { count } } = readOptions(
      "listenDatagram",
      DATAGRAM,
      options,
    );
    const settings = resolveOptions({ pd, sendDepth, copyPoolSize, ownQueue: true });
    const id = sharedChannel().createId({ portSpace: "udp" });
    let domain: Domain | undefined;
    try {
      id.setOptions({ tos });
      id.bind(chooseAddress(options));
      if (id.deviceName === undefined) {
        throw new TypeError("A datagram socket needs the address of an RDMA interface");
      }
      checkDevice(id, options.device);
      id.listen();
      this.addr = id.localAddr as Address;
      domain = domainFor(id, settings.pd);
      this.pd = domain.pd;
      this.#routes = new DatagramRoutes(new OwnGid(this.pd.device, id.portNumber as number, this.addr), tos);
      settings.receives = { count, size: ROUTING_HEADER_LENGTH + LARGEST_MTU };
      this.#driver = createQueues(id, domain, {
        settings,
        datagrams: {
          queueKey: RDMA_UDP_QKEY,
          make: (ring, completion, source) => new Datagram(ring, completion, this.#senderOf(source)),
        },
      });
    } catch (error) {
      id.close();
      if (domain?.owned) domain.pd.close();
      throw error;
    }
    explainNetworkChanges(this.#driver, { localAddr: this.addr, gidIndex: () => this.#routes.own.index });
    this.qpNumber = this.#driver.qp.qpNumber;
    this.maxPayload = this.#driver.qp.maxMessageLength;
    this.#driver.listeners.add({ onEnd: () => closeAll([this.#routes, id]) });
    id.observe((event) => this.#onEvent(event), (error) => this.#driver.fail(error));
  }

  /** Whether it can send: it has not failed or been shut down or closed. */
  get isOpen(): boolean {
    return this.#driver.isOpen;
  }

  /** Finds the socket at an address now, so that sends to the result need no look-up. */
  resolve(address: DatagramAddress, options: WaitOptions = {}): Promise<DatagramPeer> {
    return this.#await(() => this.#routes.lookUp(address), options.signal);
  }

  /** Sends a datagram, and resolves once it has left. An address is looked up first, and the answer kept for 10 s. */
  async send(
    bytes: Payload,
    to: DatagramPeer | MulticastGroup | DatagramAddress,
    options: Omit<MessageOptions, "fence"> = {},
  ): Promise<void> {
    const driver = this.#driver;
    driver.assertAccepting();
    if (typeof to !== "object" || to === null) {
      throw new TypeError(`to must be a peer, a group or { hostname, port }, not ${describe(to)}`);
    }
    // A look-up, or a wait for an address handle, can come before the request that would borrow these.
    const loan = borrowMessages([bytes].flat().filter((view) => ArrayBuffer.isView(view)));
    try {
      if (to instanceof DatagramPeer || to instanceof MulticastGroup) {
        return await this.#routes.withTarget(
          to instanceof MulticastGroup ? to.peer : to,
          driver,
          (target) => driver.sender.request(IBV_WR_SEND, bytes, undefined, options, target),
        );
      }
      const sent = this.#await(() => this.#routes.recall(to), options.signal)
        .then((peer) => this.send(bytes, peer, options));
      this.#addressed.add(sent);
      await sent.finally(() => this.#addressed.delete(sent));
    } finally {
      loan?.giveBack();
    }
  }

  /** The next datagram, or null if the socket closes meanwhile. An abort loses none. */
  receive(options?: WaitOptions): Promise<Datagram | null> {
    return this.#driver.receive(options) as Promise<Datagram | null>;
  }

  /** The datagrams one by one, until the socket closes. */
  [Symbol.asyncIterator](): AsyncIterableIterator<Datagram> {
    return this.#driver.receives.inbox.iterate() as AsyncIterableIterator<Datagram>;
  }

  /** Joins a group such as `"239.1.1.1"`. The result is a destination for `send`, and closing it leaves the group. */
  async joinMulticast(
    group: string,
    options: WaitOptions & { sendOnly?: boolean } = {},
  ): Promise<MulticastGroup> {
    this.#driver.assertAccepting();
    return await joinGroup(
      { qp: this.#driver.qp, local: this.addr, peers: this.#routes.peers },
      group,
      options,
    );
  }

  /** Lets the pending sends finish, and then closes. */
  shutdown(options: ShutdownOptions = {}): Promise<void> {
    const entering = this.#addressed.size === 0 ? undefined : Promise.allSettled(this.#addressed);
    return this.#driver.shutdown(options, entering);
  }

  /** Closes at once, and leaves its groups. */
  close(): void {
    this.#driver.close();
  }

  #await(lookUp: () => Promise<DatagramPeer>, signal: AbortSignal | undefined): Promise<DatagramPeer> {
    return unlessAborted(signal, () => {
      this.#driver.assertAccepting();
      return lookUp();
    });
  }

  #senderOf({ index, header }: { index: number; header: Uint8Array }): DatagramPeer {
    const { cq, port } = this.#driver.qp;
    const gid = cq.hasRoutingHeader(index) ? senderGid(header) : undefined;
    const sameFamily = gid?.startsWith("::ffff:") === (this.addr.family === "ipv4");
    const path = {
      port,
      gid,
      lid: cq.sourceLid(index),
      gidIndex: sameFamily ? this.#routes.own.index : undefined,
    };
    return this.#routes.peers.intern({ path, qpNumber: cq.sourceQpNumber(index), queueKey: RDMA_UDP_QKEY });
  }

  #onEvent(event: CmEvent): void {
    if (event.type === "CONNECT_REQUEST") answerLookUp(event.id, this.qpNumber);
    if (event.type !== "DEVICE_REMOVAL") return;
    this.#driver.fail(eventError(event, this.addr));
    noteRemoval(this.pd.device);
  }
}

function answerLookUp(id: CmId, qpNumber: number): void {
  try {
    id.accept({ qpNumber });
  } catch {
    // The asker has given up, which is no fault of this socket.
  } finally {
    id.close();
  }
}

/**
 * Opens a datagram socket. Its ports are apart from UDP's.
 *
 * @example
 * ```ts
 * import { listenDatagram } from "rdmakit";
 *
 * await using socket = listenDatagram({ port: 7471 });
 * for await (using datagram of socket) await socket.send(datagram.bytes, datagram.from);
 * ```
 */
export function listenDatagram(options: DatagramOptions = {}): DatagramSocket {
  return new DatagramSocket(options);
}
