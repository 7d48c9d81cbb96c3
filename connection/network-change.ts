// A card reports a lost address or route as a silent peer or a bad request. This finds the real cause.
import { type Address, encodeAddress } from "../cm/address.ts";
import { sourceFor } from "../ffi/libc/interfaces.ts";
import { Errno } from "../ffi/runtime/errno.ts";
import { RdmaError } from "../util/error.ts";
import { addressesOf, findAddress } from "../verbs/device/addresses.ts";
import type { QueuePair } from "../verbs/queue-pair/queue-pair.ts";
import type { QueueDriver } from "./queue/driver.ts";

/** @internal The two ends of what failed. */
export interface Ends {
  localAddr: Address | undefined;
  remoteAddr?: Address;
  /** The GID that a datagram socket sends from. A connection's queue pair knows its own. */
  gidIndex?: () => number | undefined;
}

/** @internal The error message for an address that was taken from under its users. */
export function addressRemoved({ hostname }: Address): string {
  return `the local address ${hostname} was removed from its interface. Check it with "ip address"`;
}

function findChange(qp: QueuePair, { localAddr, remoteAddr, gidIndex }: Ends): string | undefined {
  if (localAddr === undefined || localAddr.family === "ib") return undefined;
  const gids = qp.pd.device.gids(qp.port);
  const roce = gids.some(({ type }) => type !== "infiniband");
  // An address that comes back gets another slot, and the old one stays empty while it is in use.
  const slot = roce ? gidIndex === undefined ? qp.query().path.gidIndex : gidIndex() : undefined;
  const own = addressesOf(slot === undefined ? gids : gids.filter(({ index }) => index === slot));
  if (findAddress(localAddr.hostname, own) === undefined) return addressRemoved(localAddr);
  if (remoteAddr === undefined || findAddress(remoteAddr.hostname, addressesOf(gids))) return undefined;
  const route = sourceFor(encodeAddress(remoteAddr));
  if (route !== Errno.ENETUNREACH && route !== Errno.EHOSTUNREACH) return undefined;
  return `this host has lost its route to ${remoteAddr.hostname}. Check "ip route" and "ip link"`;
}

function explain(error: RdmaError, qp: QueuePair, ends: Ends): RdmaError {
  if (error.code !== "RETRY_EXC_ERR" && error.code !== "LOC_QP_OP_ERR") return error;
  try {
    const change = findChange(qp, ends);
    const { code, operation } = error;
    return change === undefined
      ? error
      : new RdmaError(`Cannot send: ${change}`, { code, operation, cause: error });
  } catch {
    // The card does not answer either, and the failure stands as it is.
    return error;
  }
}

/** @internal Has a driver's failure name the change of the network that is behind it, if there was one. */
export function explainNetworkChanges(driver: QueueDriver, ends: Ends): void {
  driver.explain = (error) => explain(error, driver.qp, ends);
}
