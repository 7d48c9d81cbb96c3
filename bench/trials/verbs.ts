// The tests on level 1: sets the queues up as perftest does, and picks each end's loop.
import { type Destination, type Device, openDevice, RemoteRegion, type SendOptions } from "../../mod.ts";
import { checkEndpoint } from "../../verbs/queue-pair/endpoint.ts";
import { checkInteger } from "../../util/check.ts";
import { isReliable, TESTS } from "../catalogue.ts";
import { type Job, leastReceives, LIMITS } from "../job.ts";
import type { Role, Slots } from "../slots.ts";
import { Sink, Stream } from "./bandwidth-loops.ts";
import { Fetch, SendPingPong, WritePingPong } from "./latency-loops.ts";
import { type Loop, type Rig, sleep, spin } from "./loop.ts";
import { managedConnector } from "./managed.ts";
import type { Offer, Setting, Trial } from "./trial.ts";

/** Nothing holds a sender back on UC and UD, so perftest gives them more receives. */
const UNRELIABLE_RECEIVE_DEPTH = 16_000;

/** perftest does not tell its queue key. */
const STOCK_QUEUE_KEY = 0x1111_1111;

/** The completions that perftest polls at once. */
const POLL_BATCH = 16;

function receiveDepthFor({ job, role }: Setting, { limits }: Device): number {
  const { verb, kind } = TESTS[job.test];
  if (verb !== "send" || (kind === "bandwidth" && role === "client")) return 0;
  const floods = kind === "bandwidth" && !isReliable(job.transport);
  const wanted = Math.max(
    leastReceives(job),
    floods ? Math.floor(UNRELIABLE_RECEIVE_DEPTH / job.queuePairs) : 0,
  );
  return Math.max(
    1,
    Math.min(wanted, limits.queueDepth, Math.floor(limits.completionDepth / job.queuePairs) - 1),
  );
}

function chooseLoop(rig: Rig, role: Role): Loop | undefined {
  const { verb, kind } = TESTS[rig.job.test];
  if (kind === "bandwidth") {
    return role === "client" ? new Stream(rig) : verb === "send" ? new Sink(rig) : undefined;
  }
  if (verb === "send") return new SendPingPong(rig, role);
  if (verb === "write") return new WritePingPong(rig, role);
  return role === "client" ? new Fetch(rig) : undefined;
}

