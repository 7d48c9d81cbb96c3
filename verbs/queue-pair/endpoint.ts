import { checkInteger, describe } from "../../util/check.ts";
import { parseGid } from "../device/gid.ts";
import { mtuFromBytes } from "../device/port.ts";

/** What a peer needs in order to connect to a queue pair. It is plain JSON, to be exchanged by any means. */
export interface Endpoint {
  /** The format's version. */
  version: 1;
  /** The port's InfiniBand address, or 0 on Ethernet. */
  lid: number;
  /** The port's GID in IPv6 notation, or `"::"` for none. */
  gid: string;
  /** The queue pair's number. */
  qpNumber: number;
  /** The sequence number of the first packet that it will send. */
  psn: number;
  /** Its port's MTU in bytes. */
  mtu: number;
  /** How many reads and atomics it can have in flight, in each direction. */
  readDepth: number;
  /** On SRD, the key that requests must carry to reach it. */
  queueKey?: number;
}

/** @internal Checks an endpoint that came from a peer, and copies it. */
export function checkEndpoint(value: unknown): Endpoint {
  if (typeof value !== "object" || value === null) {
    throw new TypeError(`An endpoint must be an object, as from JSON.parse, not ${describe(value)}`);
  }
  const { version, lid, gid, qpNumber, psn, mtu, readDepth, queueKey } = value as Endpoint;
  if (version !== 1) throw new TypeError(`An endpoint must have version 1, not ${describe(version)}`);
  checkInteger("The endpoint's lid", lid, 0, 0xffff);
  parseGid("The endpoint's gid", gid);
  checkInteger("The endpoint's qpNumber", qpNumber, 0, 0xff_ffff);
  checkInteger("The endpoint's psn", psn, 0, 0xff_ffff);
  mtuFromBytes(mtu);
  checkInteger("The endpoint's readDepth", readDepth, 0, 255);
  const key = queueKey !== undefined &&
    { queueKey: checkInteger("The endpoint's queueKey", queueKey, 0, 0xffff_ffff) };
  return { version, lid, gid, qpNumber, psn, mtu, readDepth, ...key };
}
