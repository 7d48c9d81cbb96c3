import process from "node:process";
import { allocateMemory, Connection, openDevice } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { Scheduler } from "../../protocols/transfer/scheduler.ts";
import { Channel } from "../../protocols/transfer/tcp/channel.ts";
import * as environment from "../support/environment.ts";
import { until } from "../support/process.ts";

const { abridged, place } = environment;

/** With no card, the suites run over TCP. */
export const onTcp = place === "host";
if (onTcp) process.env.RDMAKIT_TRANSPORT = "tcp";
export const onRc = !onTcp && place !== "efa";
export const address = onRc ? environment.address : "127.0.0.1";
/** Whether an EFA card does the writes itself, so that they fail with their rail. */
export const efaWrites = place === "efa" && (() => {
  using device = openDevice();
  return device.capabilities.writes;
})();
/** The class of the control connections. */
export const Control = onRc ? Connection : Channel;

export const simulated = {
  skip: ["lab", "card"].includes(place) && "it runs with no card or a simulated one",
};
export const simulatedRc = { skip: place !== "mlx5" && "it runs on the simulated ConnectX" };
export const needsRc = ({ skip } = { skip: false }) => ({ skip: (!onRc && "it needs RC") || skip });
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
  // Each rail that has been up, once for each of its lives.
  const { add } = Scheduler.prototype, lives = [];
  Scheduler.prototype.add = function (connection, ...rest) {
    lives.push(connection);
    return add.call(this, connection, ...rest);
  };
  stack.defer(() => Scheduler.prototype.add = add);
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
    lives,
    [Symbol.dispose]: () => stack.dispose(),
  };
}
