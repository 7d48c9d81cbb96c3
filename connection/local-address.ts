// The local addresses that a hostname or a card stands for.
import { type Address, isLoopback } from "../cm/address.ts";
import type { CmId } from "../cm/id.ts";
import { parseHost } from "../cm/resolve-host.ts";
import { networkInterfaces } from "../ffi/libc/interfaces.ts";
import { describe } from "../util/check.ts";
import { RdmaError } from "../util/error.ts";
import { isLinkLocal } from "../util/ip-text.ts";
import { deviceAddresses, type HostAddress } from "../verbs/device/addresses.ts";
import { sharedDevice } from "./shared.ts";

/** @internal A local address, which must be spelled out because binding does not wait for a name server. */
export function localAddress(hostname: string, port: number, family?: Address["family"]): Address {
  const address = parseHost(hostname, { port, family });
  if (address === undefined) {
    throw new TypeError(
      `A local address must be an IP address of an RDMA interface, not the name ${describe(hostname)}`,
    );
  }
  if (address.family !== "ipv6" || address.scopeId || !isLinkLocal(address.hostname)) return address;
  return {
    ...address,
    scopeId: networkInterfaces().find((link) => link.addresses.has(address.hostname))?.index,
  };
}

/** @internal An address to listen on. The kernel takes a loopback address for the wildcard, and would let anybody in. */
export function listeningAddress(hostname: string, port: number, family?: Address["family"]): Address {
  const address = localAddress(hostname, port, family);
  if (!isLoopback(address)) return address;
  throw new RdmaError(
    `Cannot listen on ${hostname}: RDMA cannot keep to a loopback address, so other hosts could connect too. ` +
      'Give the address of an RDMA interface; "rdmakit devices" lists them',
    { code: "ENODEV", operation: "rdma_bind_addr" },
  );
}

/** @internal The IP addresses of a card, the best first. */
export function addressesOn(device: string): HostAddress[] {
  return deviceAddresses(sharedDevice(device));
}

/** @internal The InfiniBand addresses of a card. */
export function gidsOn(name: string, port: number): Address[] {
  const device = sharedDevice(name);
  return device.ports().filter(({ linkLayer }) => linkLayer === "infiniband")
    .flatMap(({ number }) => device.gids(number)).map(({ gid }) => ({ family: "ib", hostname: gid, port }));
}

/** @internal The error for a card that has no address to bind. */
export function noAddressError(device: string, family: Address["family"] | undefined): RdmaError {
  return new RdmaError(
    `Cannot use ${device}: it has no ${
      family === undefined ? "IP" : describe(family)
    } address in this network ` +
      'namespace. Give its interface one (IPoIB on InfiniBand); "rdmakit devices" lists them',
    { code: "EADDRNOTAVAIL", operation: "rdma_bind_addr" },
  );
}

/** @internal Throws unless an id is on the card that the options name, if they name one. */
export function checkDevice(id: CmId, device: string | undefined): void {
  if (device === undefined || id.deviceName === device) return;
  throw new RdmaError(
    `Cannot use ${describe(device)}: the address ${id.localAddr?.hostname} is on ${id.deviceName}. ` +
      "Name the card or the address, or one of that card's addresses",
    { code: "EXDEV", operation: "rdma_bind_addr" },
  );
}
