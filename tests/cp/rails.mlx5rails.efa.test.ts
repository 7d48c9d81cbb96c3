import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cutLink } from "../support/cards.ts";
import { deviceName, onEfa } from "../support/environment.ts";
import { copyHere, newFolder, noise, snapshot } from "./support.ts";

test("a copy outlives the rail that it dialled, or on an EFA with writes goes on at the next try", async () => {
  const from = newFolder(), to = newFolder();
  for (let i = 0; i < 300; i++) writeFileSync(join(from, `${i}`), noise(50_000, i));
  using cuts = new DisposableStack();
  const onPart = (_, count) => count === 12 && cuts.use(cutLink(deviceName));
  const { error, rails } = await copyHere([`${from}/.`], to, { onPart });
  cuts.dispose();
  if (onEfa && error !== undefined) {
    assert.match(error, /may still land/);
    assert.equal((await copyHere([`${from}/.`], to)).error, undefined);
  } else assert.deepEqual([error, rails.map(({ up }) => up)], [undefined, [false, true]]);
  assert.deepEqual(snapshot(to), snapshot(from));
});
