// Scenarios that need a process of their own. The first argument names one.

import { readFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { allocateMemory, openDevice } from "../../verbs/mod.ts";

function loopback() {
  const device = openDevice();
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const qp = pd.createQueuePair({ cq });
  const region = pd.allocate(4096, { remoteWrite: true });
  qp.connect(qp.endpoint);
  const write = qp.prepareSend({
    opcode: "write",
    local: { region, length: 1 },
    remote: region.remote.slice(1),
  });
  return { device, cq, qp, region, write };
}

const scenarios: Record<string, () => Promise<void>> = {
  /** Each wait is all that keeps the process alive, and nothing is ever closed. */
  async waits() {
    const { device, cq, qp, region, write } = loopback();
    region.bytes[0] = 42;
    setTimeout(() => qp.postSend(write), 300).unref();
    await cq.wait();
    console.log(`polled ${cq.poll()}, wrote ${region.bytes[1]}`);
    for (
      const wait of [
        (signal: AbortSignal) => cq.wait({ signal }),
        (signal: AbortSignal) => device.events({ signal }).next(),
      ]
    ) {
      const controller = new AbortController();
      setTimeout(() => controller.abort("aborted"), 300).unref();
      await wait(controller.signal).catch(console.log);
    }
    device.events();
  },

  async hugePages() {
    const { cq, qp, region: source } = loopback();
    const { pd } = qp;
    const options = { hugePages: true, remoteWrite: true };
    source.bytes[0] = 7;
    /** Whether the mapping that starts there is kept from children. */
    const kept = (address: number) =>
      / dc/.test(
        new RegExp(`^${address.toString(16)}-[^]*?VmFlags:(.*)`, "m").exec(
          readFileSync("/proc/self/smaps", "utf8"),
        )?.[1] ?? "",
      );
    for (const mebibytes of [1, 3]) {
      const whole = pd.allocate(mebibytes << 20, options);
      const part = pd.register(whole.view(5000, 10), { remoteWrite: true });
      pd.register(whole.view(20000, 10)).close();
      for (const { remote } of [whole, part]) {
        qp.postSend(qp.prepareSend({ opcode: "write", local: { region: source, length: 1 }, remote }));
        await cq.wait();
        cq.check(cq.poll() - 1);
      }
      const seen = `${mebibytes} MiB: ${whole.bytes[0]} ${part.bytes[0]}, kept ${kept(whole.address)}`;
      whole.close();
      console.log(seen, `${kept(whole.address)}`);
    }
    try {
      pd.registerAddress(allocateMemory(4096, { hugePages: true }).handle, 4096);
    } catch (error) {
      console.log(/RDMAV_\w+/.exec((error as Error).message)?.[0]);
    }
  },

  async throws() {
    const { device, cq, qp, write } = loopback();
    using _ = device;
    setTimeout(() => qp.postSend(write), 50);
    await cq.wait();
    cq.resize(1);
    cq.arm();
    for (let i = 0; i < 10; i++) qp.postSend(write);
    await sleep(50);
    throw new Error("the user's own");
  },

  async terminates() {
    const { qp } = loopback();
    const workerData = { shared: new SharedArrayBuffer(16), offset: 0, length: 8, peer: qp.endpoint };
    const worker = new Worker(new URL("./verbs_worker.ts", import.meta.url), { workerData });
    await new Promise((resolve) => worker.once("message", resolve));
    await sleep(300);
    await worker.terminate();
    console.log("terminated");
  },
};

await scenarios[process.argv[2]]();
