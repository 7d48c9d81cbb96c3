// A Worker that runs one end of job after job. The loops spin here, which leaves the main thread free to hear a
// dying peer or Ctrl-C.
import { parentPort } from "node:worker_threads";
import { End } from "./end.ts";
import type { Job } from "./job.ts";
import type { Offer, Place } from "./trials/trial.ts";

/** What a station can ask of a Worker. Calls run one after another, in order. */
export type Calls = Omit<End, "offer"> & { open(job: Job, place: Place): Offer };

let end: End | undefined;

function perform(name: keyof Calls, args: unknown[]): unknown {
  const current = end;
  if (name === "close") {
    end = undefined;
    return current?.close();
  }
  if (name === "open") {
    end = new End(...args as [Job, Place]);
    return end.offer;
  }
  if (current === undefined) throw new Error("No test is open");
  return Reflect.apply(current[name], current, args);
}

let queue = Promise.resolve();

parentPort?.on("message", ({ name, args }: { name: keyof Calls; args: unknown[] }) => {
  queue = queue.then(async () => {
    try {
      parentPort?.postMessage({ value: await perform(name, args) });
    } catch (error) {
      parentPort?.postMessage({ error: error instanceof Error ? error.message : String(error) });
    }
  });
});
