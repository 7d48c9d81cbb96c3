// The traffic over rdmakit/transfer. Each flow has a mailbox at the listener: the dialler writes a frame to it in
// scattered blocks with a notice, and reads the answer from it.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { RdmaError } from "../../mod.ts";
import {
  type Block,
  connectTransfer,
  listenTransfer,
  type TransferServer,
} from "../../protocols/transfer/mod.ts";
import { Inbox } from "../../util/inbox.ts";
import { peerAddress, secondCard } from "../support/environment.ts";
import { type Flow, givenUp } from "./flow.ts";
import { HEADER, MAX_PAYLOAD } from "./frames.ts";
import type { Session, Transport } from "./transports.ts";

/** A mailbox starts with the number of answers so far and the length of the last. The frame follows, either way. */
const STATUS = 8, SIZE = STATUS + HEADER + MAX_PAYLOAD;
/** A dead host takes two attempts to give up on, which must fit in the time that counts as a hang. */
const TIMEOUT = 25_000;
const ABSENT_MS = 10_000;
const SECRET = "known to both hosts";

let dials = 0;

/** The frame in pieces, last first. */
function scatter({ random }: Flow, length: number): Block[] {
  const blocks = [];
  for (let at = STATUS, end = STATUS + length; at < end; at += blocks[0].length) {
    blocks.unshift({
      localOffset: at,
      remoteOffset: at,
      length: Math.min(end - at, random.between(1, 9000)),
    });
  }
  return blocks;
}

async function dial(
  target: Parameters<Transport["dial"]>[0] & { transport: "rdma" | "tcp" },
): Promise<Session> {
  using owned = new DisposableStack();
  // Every other flow starts on the second card, so that the rail that is lost is sometimes the one that was dialled.
  const hostname = target.transport === "rdma" && target.hostname === peerAddress && dials++ % 2 === 1
    ? secondCard!.peerAddress
    : target.hostname;
  const peer = owned.use(await connectTransfer({ ...target, hostname, secret: SECRET, timeout: TIMEOUT }));
  const bytes = new Uint8Array(new ArrayBuffer(SIZE)), status = new Uint32Array(bytes.buffer, 0, 2);
  const local = peer.register(bytes), name = crypto.randomUUID(), { signal } = target;
  await (await peer.open("door", { signal })).write(local, [], { notice: Buffer.from(name), signal });
  const mailbox = await peer.open(name, { signal }), lasting = owned.move();
  return async (flow) => {
    using _ = lasting;
    const { signal } = flow;
    while (!flow.done) {
      const frame = flow.nextFrame();
      bytes.set(frame, STATUS);
      await mailbox.write(local, scatter(flow, frame.length), {
        notice: Uint32Array.of(frame.length),
        signal,
      });
      for (status[0] = 0; status[0] !== flow.framesSent; await flow.pace()) {
        await mailbox.read(local, [{ localOffset: 0, remoteOffset: 0, length: STATUS }], { signal });
      }
      bytes.fill(0, STATUS);
      await mailbox.read(local, scatter(flow, status[1]), { signal });
      flow.incoming.push(bytes.subarray(STATUS, STATUS + status[1]));
    }
    flow.delivered = true;
    await mailbox.write(local, [], { notice: new Uint8Array(0), signal }).catch((error) => {
      assert(error instanceof RdmaError, error);
    });
  };
}

function openMailbox(server: TransferServer, name: string, notices: Inbox<Uint8Array>): Session {
  const bytes = new Uint8Array(new ArrayBuffer(SIZE)), status = new Uint32Array(bytes.buffer, 0, 2);
  const published = server.publish(name, bytes, { write: true });
  return async (flow) => {
    using _ = published;
    let absent = 0;
    const watchdog = setInterval(() => {
      absent = published.holders > 0 ? 0 : absent + 500;
      if (absent > ABSENT_MS) notices.end();
    }, 500);
    try {
      for await (const notice of notices.iterate(flow.signal)) {
        if (notice.length === 0) break;
        flow.incoming.push(bytes.subarray(STATUS, STATUS + new Uint32Array(notice.buffer)[0]));
        const frame = flow.nextFrame();
        bytes.set(frame, STATUS);
        status[1] = frame.length;
        status[0] = flow.framesSent;
      }
    } finally {
      clearInterval(watchdog);
    }
    if (!flow.incoming.whole) throw givenUp();
  };
}

export function transferTransport(transport: "rdma" | "tcp", onError: (error: Error) => void): Transport {
  function listen(): ReturnType<Transport["listen"]> {
    const server = listenTransfer({ port: 0, transport, secret: SECRET, timeout: TIMEOUT, onError }),
      mailboxes = new Map<string, Inbox<Uint8Array>>();
    try {
      server.publish("door", new Uint8Array(new ArrayBuffer(1)), { write: true });
    } catch (error) {
      server.close();
      throw error;
    }
    async function run(onSession: (opening: Promise<Session>) => void): Promise<void> {
      await using _ = server;
      for await (const { name, bytes } of server.notices()) {
        mailboxes.get(name)?.push(bytes);
        if (name !== "door") continue;
        const wanted = Buffer.from(bytes).toString(), notices = new Inbox<Uint8Array>();
        assert(!mailboxes.has(wanted), "A notice came twice");
        mailboxes.set(wanted, notices);
        if (server.isOpen) onSession(Promise.try(() => openMailbox(server, wanted, notices)));
      }
      for (const notices of mailboxes.values()) notices.end();
    }
    return { port: server.addr.port, run, close: () => server.close() };
  }
  return { dial: (target) => dial({ ...target, transport }), listen };
}
