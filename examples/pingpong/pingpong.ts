// The ping-pong itself, which is the same for every transport but for a few lines.
import { type Destination, openDevice } from "rdmakit";
import { exchange, type Meeting } from "./exchange.ts";

/** `"srq"` is several RC queue pairs that share one receive queue. */
export type Kind = "rc" | "uc" | "ud" | "srq";

/** Both ends need the same size, iterations, MTU and number of queue pairs. */
export interface Options extends Omit<Meeting, "records"> {
  device?: string;
  gidIndex?: number;
  size: number;
  iterations: number;
  mtu: number;
  queuePairs: number;
}

/** What one end saw. */
export interface Result {
  /** The payload bytes that it sent and received. */
  bytes: number;
  seconds: number;
  /** A copy of the last message that arrived. */
  last: Uint8Array;
}

/** ibv_srq_pingpong always swaps this many records, which bounds its queue pairs. */
export const SRQ_RECORDS = 256;

const RECEIVE_DEPTH = 500;
const ROUTING_HEADER = 40;
const SILENCE_MS = 30_000;

/** The stock programs' defaults. */
export function defaults(kind: Kind): Options {
  const size = kind === "ud" ? 1024 : 4096;
  return { port: 18515, size, iterations: 1000, mtu: 1024, queuePairs: kind === "srq" ? 16 : 1 };
}

/** Runs one end: the client if `options.host` is given, and otherwise the server. */
export async function pingpong(kind: Kind, options: Options): Promise<Result> {
  const { size, iterations, gidIndex, queuePairs } = options;
  const header = kind === "ud" ? ROUTING_HEADER : 0;

  // Closing the device closes everything that was made from it.
  using device = openDevice(options.device);
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue({ depth: RECEIVE_DEPTH + queuePairs });
  const srq = kind === "srq" ? pd.createSharedReceiveQueue({ depth: RECEIVE_DEPTH }) : undefined;
  const type = kind === "srq" ? "rc" : kind;
  const qps = Array.from(
    { length: queuePairs },
    () => pd.createQueuePair({ type, cq, srq, gidIndex, sendDepth: 1, receiveDepth: RECEIVE_DEPTH }),
  );
  if (size > qps[0].maxMessageLength) {
    throw new RangeError(`The size must be at most ${qps[0].maxMessageLength} on this port, not ${size}`);
  }
  const outgoing = pd.allocate(size);
  const incoming = pd.allocate(header + size);
  outgoing.bytes.fill(0x7b);

  // Receives go in before the peer can know of us.
  const receiver = srq ?? qps[0];
  const receive = receiver.prepareReceive({ local: incoming });
  for (let i = 0; i < RECEIVE_DEPTH; i++) receiver.postReceive(receive);

  let to: Destination | undefined;
  const meeting = { ...options, records: kind === "srq" ? SRQ_RECORDS : 1 };
  await exchange(meeting, qps.map((qp) => qp.endpoint), (peers) => {
    if (kind === "ud") {
      const [{ lid, gid, qpNumber }] = peers;
      to = { address: pd.createAddressHandle({ lid, gid, gidIndex }), qpNumber };
    } else qps.forEach((qp, i) => qp.connect({ version: 1, ...peers[i], mtu: options.mtu, readDepth: 1 }));
  });

  // A queue pair sends again once its last send has completed and a message has arrived. The client starts.
  const isClient = options.host !== undefined;
  const players = new Map(qps.map((qp) => {
    const send = qp.prepareSend({ opcode: "send", local: outgoing, inline: size <= qp.inlineSize, to });
    return [qp.qpNumber, { qp, send, awaited: isClient ? 2 : 1 }];
  }));
  const start = performance.now();
  let posted = 0;
  let sent = 0;
  let received = 0;
  let bytes = 0;
  for (const { qp, send } of isClient ? [...players.values()].slice(0, iterations) : []) {
    qp.postSend(send);
    posted++;
  }

  // UC and UD do not resend, and RC does not notice a peer that dies between its messages.
  const silence = new AbortController();
  let heard = -1;
  const watchdog = setInterval(() => {
    if (heard === received) silence.abort(new Error(`The peer fell silent after ${received} messages`));
    heard = received;
  }, SILENCE_MS / 2);
  try {
    while (sent < iterations || received < iterations) {
      await cq.wait({ signal: silence.signal });
      for (let i = 0, count = cq.poll(); i < count; i++) {
        cq.check(i);
        if (cq.opcode(i) === "receive") {
          // ibv_srq_pingpong can send a few more than it was asked to.
          if (++received <= iterations) bytes += cq.length(i) - header;
          receiver.postReceive(receive);
        } else {
          sent++;
          bytes += size;
        }
        const player = players.get(cq.qpNumber(i));
        if (player === undefined || --player.awaited > 0 || posted === iterations) continue;
        player.qp.postSend(player.send);
        player.awaited = 2;
        posted++;
      }
    }
  } finally {
    clearInterval(watchdog);
  }
  return { bytes, seconds: (performance.now() - start) / 1000, last: incoming.bytes.slice(header) };
}
