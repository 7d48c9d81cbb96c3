import { allocateMemory, Connection } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { abridged, address, onSimulatedCard } from "../support/environment.ts";
import { until } from "../support/process.ts";

export const simulated = { skip: !onSimulatedCard && "it runs on the simulated card" };
export const SIZE = abridged ? 2 ** 19 : 2 ** 23;
export const secret = "known to both ends";
export const target = (server) => ({
  hostname: address,
  port: server.addr.port,
  secret,
  rails: [],
  timeout: 60_000,
});

/** A server with "kv", and a client that has opened it. Its rails share one card. */
export async function setUp({ size = SIZE, rails = 1, railTimeout, ...options } = {}) {
  const stack = new DisposableStack();
  const theirs = stack.use(allocateMemory(size)), ours = stack.use(allocateMemory(size));
  const server = stack.use(listenTransfer({ port: 0, secret, timeout: 60_000, ...options }));
  const published = server.publish("kv", theirs, { write: true });
  const { detach } = Connection.prototype, queuePairs = [];
  Connection.prototype.detach = function () {
    return queuePairs[queuePairs.length] = detach.call(this);
  };
  stack.defer(() => Connection.prototype.detach = detach);
  const peer = stack.use(
    await connectTransfer({
      ...target(server),
      rails: Array(rails - 1).fill({ hostname: address }),
      railTimeout,
    }),
  );
  // Rails after the first come up in the background.
  await until(() => peer.rails.filter(({ up }) => up).length === rails, "every rail");
  const local = peer.register(ours), kv = await peer.open("kv");
  return {
    server,
    published,
    theirs,
    peer,
    local,
    kv,
    queuePairs,
    [Symbol.dispose]: () => stack.dispose(),
  };
}
