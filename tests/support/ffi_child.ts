// Level 0 scenes that need a process of their own. Each prints one JSON value.
import process from "node:process";
import { setTimeout } from "node:timers";

const [scene, argument] = process.argv.slice(2);

const scenes = {
  /** Imports everything, as if on another host, and then uses each library. */
  async firstUse() {
    const { HOST } = await import("../../ffi/runtime/host.ts");
    for (const [name, value] of Object.entries(JSON.parse(argument ?? "{}"))) {
      Object.defineProperty(HOST, name, { value });
    }
    const [c, kit] = [await import("../../ffi/mod.ts"), await import("../../mod.ts")];
    const uses = [() => c.ibv_get_device_list(null), kit.openDevice, kit.createCmChannel];
    return [
      c.ibv_send_wr.size,
      ...uses.map((use) => {
        try {
          return use();
        } catch ({ name, code, message }) {
          return `${name} ${code} ${message}`;
        }
      }),
    ];
  },

  /** Calls functions through their addresses. With "refuse", Deno will not open the alias library. */
  async pointers() {
    if (argument === "refuse") {
      const { dlopen } = Deno;
      Deno.dlopen = (path, symbols) => {
        if (path.startsWith("/proc/")) throw new Error("refused");
        return dlopen(path, symbols);
      };
    }
    const { callableAt } = await import("../../ffi/runtime/call.ts");
    const { libc } = await import("../../ffi/runtime/library.ts");
    const { listDirectory } = await import("../../ffi/libc/system.ts");
    const before = listDirectory("/proc/self/fd").length;
    // Each alias gets the descriptor number of the one before, which the loader must not take for the same file.
    const callables = ["abs", "toupper", "tolower"]
      .map((name) => callableAt(libc.lookUp(name), { parameters: ["i32"], result: "i32" }));
    return {
      results: callables.map(({ call }) => [call(-1), call(65), call(97)]),
      fast: callables.map(({ fast }) => fast),
      leaked: listDirectory("/proc/self/fd").length - before,
    };
  },

  /** Only the waits keep the process alive, and nothing does after them. With "public", Deno has no private API. */
  async waits() {
    if (argument === "public") Object.defineProperty(Deno, "internal", { value: undefined });
    const { readable } = await import("../../ffi/mod.ts");
    const { eventfd, write } = await import("../../ffi/libc/functions.ts");
    const [ready, silent] = [eventfd(0, 0), eventfd(0, 0)];
    setTimeout(() => write(ready, BigUint64Array.of(1n), 8), 100).unref();
    await readable(ready);
    const controller = new AbortController();
    setTimeout(() => controller.abort("aborted"), 100).unref();
    return await readable(silent, controller).catch((reason) => reason);
  },
};

scenes[scene]().then((result) => process.stdout.write(JSON.stringify(result)));
