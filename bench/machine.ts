// What an end knows of its own machine and card.
import { isIP } from "node:net";
import process from "node:process";
import { runtime } from "../ffi/runtime/current.ts";
import { isSimulated } from "../lab/network.ts";
import { findProgram } from "../tools/common/programs.ts";
import { boolean, type Checked, integer, list, matching, optional, where } from "../util/options.ts";
import {
  addressesOf,
  deviceAddresses,
  findAddress,
  type HostAddress,
  hostAddresses,
} from "../verbs/device/addresses.ts";
import { openDevice } from "../verbs/device/device.ts";
import type { Gid } from "../verbs/device/gid.ts";
import { TESTS } from "./catalogue.ts";

/** The user's choice of card, for one end. */
export interface CardOptions {
  device?: string;
  ibPort?: number;
  gidIndex?: number;
  /** The local address. If it is a card's, it decides whichever of the others is left out. */
  bind?: string;
}

const name = matching(/^[\w.+-]{1,64}$/);

/** What an end tells its peer. */
export const MACHINE = {
  runtime: name,
  runtimeVersion: name,
  device: name,
  /** Whether the device is software, or the machine is a guest of the lab. */
  emulated: boolean,
  /** Whether the device is the lab's simulated card, which counts as emulated too. */
  simulated: boolean,
  iwarp: boolean,
  rc: boolean,
  /** The most bytes of a send on SRD, or 0 if the device has none. */
  srdSend: integer(0),
  reads: boolean,
  writes: boolean,
  atomics: boolean,
  /** Whether a request may go without a completion, which it may not on EFA. */
  unsignalled: boolean,
  mtu: integer(256, 4096),
  readDepth: integer(0, 254),
  /** That of the card's interface. It goes on the C tools' command lines. */
  address: optional(
    where<string>("an IP address", (value) => typeof value === "string" && isIP(value) !== 0),
  ),
  /** The C tools that are installed. */
  tools: list(name),
};

export type Machine = Checked<typeof MACHINE>;

/** The card that an end has settled on. */
export interface Card {
  device: string;
  port: number;
  /** As the user gave it, by its index or its address. */
  gidIndex?: number;
  /** What perftest must be told in order to use the same GID, since it does not choose as we do. */
  toolGidIndex?: number;
  address?: string;
  /** Whether the user chose it, so that no other may be used beside it. */
  chosen?: boolean;
}

/** Where an address is, if it is on a card and port that the options allow. */
export function ownerOf(address: string, { device: name, ibPort }: CardOptions): HostAddress | undefined {
  using device = name === undefined ? undefined : openDevice(name);
  const all = device === undefined ? hostAddresses() : deviceAddresses(device);
  return findAddress(address, all.filter(({ port }) => port === (ibPort ?? port)));
}

/** Whether this process runs on a simulated card of the lab. */
export function onSimulatedCard(): boolean {
  return isSimulated(process.env.RDMAKIT_LAB_PROVIDER);
}

/** Chooses the card and looks around. `given` is as much of the options as came from the user. */
export function survey(options: CardOptions, given: CardOptions = options): { machine: Machine; card: Card } {
  const { bind } = options;
  const owner = bind === undefined ? undefined : ownerOf(bind, options);
  const { gidIndex = owner?.gid.type === "infiniband" ? undefined : owner?.gid.index } = options;
  using device = openDevice(options.device ?? owner?.device);
  const port = device.port(options.ibPort ?? owner?.port);
  const iwarp = device.transport === "iwarp";
  if (port.state !== "active") {
    throw new Error(`Port ${port.number} of ${device.name} is not active. "rdmakit doctor" says why`);
  }
  const { rc, srd, reads, writes, atomics, unsignalled } = device.capabilities;
  const usesGid = !iwarp && (port.needsGid || !rc || gidIndex !== undefined);
  const gid = usesGid ? device.gid({ port: port.number, gidIndex }) : undefined;
  const routable = (gids: Gid[]) => addressesOf(gids).find(({ linkLocal }) => !linkLocal);
  const own = owner ?? routable(gid === undefined ? [] : [gid]) ?? routable(device.gids(port.number));
  const address = own?.hostname.split("%")[0] ?? bind;
  const chosen = (given.device ?? given.ibPort ?? given.gidIndex ?? given.bind) !== undefined;
  const tools = new Set(Object.values(TESTS).flatMap(({ tool }) => tool ?? []));
  return {
    card: { device: device.name, port: port.number, gidIndex, toolGidIndex: gid?.index, address, chosen },
    machine: {
      runtime: runtime().name,
      runtimeVersion: runtime().version,
      device: device.name,
      emulated: device.hardware.software || process.env.RDMAKIT_LAB_HOST !== undefined,
      simulated: onSimulatedCard(),
      iwarp,
      rc,
      srdSend: srd ? port.maxMessageLength : 0,
      reads,
      writes,
      atomics,
      unsignalled,
      mtu: port.mtu,
      readDepth: Math.min(device.limits.readDepth, device.limits.responderDepth, 254),
      address,
      tools: [...tools].filter(findProgram),
    },
  };
}
