import assert from "node:assert/strict";
import { test } from "node:test";
import { defaults, pingpong } from "../../examples/pingpong/pingpong.ts";
import { assertBytes } from "../support/verbs.ts";

for (const kind of ["rc", "uc", "ud", "srq"] as const) {
  for (const [first, second] of [["mlx5_0", "mlx5_0"], ["mlx5_1", "mlx4_0"]]) {
    test(`${kind}_pingpong completes against itself, from ${first} to ${second}`, async () => {
      const options = { ...defaults(kind), iterations: 600 };
      const listening = Promise.withResolvers<number>();
      const server = pingpong(kind, { ...options, device: first, port: 0, onListening: listening.resolve });
      const port = await Promise.race([listening.promise, server]) as number;
      const client = pingpong(kind, { ...options, device: second, port, host: "127.0.0.1" });
      for (const { bytes, last } of await Promise.all([server, client])) {
        assert.equal(bytes, 2 * 600 * options.size);
        assertBytes(last, new Uint8Array(options.size).fill(0x7b));
      }
    });
  }
}
