// What the lab decides before it boots anything.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { siwModule } from "../../lab/siw.ts";

const root = mkdtempSync(join(tmpdir(), "rdmakit-"));
after(() => rmSync(root, { recursive: true }));

function siwFor(version: string, modules: string) {
  const image = join(root, `vmlinuz-${version}`);
  mkdirSync(join(root, "lib/modules", version), { recursive: true });
  writeFileSync(join(root, "lib/modules", version, "modules.dep"), modules);
  writeFileSync(image, "");
  return siwModule({ root, version, image }, { progress: assert.fail });
}

test("a kernel that has Soft-iWARP needs no build", async () => {
  assert.equal(await siwFor("1.0", "kernel/drivers/infiniband/sw/siw/siw.ko.xz:\n"), undefined);
});

test("a kernel that has neither Soft-iWARP nor Debian's headers is named, with what to do", async () => {
  await assert.rejects(siwFor("1.1", ""), /Cannot build Soft-iWARP for Linux 1\.1: .*headers.*--kernel/);
});
