import type { CmId } from "../cm/id.ts";
import { RdmaError } from "../util/error.ts";
import type { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import type { QueuePair } from "../verbs/queue-pair/queue-pair.ts";
import { ReceivePool } from "../verbs/queue-pair/receive-pool.ts";
import type { Settings } from "./options.ts";
import { QueueDriver } from "./queue/driver.ts";
import type { MessageMaker } from "./queue/receive-ring.ts";
import { reserveOwn, reserveShared } from "./queue/shared-queues.ts";
import { sharedDevice } from "./shared.ts";

/** So many scatter-gather elements take no more room in a send queue than the 64 inline bytes do. */
const SEND_SEGMENTS = 4;

/** @internal A protection domain, and whether it closes with the connection. */
export interface Domain {
  pd: ProtectionDomain;
  owned: boolean;
}

/** @internal The borrowed protection domain if it is on the id's device, or else a new one there. */
export function domainFor(id: CmId, borrowed: ProtectionDomain | undefined): Domain {
  const name = id.deviceName as string;
  if (borrowed === undefined) return { pd: sharedDevice(name).createProtectionDomain(), owned: true };
  if (borrowed.device.name === name) return { pd: borrowed, owned: false };
  throw new RdmaError(
    `Cannot use a domain of ${borrowed.device.name}: this address leads through ${name}. ` +
      `Use a domain of ${name}, or bind to an address of ${borrowed.device.name}`,
    { code: "EXDEV", operation: "rdma_resolve_addr" },
  );
}

/**
 * @internal Makes the queues for an id and posts the receives. The driver then owns the id and an owned protection
 * domain; if this throws, they are still the caller's.
 */
export function createQueues(
  id: CmId,
  { pd, owned }: Domain,
  { settings, datagrams }: { settings: Settings; datagrams?: { make: MessageMaker; queueKey: number } },
): QueueDriver {
  const { receives, sendDepth } = settings;
  const { device } = pd;
  const { attributes } = id.initialAttributes("init");
  const receiveDepth = receives.count || 128;
  device.checkLimit("sendDepth", sendDepth, 1, device.limits.queueDepth);
  if (!(receives instanceof ReceivePool)) {
    device.checkLimit("receives.count", receiveDepth, 1, device.limits.queueDepth);
  }
  // One slot more for a keep-alive probe, or for the read that confirms other work requests.
  const slots = Math.min(
    sendDepth + Number(device.quirks.waitingUsesUpRetries ?? device.quirks.completesEarly ?? 0),
    device.limits.queueDepth,
  );
  const reservation = (settings.ownQueue ? reserveOwn : reserveShared)(device, slots + receiveDepth);
  const { cq, dispatcher } = reservation;
  let qp: QueuePair | undefined;
  try {
    qp = pd.createQueuePair({
      type: datagrams === undefined ? "rc" : "ud",
      cq,
      srq: receives instanceof ReceivePool ? receives.srq : undefined,
      sendDepth: slots,
      sendSegments: Math.min(SEND_SEGMENTS, device.limits.segments),
      receiveDepth,
      inlineReceives: true,
      port: id.portNumber,
      pkeyIndex: attributes.pkey_index,
      queueKey: datagrams?.queueKey,
    });
    const parts = [reservation, id, ...owned ? [pd] : []];
    return new QueueDriver(qp, { settings, dispatcher, owned: parts, makeDatagram: datagrams?.make });
  } catch (error) {
    qp?.close();
    reservation.close();
    throw error;
  }
}
