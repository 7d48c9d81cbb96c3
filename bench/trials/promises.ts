// The tests on level 2, written as an application would write them.
import {
  connect,
  type Connection,
  listen,
  type Listener,
  type MemoryRegion,
  RemoteRegion,
} from "../../mod.ts";
import type { Span } from "../slots.ts";
import { type Offer, openListener, routeTo, type Setting, type Trial } from "./trial.ts";

/** One end of a connection, with its slots as views. */
interface End {
  connection: Connection;
  region: MemoryRegion;
  outgoing: Uint8Array[];
  incoming: Uint8Array[];
  /** The peer's incoming slots. */
  targets: RemoteRegion[];
}

function ended(): Error {
  return new Error("The peer closed the connection in the middle of the test");
}

async function meet(setting: Setting, listener: Listener | undefined, peer: Offer): Promise<End> {
  const { job, slots, owned } = setting;
  const options = {
    sendDepth: Math.max(128, job.depth),
    receives: job.test === "promise-lat" ? { count: 2, size: job.size } : { count: 0 },
  };
  let connection: Connection;
  let region: MemoryRegion;
  let targets: RemoteRegion[] = [];
  if (listener === undefined) {
    connection = owned.use(await connect({ ...routeTo(peer, setting), ...options }));
    region = connection.pd.allocate(slots.length, { relaxedOrdering: true });
    const remote = RemoteRegion.fromBytes(connection.privateData);
    targets = Array.from(
      { length: slots.count },
      (_, slot) => remote.slice(slots.incoming(0, slot), job.size),
    );
  } else {
    using request = await listener.next();
    if (request === null) throw ended();
    region = request.pd.allocate(slots.length, { remoteWrite: true, relaxedOrdering: true });
    connection = owned.use(await request.accept({ ...options, privateData: region.remote.toBytes() }));
  }
  const outgoing = slots.views(region.bytes, "outgoing");
  const incoming = slots.views(region.bytes, "incoming");
  return { connection, region, outgoing, incoming, targets };
}

async function pingPong(
  end: End,
  setting: Setting,
  { first, count, stamps }: Span & { stamps: Float64Array },
): Promise<void> {
  const { connection, outgoing, incoming } = end;
  const { slots: { mask }, job: { verify }, watchdog } = setting;
  const starts = setting.role === "client";
  for (let i = 0; i < count; i++) {
    const slot = (first + i) & mask;
    if (starts) {
      stamps[i] = performance.now();
      await connection.send(outgoing[slot]);
    }
    const message = await connection.receive();
    if (message === null) throw ended();
    if (verify) incoming[slot].set(message.bytes);
    const answer = starts ? undefined : connection.send(outgoing[slot]);
    message.close();
    if (answer !== undefined) await answer;
    watchdog.progress++;
  }
}

async function writeMany(
  end: End,
  { job, slots: { mask }, watchdog }: Setting,
  { first, count }: Span,
): Promise<void> {
  const { connection, outgoing, targets } = end;
  let started = 0;
  async function writer(): Promise<void> {
    while (started < count) {
      const slot = (first + started++) & mask;
      await connection.write(outgoing[slot], targets[slot]);
      watchdog.progress++;
    }
  }
  await Promise.all(Array.from({ length: job.depth }, writer));
}

/** Opens one end of promise-lat or promise-rate. */
export function openPromises(setting: Setting): Trial {
  const { listener, offer } = openListener(setting, listen);
  const { job, role, watchdog } = setting;
  let end: End;
  return {
    offer,
    async connect(peer): Promise<void> {
      end = await meet(setting, listener, peer);
    },
    bytes: () => end.region.bytes,
    async run(span, stamps): Promise<void> {
      if (job.test === "promise-lat") {
        await watchdog.during(() => pingPong(end, setting, { ...span, stamps }));
      } else if (role === "client") await watchdog.during(() => writeMany(end, setting, span));
    },
  };
}

/** Opens one end of connect-rate: connections with the default options, each closed before the next. */
export function openConnections(setting: Setting): Trial {
  const { listener, offer } = openListener(setting, listen);
  const { watchdog } = setting;
  let peer: Offer;
  async function once(): Promise<void> {
    if (listener === undefined) {
      using connection = await connect(routeTo(peer, setting));
      // The server hangs up, so that it has seen the connection established.
      await connection.closed;
    } else {
      const request = await listener.next();
      if (request === null) throw ended();
      (await request.accept()).close();
    }
  }
  return {
    offer,
    connect(given): void {
      peer = given;
    },
    bytes: () => new Uint8Array(0),
    run: ({ count }) =>
      watchdog.during(async () => {
        for (let i = 0; i < count; i++, watchdog.progress++) await once();
      }),
  };
}
