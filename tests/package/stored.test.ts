// Holds today's code to what each release stored. A file in releases/ is never rewritten.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { plot } from "../../bench/mod.ts";
import { formatReport } from "../../cli/bench-table.ts";
import { RemoteRegion } from "../../mod.ts";
import { fixture, root } from "../support/environment.ts";
import { output, runtimePath } from "../support/process.ts";
import { REGION, writeSamples } from "./stored-samples.ts";

const RELEASES = join(root, "tests/package/releases");
let written: Record<string, unknown> | undefined;

/** Each field's path and type. What names a format, a test or a unit must also keep its value. */
function fieldsOf(value: unknown, path = ""): string[] {
  if (typeof value !== "object" || value === null) {
    return [`${path}: ${value === null || /\.(version|test|unit)$/.test(path) ? value : typeof value}`];
  }
  return Object.entries(value).flatMap(([key, inner]) => fieldsOf(inner, `${path}.${key}`));
}

for (const file of readdirSync(RELEASES).filter((name) => name.endsWith(".json"))) {
  const version = basename(file, ".json");
  const stored = JSON.parse(readFileSync(join(RELEASES, file), "utf8"));

  test(`every field that ${version} stored is still written`, () => {
    written ??= writeSamples();
    const fields = fieldsOf(written);
    assert.deepEqual(fieldsOf(stored).filter((field) => !fields.includes(field)), []);
  });

  test(`a remote region of ${version} is read whole, and written as it was`, () => {
    const bytes = Uint8Array.fromHex(stored["region-bytes"]);
    for (const region of [RemoteRegion.fromJSON(stored.region), RemoteRegion.fromBytes(bytes)]) {
      assert.deepEqual({ address: region.address, length: region.length, rkey: region.rkey }, REGION);
      assert.deepEqual(region.toBytes(), bytes);
      assert.deepEqual({ ...region.toJSON(), ...stored.region }, region.toJSON());
    }
  });

  test(`every field of an endpoint of ${version} reaches the queue pair`, async () => {
    // A queue pair takes the lesser of the two ends' limits, so only lower ones show that they were read.
    const cases = Object.entries(stored.endpoints).flatMap(([card, endpoint]) =>
      [endpoint, { ...endpoint, mtu: 256, readDepth: 1 }].map((endpoint) => ({ card, endpoint }))
    );
    const program = `import { openDevice } from "./mod.ts";
      console.log(JSON.stringify(${JSON.stringify(cases)}.map(({ card, endpoint }) => {
        using device = openDevice(card);
        const qp = device.createProtectionDomain().createQueuePair({ cq: device.createCompletionQueue() });
        qp.connect(endpoint);
        const { path, remoteQpNumber: qpNumber, receivePsn: psn, mtu, readDepth } = qp.query();
        return { lid: path.lid, gid: path.gid, qpNumber, psn, mtu, readDepth };
      })));`;
    // Within one InfiniBand subnet, packets carry no GID.
    const expected = cases.map(({ endpoint: { version: _, gid, ...rest } }) =>
      rest.lid ? rest : { gid, ...rest }
    );
    const options = { cwd: root, env: { LD_LIBRARY_PATH: fixture("strict") } };
    for (const [runtime, flag] of [["deno", "eval"], ["bun", "--eval"]] as const) {
      assert.deepEqual(JSON.parse(await output(runtimePath(runtime), [flag, program], options)), expected);
    }
  });

  test(`the benchmark reports of ${version} can be tabulated and plotted`, () => {
    const reports = Object.keys(stored).filter((name) => name.startsWith("bench")).map((name) =>
      stored[name]
    );
    assert.ok(reports.length > 0);
    for (const report of reports) {
      // The command does not plot what it measures on the null device.
      for (const text of [formatReport(report), ...report.device === "null" ? [] : [plot(report)]]) {
        assert.doesNotMatch(text, /undefined|NaN/);
        for (const result of report.results) assert.ok(text.includes(result.test), text);
      }
    }
  });
}
