// Awaited writes, in the forms that programs give them.
import { Connection, type Device, type RemoteRegion } from "../../mod.ts";
import { type Loop, MESSAGE, SLOTS, verifier } from "./loop.ts";
import { loopedQueuePair, type Rig, rig } from "./verbs.ts";

const WRITES_ONLY = { receives: { count: 0 } };

/** Request `id` writes slot `id % SLOTS` of the source to the same slot of the target. */
export interface Writer {
  write(id: number): Promise<void>;
  source: Uint8Array;
}

/** A rig, with its connection and with each slot's two ends made beforehand. */
interface Slots extends Rig {
  connection: Connection;
  locals: Uint8Array[];
  remotes: RemoteRegion[];
}

/** One way of calling `write`. */
export type Form = (slots: Slots) => Writer;

function eachSlot<T>(make: (offset: number) => T): T[] {
  return Array.from({ length: SLOTS }, (_, slot) => make(slot * MESSAGE));
}

export function prepared({ connection, locals, remotes, region }: Slots): Writer {
  return {
    write: (id) => connection.write(locals[id & (SLOTS - 1)], remotes[id & (SLOTS - 1)]),
    source: region.bytes,
  };
}

export function sliced({ connection, region: { bytes }, target: { remote } }: Slots): Writer {
  function write(id: number): Promise<void> {
    const offset = (id & (SLOTS - 1)) * MESSAGE;
    return connection.write(bytes.subarray(offset, offset + MESSAGE), remote.slice(offset, MESSAGE));
  }
  return { write, source: bytes };
}

export function copied({ connection, remotes }: Slots): Writer {
  const source = new Uint8Array(SLOTS * MESSAGE);
  const locals = eachSlot((offset) => source.subarray(offset, offset + MESSAGE));
  return { write: (id) => connection.write(locals[id & (SLOTS - 1)], remotes[id & (SLOTS - 1)]), source };
}

export function withSignal({ connection, locals, remotes, region }: Slots): Writer {
  const { signal } = new AbortController();
  return {
    write: (id) => connection.write(locals[id & (SLOTS - 1)], remotes[id & (SLOTS - 1)], { signal }),
    source: region.bytes,
  };
}

/** On 64 connections in turn. They share the memory, and each has its own completion queue, as `connect` gives it. */
export function inTurn({ locals, remotes, region }: Slots): Writer {
  const connections = Array.from(
    { length: 64 },
    () => Connection.from(loopedQueuePair(region.pd), WRITES_ONLY),
  );
  return {
    write: (id) => connections[id & 63].write(locals[id & (SLOTS - 1)], remotes[id & (SLOTS - 1)]),
    source: region.bytes,
  };
}

function open(device: Device, form: Form): Pick<Writer, "write"> & Pick<Loop, "verify"> {
  const parts = rig(device);
  const { region, target, qp } = parts;
  const { write, source } = form({
    ...parts,
    connection: Connection.from(qp, WRITES_ONLY),
    locals: eachSlot((offset) => region.view(offset, MESSAGE)),
    remotes: eachSlot((offset) => target.remote.slice(offset)),
  });
  return { write, verify: verifier(source, target.bytes) };
}

/** `inFlight` loops that each await one write after another. */
export function awaited(device: Device, form: Form, inFlight = 1): Loop {
  const { write, verify } = open(device, form);
  async function lane(first: number, requests: number): Promise<void> {
    for (let id = first; id < requests; id += inFlight) await write(id);
  }
  return {
    run: (requests) => Promise.all(Array.from({ length: inFlight }, (_, i) => lane(i, requests))),
    verify,
  };
}

/** Queues `backlog` writes in one tick, and awaits the last. */
export function queued(device: Device, backlog: number): Loop {
  const { write } = open(device, prepared);
  async function run(requests: number): Promise<void> {
    for (let done = 0; done < requests; done += backlog) {
      for (let id = 1; id < backlog; id++) write(id);
      await write(0);
    }
  }
  return { run };
}
