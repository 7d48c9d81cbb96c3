// The usual attributes for each step from reset to ready.
import { integer, optional, readOptions, type ShapeOf } from "../../util/options.ts";
import type { Device } from "../device/device.ts";
import { ROUTE, type RouteOptions, toPath, unreachableCauses } from "./address-handle.ts";
import type { QueuePairAttributes, RawAttributes } from "./attributes.ts";
import type { QueuePairSettings } from "./creation.ts";
import type { Endpoint } from "./endpoint.ts";

/** Options of {@link QueuePair.connect}. */
export interface QueuePairConnectOptions extends RouteOptions {
  /** It resends after 4.096 microseconds times 2 to this power. The default is 14, which is 67 ms. */
  ackTimeout?: number;
  /** How often it resends before it gives the peer up, from 0 to 7. The default is 7, or 6 on Soft-RoCE. */
  retryCount?: number;
  /** How often it resends to a peer with no receive posted. The default is 7, which means for ever. */
  rnrRetryCount?: number;
  /** How long a peer that finds no receive posted waits. The default is 12, which is 0.64 ms. */
  minRnrTimer?: number;
}

const OPTIONS = {
  ...ROUTE,
  ackTimeout: optional(integer(0, 31), 14),
  retryCount: optional(integer(0, 7)),
  rnrRetryCount: optional(integer(0, 7), 7),
  minRnrTimer: optional(integer(0, 31), 12),
} satisfies ShapeOf<QueuePairConnectOptions>;

type Step = Partial<QueuePairAttributes>;

/** @internal The steps that a new queue pair takes without a peer. */
export function firstSteps(device: Device, settings: QueuePairSettings, psn: number): Step[] {
  const { type, pkeyIndex, queueKey } = settings;
  const port = settings.port.number;
  if (type === "ud" || type === "srd") {
    // A device that cannot be told waits for ever.
    const { rnrRetryCount = type === "srd" && device.srd?.rnrRetries ? 7 : undefined } = settings;
    return [{ state: "init", port, pkeyIndex, queueKey }, { state: "rtr" }, {
      state: "rts",
      sendPsn: psn,
      rnrRetryCount,
    }];
  }
  if (type === "raw") {
    const steps: Step[] = [{ state: "init", port }, { state: "rtr" }];
    return settings.capacity.max_send_wr === 0 ? steps : [...steps, { state: "rts" }];
  }
  // Regions decide what a peer may do, so the queue pair allows all that it can.
  const reads = type === "rc" && settings.readDepth > 0;
  const access = { remoteWrite: true, remoteRead: reads, remoteAtomic: reads && device.capabilities.atomics };
  return [{ state: "init", port, pkeyIndex, access }];
}

/** @internal The steps from init to ready for an RC or UC queue pair. */
export function connectSteps(
  settings: QueuePairSettings,
  { local, remote }: { local: Endpoint; remote: Endpoint },
  given: QueuePairConnectOptions,
): Step[] {
  const { ackTimeout, retryCount, rnrRetryCount, minRnrTimer, ...route } = readOptions(
    "connect",
    OPTIONS,
    given,
  );
  const retries = retryCount ?? (settings.cq.device.quirks.sevenRetriesAreEndless ? 6 : 7);
  const { gidIndex, family = "ipv4" } = settings;
  const path = { gid: remote.gid, lid: remote.lid, gidIndex, family, ...route };
  const mtu = Math.min(local.mtu, remote.mtu);
  const depth = Math.min(local.readDepth, remote.readDepth);
  const receiving: Step = {
    state: "rtr",
    path,
    mtu,
    remoteQpNumber: remote.qpNumber,
    receivePsn: remote.psn,
  };
  const sending: Step = { state: "rts", sendPsn: local.psn };
  if (settings.type === "uc") return [receiving, sending];
  return [
    { ...receiving, responderDepth: depth, minRnrTimer },
    { ...sending, readDepth: depth, ackTimeout, retryCount: retries, rnrRetryCount },
  ];
}

/** @internal Explains the failure of a change that sets the path, with both of its ends. */
export function explainPath(
  device: Device,
  raw: RawAttributes,
): { ends: string; causes: Record<string, string> } {
  const { port, gid, gidIndex, lid } = toPath(raw.ah_attr);
  const local = device.gids(port).find(({ index }) => index === gidIndex);
  const ends = gid === undefined
    ? `from LID ${device.port(port).lid} to LID ${lid}`
    : `from GID ${local?.gid} (index ${gidIndex}, ${local?.type}) to GID ${gid}`;
  const advice =
    'Both ends need GIDs of one family and RoCE version that can reach each other: see "rdmakit devices", ' +
    "and choose with gidIndex";
  return { ends, causes: { ...unreachableCauses(advice), EINVAL: `the card refuses that path. ${advice}` } };
}

/** @internal Explains the failure of any step from reset to ready, on a device that cannot be connected by hand. */
export const IWARP_CAUSES: Record<string, string> = {
  EINVAL: "iWARP connects only through the connection manager. Use connect() and listen()",
};
