import type { Worker } from "node:worker_threads";
import type { Runtime } from "./interface.ts";

/** The part of a runtime that runs `poll` on another thread. */
export type BackgroundPoll = Pick<Runtime, "pollInBackground" | "refBackgroundPoll">;

/** A Worker that makes the blocking call. `libc` is the source of an expression that binds `poll(u64, u64, i32)`. */
export function createPollWorker(libc: string): BackgroundPoll {
  // Inline, so that it survives bundling and needs no permission to read.
  const source = `
    const { parentPort } = process.getBuiltinModule("node:worker_threads");
    const libc = ${libc};
    parentPort.on("message", (pollfd) => parentPort.postMessage(libc.symbols.poll(pollfd, 1, -1)));`;
  let worker: Worker | undefined;
  let pending: PromiseWithResolvers<void> | undefined;

  function start(): Worker {
    const started = new (process.getBuiltinModule("node:worker_threads").Worker)(source, { eval: true });
    started.on("message", () => {
      started.unref();
      pending?.resolve();
      pending = undefined;
    });
    started.on("error", (error) => {
      worker = undefined;
      pending?.reject(error);
    });
    return started;
  }

  return {
    pollInBackground(pollfd) {
      pending = Promise.withResolvers();
      (worker ??= start()).postMessage(pollfd);
      return pending.promise;
    },
    refBackgroundPoll: (referenced) => void worker?.[referenced && pending !== undefined ? "ref" : "unref"](),
  };
}
