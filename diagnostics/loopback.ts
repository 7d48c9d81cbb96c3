// A transfer between two queue pairs of one port, with its bytes compared.
import { RdmaError } from "../util/error.ts";
import { formatBytes } from "../util/check.ts";
import type { CompletionQueue } from "../verbs/completion/completion-queue.ts";
import type { Device } from "../verbs/device/device.ts";
import { ROUTING_HEADER_LENGTH } from "../verbs/queue-pair/address-handle.ts";
import type { Segment } from "../verbs/work-request/preparation.ts";

/** @internal Several packets at any MTU, yet four of these and the queues fit in the old default limit of 64 KiB. */
export const BLOCK = 8192;
/** Where the blocks lie that are sent to, written to and read into. The first is the source of all three. */
const RECEIVED = BLOCK;
const WRITTEN = 2 * BLOCK;
const READ = 3 * BLOCK;

/** @internal Fills the bytes with a pattern that has no zero, so that none can match untouched memory. */
export function fill(bytes: Uint8Array): void {
  for (let i = 0; i < bytes.length; i++) bytes[i] = 1 + i % 251;
}

/** @internal Throws unless what arrived is what left. */
export function compare(operation: string, sent: Uint8Array, arrived: Uint8Array): void {
  const wrong = sent.findIndex((byte, i) => byte !== arrived[i]);
  if (wrong < 0 && sent.length === arrived.length) return;
  const how = wrong < 0 ? `${arrived.length} bytes arrived` : `byte ${wrong} arrived wrong`;
  throw new RdmaError(`The card reported a successful ${operation} of ${sent.length} bytes, but ${how}`, {
    code: "EIO",
    operation: "ibv_poll_cq",
  });
}

/** @internal Waits for so many completions, and throws if one has failed. */
export async function complete(cq: CompletionQueue, count: number, signal: AbortSignal): Promise<void> {
  while (count > 0) {
    await cq.wait({ signal });
    for (let i = 0, n = cq.poll(); i < n; i++, count--) cq.check(i);
  }
}

/** @internal Runs the transfer and says what it moved. */
export async function loopback(
  device: Device,
  { port, gidIndex, signal }: { port?: number; gidIndex?: number; signal: AbortSignal },
): Promise<string> {
  const { rc, srd, reads, writes } = device.capabilities;
  const type = rc ? "rc" : srd ? "srd" : "ud";
  using pd = device.createProtectionDomain();
  const region = pd.allocate(4 * BLOCK, { remoteRead: reads, remoteWrite: writes });
  using cq = device.createCompletionQueue({ depth: 16 });
  const settings = { type, cq, sendDepth: 4, receiveDepth: 4, port, gidIndex } as const;
  using sender = pd.createQueuePair(settings);
  using receiver = pd.createQueuePair(settings);
  const block = (offset: number): Segment => ({ region, offset, length: BLOCK });
  const source = region.view(0, BLOCK);
  fill(source);
  receiver.postReceive(receiver.prepareReceive({ local: block(RECEIVED) }));
  const { gid, lid, qpNumber, queueKey } = receiver.endpoint;
  const to = rc
    ? undefined
    : { address: pd.createAddressHandle({ gid, lid, port, gidIndex }), qpNumber, queueKey };
  if (rc) {
    sender.connect(receiver.endpoint);
    receiver.connect(sender.endpoint);
  }

  const length = Math.min(BLOCK, sender.maxMessageLength);
  sender.postSend(sender.prepareSend({ opcode: "send", local: { region, length }, to }));
  await complete(cq, 2, signal);
  const arrived = region.view(RECEIVED + (type === "ud" ? ROUTING_HEADER_LENGTH : 0), length);
  compare("send", source.subarray(0, length), arrived);
  const remote = region.remote.slice(writes ? WRITTEN : 0);
  if (writes) {
    sender.postSend(sender.prepareSend({ opcode: "write", local: block(0), remote, to }));
    // On RC only what follows a write is sure to find its bytes in place, and SRD keeps no order.
    if (!rc) await complete(cq, 1, signal);
  }
  if (reads) {
    sender.postSend(sender.prepareSend({ opcode: "read", local: block(READ), remote, to }));
    await complete(cq, rc ? 2 : 1, signal);
    if (writes) compare("write", source, region.view(WRITTEN, BLOCK));
    compare("read", source, region.view(READ, BLOCK));
  }
  const done = writes ? "sent, wrote and read" : reads ? "sent and read" : "sent";
  return `${done} ${formatBytes(length)} in loopback, and every byte matched`;
}
