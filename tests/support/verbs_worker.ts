// Receives into its half of a shared buffer and answers with the other half, until an empty message comes.

import { parentPort, workerData } from "node:worker_threads";
import { openDevice } from "../../verbs/mod.ts";

async function serve({ deviceName, shared, offset, length, peer }: typeof workerData): Promise<void> {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const region = pd.register(shared);
  const qp = pd.createQueuePair({ cq });
  const receive = qp.prepareReceive({ local: { region, offset, length } });
  const answer = qp.prepareSend({ opcode: "send", local: { region, offset: length - offset, length } });
  qp.postReceive(receive);
  qp.connect(peer);
  parentPort?.postMessage(qp.endpoint);
  for (;;) {
    await cq.wait();
    cq.poll(1);
    cq.check(0);
    if (cq.opcode(0) !== "receive") continue;
    if (cq.length(0) === 0) return;
    qp.postReceive(receive);
    qp.postSend(answer);
  }
}

await serve(workerData);
