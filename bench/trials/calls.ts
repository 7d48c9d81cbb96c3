// The tests of rdmakit/rpc, on plain arrays and with the default options.
import { connectRpc, type Handler, listenRpc, type RpcClient } from "../../protocols/rpc/mod.ts";
import type { Span } from "../slots.ts";
import { openListener, routeTo, type Setting, type Trial } from "./trial.ts";

/** Opens one end of rpc-echo, rpc-rate or rpc-bw. In the last, only the reply has a body. */
export function openCalls(setting: Setting): Trial {
  const { job, role, slots, watchdog, owned } = setting;
  const fetches = job.test === "rpc-bw";
  // Filled, so that no page is first touched while the clock runs.
  const bytes = new Uint8Array(new ArrayBuffer(slots.length)).fill(1);
  const outgoing = slots.views(bytes, "outgoing");
  const incoming = slots.views(bytes, "incoming");
  // Calls can overtake each other, so where they are verified the method's name says which slot they are for.
  const methods = Array.from({ length: job.verify ? slots.count : 1 }, (_, slot) => `call${slot}`);
  const handlers = methods.map((method, slot): [string, Handler] => [method, (body) => {
    if (job.verify) incoming[slot].set(body);
    return outgoing[slot];
  }]);
  const { offer } = openListener(setting, (options) => listenRpc(options, Object.fromEntries(handlers)));
  if (role === "server") return { offer, bytes: () => bytes };
  let client: RpcClient;

  async function callMany({ first, count }: Span, stamps: Float64Array): Promise<void> {
    let started = 0;
    await Promise.all(Array.from({ length: job.depth }, async () => {
      for (; started < count; watchdog.progress++) {
        if (started < stamps.length) stamps[started] = performance.now();
        const slot = (first + started++) & (methods.length - 1);
        await client.call(methods[slot], fetches ? undefined : outgoing[slot], { into: incoming[slot] });
      }
    }));
  }

  return {
    offer,
    async connect(peer): Promise<void> {
      client = owned.use(await connectRpc(routeTo(peer, setting)));
    },
    bytes: () => bytes,
    run: (span, stamps) => watchdog.during(() => callMany(span, stamps)),
  };
}
