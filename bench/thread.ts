import { existsSync } from "node:fs";
import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import type { Calls } from "./worker.ts";

/** A command that has been compiled into one file has no script beside it, and then becomes the Worker itself. */
function startWorker(): Worker {
  const script = new URL(`./worker${extname(import.meta.url)}`, import.meta.url);
  return existsSync(script) ? new Worker(script) : new Worker(new URL(import.meta.url), { argv: ["bench"] });
}

/** The main thread's handle on a Worker. */
export class Thread {
  readonly #worker = startWorker();
  readonly #pending: PromiseWithResolvers<unknown>[] = [];
  #failure: Error | undefined;

  constructor() {
    this.#worker.on("message", ({ value, error }: { value?: unknown; error?: string }) => {
      const call = this.#pending.shift();
      if (error === undefined) call?.resolve(value);
      else call?.reject(new Error(error));
    });
    this.#worker.on(
      "error",
      (cause: Error) => this.#fail(new Error(`A Worker failed: ${cause.message}`, { cause })),
    );
    this.#worker.on("exit", () => this.#fail(new Error("A Worker ended in the middle of the run")));
  }

  call<Name extends keyof Calls>(
    name: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    if (this.#failure !== undefined) return Promise.reject(this.#failure);
    const call = Promise.withResolvers<unknown>();
    this.#worker.postMessage({ name, args });
    this.#pending.push(call);
    return call.promise as Promise<Awaited<ReturnType<Calls[Name]>>>;
  }

  async terminate(): Promise<void> {
    this.#fail(new Error("The run was stopped"));
    await this.#worker.terminate();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    for (const call of this.#pending.splice(0)) call.reject(this.#failure);
  }
}
