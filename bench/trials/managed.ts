// Connects level 1 queue pairs through the connection manager, which is the only way on iWARP.
import { setTimeout as sleep } from "node:timers/promises";
import { eventError } from "../../cm/errors.ts";
import { localAddress as ipAddress } from "../../connection/local-address.ts";
import { type Address, type CmEvent, type CmId, createCmChannel, type QueuePair } from "../../mod.ts";
import { listenAddress, type Offer, routeTo, type Setting } from "./trial.ts";

/** One end's part in connecting. */
export interface Connector {
  address?: Offer["address"];
  connect(peer: Offer): Promise<void>;
}

/** perftest's server starts to listen only after it has said that it is ready, so its clients try again. */
const RETRY_MS = 50;

/** perftest takes the depths that it is accepted with, even if it has asked for less. */
function depths(
  { job, stock }: Setting,
  request?: CmEvent,
): { initiatorDepth: number; responderResources: number } {
  const depth = Math.min(job.readDepth, (stock && request?.parameters?.initiatorDepth) ?? Infinity);
  return { initiatorDepth: depth, responderResources: depth };
}

function checkDevice(id: CmId, { card }: Setting): void {
  if (id.deviceName === card.device) return;
  throw new Error(
    `The connection leads through ${id.deviceName}, not ${card.device}. Give --device ${id.deviceName}`,
  );
}

function acceptAll(qps: QueuePair[], setting: Setting): Connector {
  const listener = setting.owned.use(createCmChannel()).createId();
  const hostname = listenAddress(setting);
  listener.bind(ipAddress(hostname, setting.stock?.port ?? 0));
  listener.listen();
  async function connect(): Promise<void> {
    for (const qp of qps) {
      const request = await listener.nextEvent();
      const { id } = request;
      if (request.type !== "CONNECT_REQUEST") throw eventError(request);
      checkDevice(id, setting);
      id.bringUp(qp, depths(setting, request));
      id.accept({ qpNumber: qp.qpNumber, ...depths(setting, request) });
      const event = await id.nextEvent();
      if (event.type !== "ESTABLISHED") throw eventError(event, id.remoteAddr);
      setting.watchdog.progress++;
    }
  }
  return { address: { hostname, port: (listener.localAddr as Address).port }, connect };
}

function connectAll(qps: QueuePair[], setting: Setting): Connector {
  const channel = setting.owned.use(createCmChannel());
  async function connect(peer: Offer): Promise<void> {
    const { hostname, port, localAddress, tos } = routeTo(peer, setting);
    const from = localAddress === undefined ? undefined : ipAddress(localAddress, 0);
    const to = { ...ipAddress(hostname, port), scopeId: from?.scopeId };
    for (let lane = 0; lane < qps.length;) {
      const id = channel.createId();
      const qp = qps[lane];
      await id.resolveAddress(to, { from });
      checkDevice(id, setting);
      if (tos !== undefined) id.setOptions({ tos });
      await id.resolveRoute();
      id.connect({ qpNumber: qp.qpNumber, ...depths(setting) });
      const event = await id.nextEvent();
      if (event.type === "REJECTED" && setting.stock !== undefined) {
        id.close();
        await sleep(RETRY_MS);
        continue;
      }
      lane++;
      if (event.type === "CONNECT_RESPONSE") {
        id.bringUp(qp, depths(setting));
        id.establish();
      } else if (event.type !== "ESTABLISHED") throw eventError(event, to);
      setting.watchdog.progress++;
    }
  }
  return { connect };
}

/** Pairs the queue pairs with the peer's, one after another and so by index. */
export function managedConnector(qps: QueuePair[], setting: Setting): Connector {
  return setting.role === "server" ? acceptAll(qps, setting) : connectAll(qps, setting);
}
