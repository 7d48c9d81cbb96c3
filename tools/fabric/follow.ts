// Any rank but 0: it finds rank 0 over TCP, and does as it is asked.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { RdmaError } from "../../util/error.ts";
import { Channel } from "./channel.ts";
import { ANSWERS, type Request } from "./format.ts";
import { Station, type StationOptions } from "./station.ts";

/** A rank's settings. */
export interface FollowOptions extends StationOptions {
  /** Where rank 0 runs. */
  firstHost: string;
  port: number;
}

/** Tries until the time is up, since rank 0 may be the last to start. */
async function reach({ firstHost: host, port, rank, timeout, signal }: FollowOptions): Promise<Socket> {
  const operation = "connect";
  let cause = "no answer";
  try {
    return await withDeadline({ timeout, signal, operation, message: cause }, async (signal) => {
      for (let pause = 50;; pause = Math.min(1000, 1.5 * pause)) {
        const socket = connect({ host, port }).on("error", () => {});
        try {
          await once(socket, "connect", { signal });
          return socket;
        } catch (error) {
          socket.destroy();
          if (!signal.aborted) cause = (error as { code?: string }).code ?? (error as Error).message;
        }
        await sleep(pause, undefined, { signal });
      }
    });
  } catch {
    signal.throwIfAborted();
    throw new RdmaError(
      `Rank ${rank} did not find rank 0 at ${host} port ${port} in ${timeout / 1000} s (${cause}). ` +
        "Check that rank 0 runs there and that TCP gets through, or name its host with --first-host",
      { code: "ETIMEDOUT", operation },
    );
  }
}

/** Takes part in the check until rank 0 ends it. */
export async function follow(options: FollowOptions): Promise<void> {
  const { rank, firstHost, timeout, signal } = options, operation = "fabric";
  using station = await Station.open(options);
  using stack = new DisposableStack();
  const channel = new Channel(await reach(options), { timeout, leads: false });
  stack.defer(() => channel.close("was left"));
  stack.defer(onAbort(signal, () => channel.dismiss(null)));
  channel.send(station.hello);
  while (true) {
    const message = await channel.receive(timeout);
    signal.throwIfAborted();
    if (message?.type === "end") {
      if (message.error === null) return;
      throw new RdmaError(`Rank ${rank} was sent away. ${message.error}`, {
        code: "ECONNABORTED",
        operation,
      });
    }
    if (message === null || !Object.hasOwn(ANSWERS, message.type)) {
      const what = message === null ? channel.ending : "spoke out of turn";
      throw new RdmaError(
        `Rank ${rank} gives up: rank 0 at ${firstHost} ${what}. See what became of it, or put another host first`,
        { code: "ECONNRESET", operation },
      );
    }
    channel.send(await station.answer(message as Request));
  }
}
