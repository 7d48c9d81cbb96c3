// Where a listener's connection requests come from: one id for each address of its port.
import { type Address, isWildcard } from "../cm/address.ts";
import type { CmChannel } from "../cm/channel.ts";
import { eventError, requireConnections } from "../cm/errors.ts";
import type { CmEvent } from "../cm/event.ts";
import type { CmId } from "../cm/id.ts";
import { RdmaError } from "../util/error.ts";
import { closeAll } from "../verbs/resource.ts";
import type { ListenOptions } from "./listener.ts";
import {
  addressesOn,
  checkDevice,
  gidsOn,
  listeningAddress,
  localAddress,
  noAddressError,
} from "./local-address.ts";
import { sharedChannel } from "./shared.ts";

/** @internal A port that is being listened on. */
export interface Port {
  readonly addr: Address;
  /** Readable when a request may have come. */
  readonly fd: number;
  /** Says whether waiting for requests keeps the process alive. */
  setRef(referenced: boolean): void;
  close(): void;
}

/** @internal What a port calls with each connection request, and at its end. */
export interface PortListener {
  onRequest(event: CmEvent): void;
  /** The port has failed or, with no error, the thread is about to end. */
  onEnd(error?: Error): void;
}

/** @internal A free port of the connection manager may be taken on another address, or on iWARP by TCP. */
export const FREE_PORT_TRIES = 16;

function addressesFor({ hostname, port, family, device }: ListenOptions): Address[] {
  const named = listeningAddress(hostname ?? (family === "ipv4" ? "0.0.0.0" : "::"), port, family);
  if (!isWildcard(named)) return [named];
  const only = named.family === "ipv6" ? family : named.family;
  // One id on "::" would take IPv4 too on RoCE, but not on iWARP.
  if (device === undefined) return only === undefined ? [named, localAddress("0.0.0.0", port)] : [named];
  const addresses = only === "ib" ? gidsOn(device, port) : addressesOn(device)
    .filter((own) => own.family === (only ?? own.family)).map((own) => localAddress(own.hostname, port));
  if (addresses.length === 0) throw noAddressError(device, only);
  return addresses;
}

function listenOn(channel: CmChannel, address: Address, { tos, device, backlog = 0 }: ListenOptions): CmId {
  const id = channel.createId({ portSpace: "tcp" });
  try {
    id.setOptions({ tos, ipv6Only: address.family === "ipv6" || undefined });
    id.bind(address);
    checkDevice(id, device);
    // The kernel drops what exceeds its own backlog, and the peer would wait seconds to try again.
    id.listen({ backlog: Math.max(backlog, 1024) });
    return id;
  } catch (error) {
    id.close();
    throw error;
  }
}

/** @internal Listening ids, at least one. An address that cannot be had, as where IPv6 is off, is left out. */
export function listenOnAll(channel: CmChannel, options: ListenOptions, tries = FREE_PORT_TRIES): CmId[] {
  requireConnections();
  const ids: CmId[] = [];
  const failures: unknown[] = [];
  for (const address of addressesFor(options)) {
    try {
      ids.push(listenOn(channel, { ...address, port: ids[0]?.localAddr?.port ?? address.port }, options));
    } catch (error) {
      failures.push(error);
      if (!(error instanceof RdmaError && error.code === "EADDRINUSE")) continue;
      closeAll(ids);
      if (options.port !== 0 || tries === 1) throw error;
      return listenOnAll(channel, options, tries - 1);
    }
  }
  if (ids.length === 0) throw failures[0];
  return ids;
}

/** @internal Passes on what listening ids hear. */
export function observeAll(ids: CmId[], listener: PortListener): void {
  for (const id of ids) {
    id.observe((event) => {
      if (event.type === "CONNECT_REQUEST") listener.onRequest(event);
      if (event.type === "DEVICE_REMOVAL") listener.onEnd(eventError(event, id.localAddr));
    }, listener.onEnd);
  }
}

/** @internal A port that one listener has to itself. */
export function openPort(options: ListenOptions, listener: PortListener): Port {
  const channel = sharedChannel();
  const ids = listenOnAll(channel, options);
  observeAll(ids, listener);
  return {
    addr: ids[0].localAddr as Address,
    fd: channel.fd,
    setRef: (referenced) => ids[0].setRef(referenced),
    close: () => closeAll(ids),
  };
}
