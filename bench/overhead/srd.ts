// Both sides of the tests on EFA. c/srd.c has the loop in C.
import { cString } from "../../ffi/mod.ts";
import type { Device } from "../../mod.ts";
import { baselines } from "./c.ts";
import { type Loop, MESSAGE, SLOTS, verifier } from "./loop.ts";

const open = baselines.bind("srd_open", ["pointer"], "pointer");
const runInC = baselines.bind("srd_run", ["pointer", "i32", "i32"], "void");
const verifyInC = baselines.bind("srd_verify", ["pointer"], "void");

/** Reads, in lists of `count`, on a queue pair that addresses itself. */
export function reads(device: Device, count: number): Loop {
  const pd = device.createProtectionDomain();
  const source = pd.allocate(SLOTS * MESSAGE, { remoteRead: true });
  const region = pd.allocate(SLOTS * MESSAGE);
  const cq = device.createCompletionQueue({ depth: 2 * SLOTS });
  const qp = pd.createQueuePair({ type: "srd", cq, sendDepth: SLOTS });
  const to = { address: pd.createAddressHandle(qp.endpoint), qpNumber: qp.qpNumber, queueKey: qp.queueKey };
  const local = { region, length: MESSAGE };
  const list = qp.prepareSendList({ opcode: "read", local, remote: source.remote, to, count });
  function run(requests: number): number {
    let sink = 0;
    for (let done = 0; done < requests; done += count) {
      for (let i = 0; i < count; i++) {
        const offset = ((done + i) & (SLOTS - 1)) * MESSAGE;
        list.setId(i, done + i);
        list.setLocal(i, offset, MESSAGE);
        list.setRemote(i, offset);
      }
      qp.postSend(list);
      for (let left = count; left > 0;) {
        for (let i = 0, polled = cq.poll(); i < polled; i++, left--) {
          cq.check(i);
          sink ^= cq.id(i);
        }
      }
    }
    return sink;
  }
  return { run, verify: verifier(source.bytes, region.bytes) };
}

export function readsInC(device: Device, count: number): Loop {
  const handle = open(cString(device.name));
  return { run: (requests) => runInC(handle, requests, count), verify: () => verifyInC(handle) };
}
