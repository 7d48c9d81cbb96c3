// Copies a file from rank 0 to every other rank. Rank 0 maps it, and sends each byte once: every other rank takes one
// piece from there, and the rest from its fellows. If a rank dies, the others fail instead of waiting for it.
//
//   broadcast_file.ts RANK FILE HOST:PORT...     the same addresses and RDMAKIT_SECRET on every rank
import { closeSync, fstatSync, openSync, writeFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory, RdmaError } from "rdmakit";
import { connectTransfer, type ForeignMemory, listenTransfer, type TransferPeer } from "rdmakit/transfer";

const [rankText, path, ...addresses] = process.argv.slice(2);
const rank = Number(rankText);
const secret = process.env.RDMAKIT_SECRET;
const ranks = addresses.map((address) => address.split(/:(?=\d+$)/))
  .map(([hostname, port]) => ({ hostname, port: Number(port) }));
const others = [...ranks.keys()].filter((other) => other !== rank);

/** Neither runtime maps a file read-only, so this asks libc. */
function mapFile(): ForeignMemory {
  const PROT_READ = 1;
  // Older kernels cannot pin a shared mapping that is read-only.
  const MAP_PRIVATE = 2;
  const types = ["usize", "usize", "i32", "i32", "i32", "i64"] as const;
  const { dlopen } = Reflect.get(globalThis, "Deno" as string) ?? process.getBuiltinModule("bun:ffi");
  const libc = dlopen("libc.so.6", {
    mmap: { parameters: types, result: "i64", args: types, returns: "i64" },
  });
  const fd = openSync(path, "r");
  const { size } = fstatSync(fd);
  const address = Number(libc.symbols.mmap(0n, BigInt(size), PROT_READ, MAP_PRIVATE, fd, 0n));
  closeSync(fd);
  if (address === -1) throw new Error(`Cannot map ${path}, which has ${size} bytes`);
  return { address, length: size };
}

const failure = new AbortController();
const { signal } = failure;
const unfinished = new Set(others);

/** Tries again for as long as a rank is not ready. */
async function when<T>(notReady: string, attempt: () => Promise<T>): Promise<T> {
  while (true) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof RdmaError && error.code === notReady)) throw error;
      await sleep(20, undefined, { signal });
    }
  }
}

async function connectTo(other: number): Promise<TransferPeer> {
  // A rail also goes down when another takes over. A request finds out, since it tries them all.
  const check = (): Promise<unknown> =>
    peer.request(new Uint32Array(0)).catch((cause) => {
      if (unfinished.has(other)) failure.abort(new Error(`Rank ${other} has gone`, { cause }));
    });
  const options = { ...ranks[other], secret, signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) };
  const peer = await when(
    "ECONNREFUSED",
    () => connectTransfer({ ...options, onRail: ({ up }) => up || check() }),
  );
  return peer;
}

async function receive(peers: Map<number, TransferPeer>): Promise<void> {
  const root = peers.get(0) as TransferPeer;
  using file = await root.open("file", { signal });
  // One registration serves every peer.
  using local = root.register(allocateMemory(file.length));
  const edge = (pieces: number): number => Math.floor(file.length * pieces / (ranks.length - 1));
  const pieceOf = (owner: number) => ({
    localOffset: edge(owner - 1),
    length: edge(owner) - edge(owner - 1),
  });

  const own = pieceOf(rank);
  await file.read(local, [{ ...own, remoteOffset: own.localOffset }], { signal });
  if (own.length > 0) server.publish("piece", local.view(own.localOffset, own.length));
  await Promise.all([...peers].map(async ([other, peer]) => {
    if (other === 0 || pieceOf(other).length === 0) return;
    using piece = await when("ENOENT", () => peer.open("piece", { signal }));
    await piece.read(local, [{ ...pieceOf(other), remoteOffset: 0 }], { signal });
  }));
  writeFileSync(path, local.bytes);
}

await using server = listenTransfer({
  port: ranks[rank].port,
  secret,
  onRequest({ bytes }) {
    for (const finished of new Uint32Array(bytes.buffer)) unfinished.delete(finished);
    return new Uint8Array(0);
  },
});
if (rank === 0) server.publish("file", mapFile());
using connected = new DisposableStack();
const peers = new Map(
  await Promise.all(others.map(async (other) => [other, connected.use(await connectTo(other))] as const)),
);
console.log(`Rank ${rank} has met the others`);
try {
  if (rank > 0) await receive(peers);
  // Nobody leaves while another may still need its piece.
  await Promise.all(peers.values().map((peer) => peer.request(Uint32Array.of(rank), { signal })));
  while (unfinished.size > 0) await sleep(20, undefined, { signal });
} catch (error) {
  throw signal.reason ?? error;
}
console.log(`Rank ${rank} is done`);
