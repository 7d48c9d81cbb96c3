// Runs the benchmark in the test's own process.
import type { BenchSession, Result, RunOptions } from "../../bench/mod.ts";
import { serve, type ServeOptions } from "../../bench/server.ts";

/** The results of a short, verified run. */
export function measure(session: BenchSession, options: RunOptions): Promise<Result[]> {
  return Array.fromAsync(session.run({ warmUp: 0, count: 8, verify: true, ...options }));
}

/** The bytes that a result must have verified: every message, in each direction that it travels. */
export function bytesMoved({ test, size, count, runs, settings }: Result): number {
  const directions = /^(send|write|promise)-lat$|^socket-|^rpc-echo$/.test(test) ? 2 : 1;
  return directions * size * count! * runs!.length * settings!.queuePairs * settings!.workers;
}

/** A server on a free port. */
export async function startServer(options: Partial<ServeOptions>) {
  const stop = new AbortController(), listening = Promise.withResolvers<number>(), log: string[] = [];
  const served = serve({
    port: 0,
    bind: "127.0.0.1",
    ...options,
    signal: stop.signal,
    onListening: listening.resolve,
    onStatus: (text) => log.push(text),
  });
  served.catch(listening.reject);
  return {
    address: { hostname: options.bind ?? "127.0.0.1", port: await listening.promise },
    log,
    served,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await served;
    },
  };
}
