// The connection manager knows neither ports of cards nor GIDs, so an address stands for them.

import { isIP } from "node:net";
import { addressesOf, isOnLink } from "../verbs/device/addresses.ts";
import { openDevice } from "../verbs/mod.ts";
import { type SharedOptions, UsageError } from "./options.ts";

/** The local address that the options choose, for reaching `peer` if one is given. Undefined leaves it open. */
export function localAddress(
  { bind, device: name, ibPort, gidIndex }: SharedOptions,
  peer = "",
): string | undefined {
  if (ibPort === undefined && gidIndex === undefined) return bind;
  using device = openDevice(name);
  const ports = device.ports().length;
  if ((ibPort ?? 1) > ports) throw new Error(`There is no port ${ibPort} on ${device.name}`);
  // Naming the device says as much, and leaves all of its addresses in use.
  if (gidIndex === undefined && name !== undefined && ports === 1) return bind;
  if (bind !== undefined) {
    throw new UsageError("--bind picks the port and the GID. Give it or them, not both");
  }
  const { number: port } = device.port(ibPort);
  const all = addressesOf(gidIndex === undefined ? device.gids(port) : [device.gid({ port, gidIndex })]);
  const host = peer.split("%")[0];
  const fitting = all.filter(({ family }) => family === `ipv${isIP(host)}`);
  const own = fitting.find((address) => isOnLink(address, host)) ?? fitting[0] ?? all[0];
  if (own !== undefined) return own.hostname;
  const what = gidIndex === undefined ? `Port ${port}` : `GID ${gidIndex}`;
  throw new Error(`${what} of ${device.name} has no IP address here. "rdmakit devices" lists those that do`);
}
