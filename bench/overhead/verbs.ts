// Our side of the tests that post and poll, through the public, checked API. c/loops.c has the same loops in C.
import {
  type CompletionQueue,
  type Device,
  type MemoryRegion,
  openCapture,
  type PacketView,
  type ProtectionDomain,
  type QueuePair,
} from "../../mod.ts";
import { type Loop, MESSAGE, SLOTS, verifier } from "./loop.ts";

const LIST = 64;

/** A queue pair that is connected to itself, with a region to write from and one to write to. */
export interface Rig {
  region: MemoryRegion;
  target: MemoryRegion;
  cq: CompletionQueue;
  qp: QueuePair;
}

export function rig(device: Device): Rig {
  const pd = device.createProtectionDomain();
  const region = pd.allocate(SLOTS * MESSAGE);
  const target = pd.allocate(SLOTS * MESSAGE, { remoteWrite: true });
  const qp = loopedQueuePair(pd);
  return { region, target, cq: qp.cq, qp };
}

/** A queue pair that is connected to itself, and has a completion queue of its own. */
export function loopedQueuePair(pd: ProtectionDomain): QueuePair {
  const cq = pd.device.createCompletionQueue({ depth: 2 * SLOTS });
  const qp = pd.createQueuePair({ cq, sendDepth: SLOTS, receiveDepth: SLOTS });
  qp.connect(qp.endpoint);
  return qp;
}

export function single(device: Device): Loop {
  const { region, target, cq, qp } = rig(device);
  const write = qp.prepareSend({ opcode: "write", local: region, remote: target.remote });
  function run(requests: number): number {
    let sink = 0;
    for (let id = 0; id < requests; id++) {
      const offset = (id & (SLOTS - 1)) * MESSAGE;
      write.id = id;
      write.setLocal(offset, MESSAGE);
      write.setRemote(offset);
      qp.postSend(write);
      for (let i = 0, count = cq.poll(); i < count; i++) {
        cq.check(i);
        sink ^= cq.id(i);
      }
    }
    return sink;
  }
  return { run, verify: verifier(region.bytes, target.bytes) };
}

/** `single`, with a new length each time. */
export function resized(device: Device): Loop {
  const { region, target, cq, qp } = rig(device);
  const write = qp.prepareSend({ opcode: "write", local: region, remote: target.remote });
  function run(requests: number): number {
    let sink = 0;
    for (let id = 0; id < requests; id++) {
      const offset = (id & (SLOTS - 1)) * MESSAGE;
      write.id = id;
      write.setLocal(offset, 1 + (id & (MESSAGE - 1)));
      write.setRemote(offset);
      qp.postSend(write);
      for (let i = 0, count = cq.poll(); i < count; i++) {
        cq.check(i);
        sink ^= cq.id(i);
      }
    }
    return sink;
  }
  return { run };
}

export function list(device: Device): Loop {
  const { region, target, cq, qp } = rig(device);
  const options = {
    opcode: "write",
    local: { region, length: MESSAGE },
    remote: target.remote,
    count: LIST,
    signalled: "last",
  } as const;
  const writes = qp.prepareSendList(options);
  function run(requests: number): number {
    let sink = 0;
    for (let done = 0; done < requests; done += LIST) {
      for (let i = 0; i < LIST; i++) {
        const offset = ((done + i) & (SLOTS - 1)) * MESSAGE;
        writes.setId(i, done + i);
        writes.setLocal(i, offset, MESSAGE);
        writes.setRemote(i, offset);
      }
      qp.postSend(writes);
      for (let i = 0, count = cq.poll(); i < count; i++) {
        cq.check(i);
        sink ^= cq.id(i);
      }
    }
    return sink;
  }
  return { run, verify: verifier(region.bytes, target.bytes) };
}

export function receive(device: Device): Loop {
  const { region, cq, qp } = rig(device);
  const request = qp.prepareReceive({ local: region });
  function post(slot: number): void {
    request.id = slot;
    request.setLocal(slot * MESSAGE, MESSAGE);
    qp.postReceive(request);
  }
  for (let slot = 0; slot < SLOTS; slot++) post(slot);
  function run(requests: number): number {
    let sink = 0;
    for (let done = 0; done < requests;) {
      const count = cq.poll();
      for (let i = 0; i < count; i++) {
        sink ^= cq.length(i);
        post(cq.id(i));
      }
      done += count;
    }
    return sink;
  }
  return { run };
}

export function emptyPoll(device: Device): Loop {
  const { cq } = rig(device);
  function run(requests: number): number {
    let sink = 0;
    for (let i = 0; i < requests; i++) sink ^= cq.poll();
    return sink;
  }
  return { run };
}

/** Sends, receives and polls, so that the library's call sites have all met this device's provider. */
export function mixed(device: Device): Loop {
  const { region, target, cq, qp } = rig(device);
  const local = { region, length: MESSAGE };
  const write = qp.prepareSend({ opcode: "write", local, remote: target.remote });
  const slot = qp.prepareReceive({ local });
  function run(requests: number): number {
    let count = 0;
    for (let i = 0; i < requests; i += 2) {
      qp.postSend(write);
      qp.postReceive(slot);
      count += cq.poll();
    }
    return count;
  }
  return { run };
}

export function capture(device: Device): Loop {
  const source = openCapture({ device: device.name, slots: SLOTS });
  let sink = 0;
  const count = (packet: PacketView): void => void (sink ^= packet.length + packet.bytes[0]);
  async function run(requests: number): Promise<number> {
    await source.loop(count, { count: requests });
    return sink;
  }
  return { run };
}

/** `single`, taking turns on many queue pairs that share one completion queue. */
export function manyQueuePairs(device: Device, pairs: number): Loop {
  const { region, target, cq } = rig(device);
  const qps = Array.from(
    { length: pairs },
    () => region.pd.createQueuePair({ cq, sendDepth: 1, receiveDepth: 1 }),
  );
  for (const qp of qps) qp.connect(qp.endpoint);
  const writes = qps.map((qp) => qp.prepareSend({ opcode: "write", local: region, remote: target.remote }));
  function run(requests: number): number {
    let sink = 0;
    for (let id = 0, turn = 0; id < requests; id++, turn = turn + 1 === pairs ? 0 : turn + 1) {
      const offset = (id & (SLOTS - 1)) * MESSAGE;
      const write = writes[turn];
      write.id = id;
      write.setLocal(offset, MESSAGE);
      write.setRemote(offset);
      qps[turn].postSend(write);
      for (let i = 0, count = cq.poll(); i < count; i++) {
        cq.check(i);
        sink ^= cq.id(i);
      }
    }
    return sink;
  }
  return { run };
}
