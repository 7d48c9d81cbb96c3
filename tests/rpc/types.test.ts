import { test } from "node:test";
import { root, runtime } from "../support/environment.ts";
import { output, runtimePath } from "../support/process.ts";

const once = { skip: runtime !== "deno" && "Deno's compiler checks it" };

test(
  "the compiler knows a client's methods, and that its replies suit the web's functions",
  once,
  async () => {
    await output(runtimePath("deno"), ["check", "--quiet", "tests/rpc/types.ts"], { cwd: root });
  },
);
