// Any rank but 0: it finds rank 0 over TCP, and does as it is asked.
import type { Socket } from "node:net";
import { onAbort } from "../../util/abort.ts";
import { sleep } from "../../util/deadline.ts";
import { RdmaError } from "../../util/error.ts";
import { FormatError } from "../../util/options.ts";
import { ControlChannel } from "../common/control-channel.ts";
import { dial } from "../common/tcp.ts";
import { ANSWERS, checkMessage, PROTOCOL, type Request } from "./format.ts";
import { Station, type StationOptions } from "./station.ts";

export interface FollowOptions extends StationOptions {
  /** Where rank 0 runs. */
  firstHost: string;
  port: number;
}

/** Tries until the time is up, since rank 0 may be the last to start. */
async function reach({ firstHost: hostname, port, rank, timeout, signal }: FollowOptions): Promise<Socket> {
  const deadline = performance.now() + timeout;
  for (let pause = 50;; pause = Math.min(1000, 1.5 * pause)) {
    try {
      return await dial({ hostname, port }, signal);
    } catch (cause) {
      await sleep(pause, signal);
      if (performance.now() < deadline) continue;
      throw new RdmaError(
        `Rank ${rank} did not find rank 0 in ${timeout / 1000} s. ${(cause as Error).message}. ` +
          "Check that rank 0 runs there and that TCP gets through, or name its host with --first-host",
        { code: "ETIMEDOUT", operation: "connect", cause },
      );
    }
  }
}

/** Takes part in the check until rank 0 ends it. */
export async function follow(options: FollowOptions): Promise<void> {
  const { rank, firstHost, secret, timeout, signal } = options;
  using station = await Station.open(options);
  using stack = new DisposableStack();
  const channel = new ControlChannel(await reach(options), {
    protocol: PROTOCOL,
    secret,
    timeout,
    quiet: true,
  });
  stack.defer(() => channel.close("was left"));
  stack.defer(onAbort(signal, () => channel.dismiss(null)));
  await channel.greet("client").catch((error) => {
    if (!(error instanceof FormatError)) throw error;
  });
  channel.send(station.hello);
  while (channel.ending === undefined) {
    const message = await channel.receive(checkMessage);
    if (message === null || !Object.hasOwn(ANSWERS, message.type)) channel.close("spoke out of turn");
    else channel.send(await station.answer(message as Request));
  }
  signal.throwIfAborted();
  if (channel.farewell === null) return;
  const advice = channel.farewell === undefined ? ". See what became of it, or put another host first" : "";
  throw new RdmaError(`Rank ${rank} gives up: rank 0 at ${firstHost} ${channel.ending}${advice}`, {
    code: "ECONNRESET",
    operation: "fabric",
  });
}