/** Opens one end of a verbs test. */
export function openVerbs(setting: Setting): Trial {
  const { job, role, card, stock, slots, watchdog, owned } = setting;
  const { verb = "send" } = TESTS[job.test];
  const device = owned.use(openDevice(card.device));
  const pd = device.createProtectionDomain();
  const region = pd.allocate(slots.length, {
    // perftest does not say which test it runs, so the wrong one has to fail.
    remoteRead: verb === "read" || (stock === undefined && device.capabilities.rc),
    remoteWrite: verb === "write",
    readTarget: true,
    remoteAtomic: verb === "atomic",
    // As perftest does. The ping-pong of writes watches the last byte, which must land last.
    relaxedOrdering: job.test !== "write-lat",
  });
  const sendDepth = role === "client" ? job.depth : 1;
  const receiveDepth = receiveDepthFor(setting, device);
  const depth = job.queuePairs * (sendDepth + receiveDepth);
  if (depth > device.limits.completionDepth) {
    throw new RangeError(
      `${job.queuePairs} queue pairs of depth ${sendDepth} need more than the ${device.limits.completionDepth} ` +
        `completions that a queue of ${device.name} holds. Lower --queue-pairs or --depth`,
    );
  }
  const cq = device.createCompletionQueue({ depth, batch: POLL_BATCH });
  const route = { port: card.port, gidIndex: card.gidIndex, tos: job.tos };
  const qps = Array.from({ length: job.queuePairs }, () =>
    pd.createQueuePair({
      type: job.transport,
      cq,
      port: card.port,
      gidIndex: card.gidIndex,
      sendDepth,
      receiveDepth: Math.max(1, receiveDepth),
      inlineSize: job.transport === "srd" && verb === "write" ? 0 : job.inline,
      queueKey: stock && STOCK_QUEUE_KEY,
      inlineReceives: true,
      readDepth: job.readDepth,
    }));
  const connector = job.cm ? managedConnector(qps, setting) : undefined;
  const granted = Math.min(job.inline, qps[0].inlineSize);
  let loop: Loop | undefined;
  let inline = 0;
  let targets: RemoteRegion[] = [];
  let destinations: Destination[] = [];

  function targetsOf(peer: Offer): RemoteRegion[] {
    if (verb === "send") return [];
    if (stock !== undefined) return qps.map((_, lane) => RemoteRegion.fromJSON(peer.targets?.[lane]));
    const remote = RemoteRegion.fromJSON(peer.region);
    const ring = verb === "read" ? "outgoing" : "incoming";
    return qps.map((_, lane) => remote.slice(slots[ring](lane, 0), slots.ring));
  }

  /** Receives stay posted from one size to the next, so only the first loop posts any, and for the first size. */
  function makeLoop(sized: Job, layout: Slots): void {
    const offset = verb === "read" || verb === "atomic" ? layout.incoming(0, 0) : 0;
    const request = (lane: number): SendOptions => ({
      opcode: verb === "atomic" ? "fetchAdd" : verb,
      local: { region, offset, length: sized.size },
      remote: targets[lane],
      inline: sized.size <= inline,
      to: destinations[lane],
    });
    const receives = { count: loop === undefined ? receiveDepth : 0, length: job.size + slots.header };
    const rig = { job: sized, slots: layout, cq, qps, region, receives, request };
    loop = chooseLoop({ ...rig, stock: stock !== undefined }, role);
  }

  function connectByHand({ endpoints }: Offer): Destination[] {
    if (!Array.isArray(endpoints) || endpoints.length !== qps.length) {
      throw new TypeError(`The peer must offer ${qps.length} queue pairs`);
    }
    const peers = endpoints.map(checkEndpoint);
    if (job.transport === "ud" || job.transport === "srd") {
      const address = pd.createAddressHandle({ gid: peers[0].gid, lid: peers[0].lid, ...route });
      return peers.map(({ qpNumber, queueKey = STOCK_QUEUE_KEY }) => ({ address, qpNumber, queueKey }));
    }
    qps.forEach((qp, lane) => qp.connect(peers[lane], { tos: job.tos }));
    return [];
  }

  function aim(peer: Offer): void {
    targets = targetsOf(peer);
    inline = Math.min(granted, checkInteger("inline", peer.inline, 0, LIMITS.inline));
    if (connector === undefined) destinations = connectByHand(peer);
    makeLoop(job, slots);
  }

  /** An iWARP write completes when it has left. A read behind it is answered only once it has landed. */
  async function confirmWrites(): Promise<void> {
    const local = { region, offset: slots.incoming(0, 0), length: 1 };
    qps.forEach((qp, lane) => qp.postSend(qp.prepareSend({ opcode: "read", local, remote: targets[lane] })));
    for (const _ of qps) {
      await cq.wait();
      cq.check(cq.poll(1) - 1);
    }
  }

  return {
    offer: {
      endpoints: connector === undefined || stock !== undefined ? qps.map((qp) => qp.endpoint) : undefined,
      address: connector?.address,
      region: region.remote.toJSON(),
      inline: granted,
    },
    async connect(peer: Offer): Promise<void> {
      await connector?.connect(peer);
      if (stock === undefined) aim(peer);
    },
    aim,
    resize: makeLoop,
    bytes: () => region.bytes,
    async run(span, stamps): Promise<void> {
      if (loop === undefined) return;
      loop.begin(span, stamps);
      if (job.events) await sleep(loop, watchdog, cq);
      else spin(loop, watchdog);
      if (job.verify && job.test === "write-bw" && device.transport === "iwarp") {
        await watchdog.during(confirmWrites);
      }
    },
    missing: () => loop?.missing?.() ?? 0,
  };
}
