import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { address, collectGarbage, deviceName, onlyInLab } from "../support/environment.ts";

test("a guest's GIDs are link-local, IPv4 and IPv6, in that order", onlyInLab, () => {
  const gid = (index: number) =>
    readFileSync(`/sys/class/infiniband/${deviceName}/ports/1/gids/${index}`, "utf8").trim();
  assert.equal(address, "192.0.2.1");
  assert.match(gid(0), /^fe80:/);
  assert.match(gid(1), /:ffff:c000:0201$/);
  assert.match(gid(2), /^fd00:.*:0001$/);
});

test("a guest can write to its temporary and home folders", onlyInLab, () => {
  for (const parent of [tmpdir(), homedir()]) {
    const folder = mkdtempSync(join(parent, "rdmakit-"));
    writeFileSync(join(folder, "file"), "kept");
    assert.equal(readFileSync(join(folder, "file"), "utf8"), "kept");
    rmSync(folder, { recursive: true });
  }
});

test("a test can force a garbage collection", async () => {
  const references = Array.from({ length: 100 }, () => new WeakRef({}));
  await new Promise((resolve) => setTimeout(resolve));
  collectGarbage();
  assert.ok(references.some((reference) => reference.deref() === undefined));
});
