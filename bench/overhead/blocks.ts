// Scattered blocks through rdmakit/transfer. c/loops.c moves the same ones.
import { allocateMemory } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { cardAddress } from "./echoes.ts";
import { type Loop, SLOTS, verifier } from "./loop.ts";

export const BLOCK = 4096;
export const BLOCKS = 100_000;

/** One call writes them all. The slots are taken from the last to the first, so that no two can be joined. */
export async function transferBlocks(): Promise<Loop> {
  const hostname = cardAddress();
  const server = listenTransfer({ hostname, port: 0, allow: () => true });
  const target = allocateMemory(SLOTS * BLOCK);
  server.publish("blocks", target, { write: true });
  const peer = await connectTransfer({ hostname, port: server.addr.port });
  const local = peer.register(allocateMemory(target.length));
  const remote = await peer.open("blocks");
  const blocks = Array.from({ length: BLOCKS }, (_, i) => {
    const offset = (SLOTS - 1 - i % SLOTS) * BLOCK;
    return { localOffset: offset, remoteOffset: offset, length: BLOCK };
  });
  return { run: () => remote.write(local, blocks), verify: verifier(local.bytes, target.bytes) };
}
