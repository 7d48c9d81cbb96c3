// A transfer between two queue pairs of one port, with its bytes compared.
import { RdmaError } from "../util/error.ts";
import { formatBytes } from "../util/check.ts";
import type { CompletionQueue } from "../verbs/completion/completion-queue.ts";
import type { Device } from "../verbs/device/device.ts";
import type { Segment } from "../verbs/work-request/preparation.ts";
import type { MemoryRegion } from "../verbs/memory/region.ts";

/** @internal Several packets at any MTU, yet four of these and the queues fit in the old default limit of 64 KiB. */
export const BLOCK = 8192;
const ROUTING_HEADER = 40;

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

function bytesOf({ region, offset = 0, length = BLOCK }: Segment): Uint8Array {
  return region.bytes.subarray(offset, offset + length);
}

function blocksOf(region: MemoryRegion): Required<Segment>[] {
  return Array.from(
    { length: region.length / BLOCK },
    (_, i) => ({ region, offset: i * BLOCK, length: BLOCK }),
  );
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
  const [source, received, written, read] = blocksOf(region);
  fill(bytesOf(source));
  receiver.postReceive(receiver.prepareReceive({ local: received }));
  const { gid, lid, qpNumber, queueKey } = receiver.endpoint;
  const to = rc
    ? undefined
    : { address: pd.createAddressHandle({ gid, lid, port, gidIndex }), qpNumber, queueKey };
  if (rc) {
    sender.connect(receiver.endpoint);
    receiver.connect(sender.endpoint);
  }

  const message = { region, length: Math.min(BLOCK, sender.maxMessageLength) };
  sender.postSend(sender.prepareSend({ opcode: "send", local: message, to }));
  await complete(cq, 2, signal);
  compare(
    "send",
    bytesOf(message),
    bytesOf({ ...message, offset: BLOCK + (type === "ud" ? ROUTING_HEADER : 0) }),
  );
  if (writes) {
    sender.postSend(
      sender.prepareSend({ opcode: "write", local: source, remote: region.remote.slice(written.offset), to }),
    );
    // On RC only what follows a write is sure to find its bytes in place, and SRD keeps no order.
    if (!rc) await complete(cq, 1, signal);
  }
  if (reads) {
    const remote = region.remote.slice(writes ? written.offset : 0);
    sender.postSend(sender.prepareSend({ opcode: "read", local: read, remote, to }));
    await complete(cq, rc ? 2 : 1, signal);
    if (writes) compare("write", bytesOf(source), bytesOf(written));
    compare("read", bytesOf(source), bytesOf(read));
  }
  const done = writes ? "sent, wrote and read" : reads ? "sent and read" : "sent";
  return `${done} ${formatBytes(message.length)} in loopback, and every byte matched`;
}
