import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after, test } from "node:test";
import { readSecret } from "../../cli/secret.ts";

const folder = mkdtempSync(join(tmpdir(), "rdmakit-secret-"));
after(() => rmSync(folder, { recursive: true }));

function saved(content) {
  const secretFile = join(folder, "secret");
  writeFileSync(secretFile, content);
  return readSecret({ secretFile });
}

test("a secret is the same however its file was saved", () => {
  for (const text of ["sé cret", "sé cret\n", "\ufeffsé cret\r\n", "\n sé cret\t\r\r"]) {
    assert.equal(saved(text), "sé cret");
  }
  assert.equal(saved("two\r\nlines\r\n"), "two\nlines");
});

test("a file that holds no secret is refused with the cause", () => {
  assert.throws(() => saved("\ufeff\r\n"), /is empty/);
  assert.throws(() => saved(Buffer.from("\ufeffsecret", "utf16le")), /not UTF-8/);
  assert.throws(() => saved(Buffer.from("sécret", "latin1")), /not UTF-8/);
  assert.throws(() => readSecret({ secretFile: "/dev/zero" }), /too long/);
  assert.throws(() => readSecret({ secretFile: folder }), /Cannot read the secret/);
});

test("the variable serves unless there is a file, and may not be empty", () => {
  process.env.RDMAKIT_SECRET = "variable\r";
  assert.deepEqual([readSecret({}), saved("file")], ["variable", "file"]);
  process.env.RDMAKIT_SECRET = "";
  assert.throws(() => readSecret({}), /RDMAKIT_SECRET is empty/);
  delete process.env.RDMAKIT_SECRET;
  assert.equal(readSecret({}), undefined);
});
