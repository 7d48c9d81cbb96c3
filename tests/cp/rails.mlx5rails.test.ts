import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cutLink } from "../support/cards.ts";
import { deviceName } from "../support/environment.ts";
import { copyHere, newFolder, noise, snapshot } from "./support.ts";

test("a copy outlives the rail that it dialled", async () => {
  const from = newFolder(), to = newFolder();
  for (let i = 0; i < 300; i++) writeFileSync(join(from, `${i}`), noise(50_000, i));
  using cuts = new DisposableStack();
  const onPart = (_, count) => count === 12 && cuts.use(cutLink(deviceName));
  const { error, rails } = await copyHere([`${from}/.`], to, { onPart });
  assert.deepEqual([error, rails.map(({ up }) => up)], [undefined, [false, true]]);
  assert.deepEqual(snapshot(to), snapshot(from));
});
