// A cache whose values all lie in one arena, which is published once. A client asks where a value is, and gets a lease:
// until that ends, the server leaves the slot alone, and the client reads it as often as it likes without the server's
// program. So evicting withdraws nothing, and a client that dies holds no slot for long.
//
//   leased_cache.ts serve PORT
//   leased_cache.ts get PORT HOST KEY...     both with the same RDMAKIT_SECRET
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory } from "rdmakit";
import { connectTransfer, listenTransfer } from "rdmakit/transfer";

const SLOT = 65_536;
const SLOTS = 8;
const LEASE_MS = 250;
/** The server waits a little longer, since the two clocks may run at different rates. */
const MARGIN_MS = 10;

interface Lease {
  offset: number;
  length: number;
  /** By the clock of the process that has this record. */
  ends: number;
}

const [role, port, hostname, ...keys] = process.argv.slice(2);
const secret = process.env.RDMAKIT_SECRET;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

function serve(): void {
  const arena = allocateMemory(SLOTS * SLOT);
  /** The lease that ends first comes first. */
  const leases = new Map<string, Lease>();

  async function lend(key: string): Promise<Lease> {
    let offset = leases.size * SLOT;
    while (!leases.has(key) && leases.size === SLOTS) {
      const [[oldest, lease]] = leases;
      offset = lease.offset;
      if (lease.ends < performance.now()) leases.delete(oldest);
      else await sleep(lease.ends - performance.now());
    }
    // A real cache would load the value here.
    const place = leases.get(key) ??
      { offset, length: encoder.encodeInto(`The value of ${key}`, arena.view(offset, SLOT)).written };
    const lease = { ...place, ends: performance.now() + LEASE_MS + MARGIN_MS };
    leases.delete(key);
    leases.set(key, lease);
    return lease;
  }

  async function onRequest({ bytes }: { bytes: Uint8Array }): Promise<Uint32Array> {
    const { offset, length } = await lend(decoder.decode(bytes));
    return Uint32Array.of(offset, length);
  }
  listenTransfer({ port: Number(port), secret, onRequest }).publish("arena", arena);
  console.log(`Serving ${SLOTS} slots on port ${port}`);
}

async function get(): Promise<void> {
  await using peer = await connectTransfer({ hostname, port: Number(port), secret });
  using local = peer.register(allocateMemory(SLOT));
  using arena = await peer.open("arena");
  const leases = new Map<string, Lease>();

  async function leaseOn(key: string): Promise<Lease> {
    const known = leases.get(key);
    if (known !== undefined && performance.now() < known.ends) return known;
    // Counted from before the request, it ends here no later than at the server.
    const ends = performance.now() + LEASE_MS;
    const [offset, length] = new Uint32Array((await peer.request(encoder.encode(key))).buffer);
    leases.set(key, { offset, length, ends });
    return { offset, length, ends };
  }

  async function read(key: string): Promise<Uint8Array> {
    const { offset, length, ends } = await leaseOn(key);
    await arena.read(local, [{ localOffset: 0, remoteOffset: offset, length }]);
    // A read that has outlasted its lease may have another key's bytes.
    return performance.now() < ends ? local.view(0, length) : read(key);
  }

  for (const key of keys) console.log(decoder.decode(await read(key)));
}

if (role === "serve") serve();
else await get();
