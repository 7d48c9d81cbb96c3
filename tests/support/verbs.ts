// Two queue pairs that can talk to each other, and plain copies of their completions.

import assert from "node:assert/strict";
import {
  type CompletionQueue,
  type CompletionQueueOptions,
  openDevice,
  type QueuePairConnectOptions,
  type QueuePairOptions,
  type QueuePairType,
  RdmaError,
  type SendOptions,
} from "../../verbs/mod.ts";
import { allocated, collectGarbage, deviceName } from "./environment.ts";

export const ALL_ACCESS = { remoteRead: true, remoteWrite: true, remoteAtomic: true };

export interface SideOptions {
  device?: string;
  size?: number;
  qp?: Partial<QueuePairOptions>;
  cq?: CompletionQueueOptions;
}

export type Side = ReturnType<typeof openSide>;

/** One end, on a context of its own. Its region is open to every remote access. */
export function openSide(options: SideOptions = {}) {
  const device = openDevice(options.device ?? deviceName);
  try {
    const pd = device.createProtectionDomain();
    const cq = device.createCompletionQueue({ depth: 512, ...options.cq });
    const qp = pd.createQueuePair({ cq, ...options.qp });
    const { reads, writes, atomics } = device.capabilities;
    const access = { remoteRead: reads, remoteWrite: writes, remoteAtomic: atomics };
    const region = pd.allocate(options.size ?? 16384, access);
    return { device, pd, cq, qp, region, bytes: region.bytes, [Symbol.dispose]: () => device.close() };
  } catch (error) {
    device.close();
    throw error;
  }
}

/** Two ends, connected unless they are UD or SRD, or `connect` is false. `b` overrides options for the second. */
export function openPair(
  options: SideOptions & { b?: SideOptions; connect?: QueuePairConnectOptions | false } = {},
) {
  const a = openSide(options);
  const b = openSide({ ...options, ...options.b });
  const pair = { a, b, [Symbol.dispose]: () => [a, b].forEach((side) => side.device.close()) };
  try {
    if (options.connect !== false && !["ud", "srd"].includes(a.qp.type)) {
      a.qp.connect(b.qp.endpoint, options.connect);
      b.qp.connect(a.qp.endpoint, options.connect);
    }
  } catch (error) {
    pair[Symbol.dispose]();
    throw error;
  }
  return pair;
}

/** Where a datagram from `from` to `to` goes. */
export function destination(from: Side, to: Side) {
  const { endpoint } = to.qp;
  return {
    address: from.pd.createAddressHandle(endpoint),
    qpNumber: endpoint.qpNumber,
    queueKey: endpoint.queueKey,
  };
}

/** `length` bytes, none of them 0, that differ from seed to seed and do not repeat within 251. */
export function pattern(length: number, seed = 0): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(length);
  for (let i = 0; i < Math.min(length, 251); i++) bytes[i] = 1 + (i * 7 + seed * 13) % 251;
  for (let done = 251; done < length; done *= 2) bytes.copyWithin(done, 0, done);
  return bytes;
}

/** Quicker than deepEqual, and says where the first difference is. */
export function assertBytes(actual: Uint8Array, expected: Uint8Array): void {
  assert.equal(actual.length, expected.length, "lengths differ");
  if (Buffer.compare(actual, expected) === 0) return;
  const at = actual.findIndex((byte, i) => byte !== expected[i]);
  assert.fail(`byte ${at} is ${actual[at]}, not ${expected[at]}`);
}

function copyOf(cq: CompletionQueue, i: number) {
  let error: RdmaError | undefined;
  try {
    cq.check(i);
  } catch (failure) {
    error = failure as RdmaError;
  }
  return {
    id: cq.id(i),
    error,
    opcode: cq.opcode(i),
    length: cq.length(i),
    immediate: cq.immediate(i),
    invalidatedKey: cq.invalidatedKey(i),
    qpNumber: cq.qpNumber(i),
    sourceQpNumber: cq.sourceQpNumber(i),
  };
}

/** Waits for exactly `count` completions, failed or not. */
export async function take(cq: CompletionQueue, count = 1) {
  const completions: ReturnType<typeof copyOf>[] = [];
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new Error(`Got ${completions.length} of ${count}`)), 20_000);
  try {
    while (completions.length < count) {
      await cq.wait({ signal: limit.signal });
      const polled = cq.poll(count - completions.length);
      for (let i = 0; i < polled; i++) completions.push(copyOf(cq, i));
    }
  } finally {
    clearTimeout(timer);
  }
  return completions;
}

/** Waits for `count` completions that must have succeeded. */
export async function succeed(cq: CompletionQueue, count = 1) {
  const completions = await take(cq, count);
  for (const { error } of completions) if (error !== undefined) throw error;
  return completions;
}

/** Prepares one request, posts it and returns its completion. It throws the error of a failed one. */
export async function perform({ qp, cq }: Pick<Side, "qp" | "cq">, options: SendOptions) {
  qp.postSend(qp.prepareSend(options));
  return (await succeed(cq))[0];
}

/** Posts one receive into the side's region. */
export function postReceive({ qp, region }: Side, { offset = 0, length = 4096, id = 0 } = {}): void {
  qp.postReceive(qp.prepareReceive({ local: { region, offset, length }, id }));
}

/** For `assert.throws` and `assert.rejects`. */
export function rdmaError(code: string, message = /./) {
  return { name: "RdmaError", code, message };
}

export function typeError(message: RegExp) {
  return { name: "TypeError", message };
}

export function rangeError(message: RegExp) {
  return { name: "RangeError", message };
}

/** What the device under test can do, for `{ skip }`. */
export function probeDevice() {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const has = (type: QueuePairType): boolean => {
    try {
      return pd.createQueuePair({ type, cq }).type === type;
    } catch (error) {
      if (error instanceof RdmaError) return false;
      throw error;
    }
  };
  const ethernet = device.port().linkLayer === "ethernet";
  // iWARP has RC, but not by hand.
  const rc = device.transport !== "iwarp" && has("rc");
  return { ...device.capabilities, ...device.hardware, ethernet, rc, uc: has("uc"), ud: has("ud") };
}

/** The bytes for each request in the best of some rounds, since compilers work in their own time. */
export function bytesPerRequest(requests: number, round: () => void): number {
  let best = Infinity;
  for (let attempt = 0; attempt < 40 && best >= 2; attempt++) {
    for (let i = 0; i < 4; i++) round();
    collectGarbage();
    const before = allocated();
    round();
    best = Math.min(best, Math.abs(allocated() - before) / requests);
  }
  return best;
}
