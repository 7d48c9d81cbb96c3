// A Worker that runs one end of job after job. The loops spin here, which leaves the main thread free to hear a
// dying peer or Ctrl-C.
import { parentPort } from "node:worker_threads";
import { End, type Tally } from "./end.ts";
import type { Job } from "./job.ts";
import type { Offer, Place } from "./trials/trial.ts";

/** What a station can ask of a Worker. Calls run one after another, in order. */
export interface Calls {
  open(job: Job, place: Place): Offer;
  connect(peer: Offer): Promise<void>;
  aim(peer: Offer): void;
  resize(job: Job): void;
  touched(): boolean;
  prepare(count: number): void;
  run(): Promise<Tally>;
  verify(): Promise<number>;
  close(): void;
}

let end: End | undefined;

function current(): End {
  if (end === undefined) throw new Error("No test is open");
  return end;
}

const calls: Calls = {
  open(job, place): Offer {
    end = new End(job, place);
    return end.offer;
  },
  connect: (peer) => current().connect(peer),
  aim: (peer) => current().aim(peer),
  resize: (job) => current().resize(job),
  touched: () => current().touched(),
  prepare: (count) => current().prepare(count),
  run: () => current().run(),
  verify: () => current().verify(),
  close(): void {
    const closing = end;
    end = undefined;
    closing?.close();
  },
};

let queue = Promise.resolve();

parentPort?.on("message", ({ name, args }: { name: keyof Calls; args: unknown[] }) => {
  queue = queue.then(async () => {
    try {
      parentPort?.postMessage({ value: await Reflect.apply(calls[name], calls, args) });
    } catch (error) {
      parentPort?.postMessage({ error: error instanceof Error ? error.message : String(error) });
    }
  });
});
