import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { decodeDescriptor, encodeDescriptor, fillText } from "../../tools/rping.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { runCli } from "../support/process.ts";

test("a descriptor is rping's 16 big-endian bytes", () => {
  const remote = new RemoteRegion({ address: 0x0102030405060708n, rkey: 0x890a0b0c, length: 0x0e0f });
  const bytes = encodeDescriptor(remote);
  assert.equal(Buffer.from(bytes).toString("hex"), "0102030405060708890a0b0c00000e0f");
  assert.deepEqual(decodeDescriptor(bytes).toJSON(), remote.toJSON());
});

test("any bytes are a descriptor within the limit, or a protocol error", () => {
  const plausible = fc.uint8Array({ minLength: 16, maxLength: 16 }).map((bytes) => bytes.fill(0, 12, 14));
  fc.assert(
    fc.property(fc.oneof(fc.uint8Array({ maxLength: 20 }), plausible), (bytes) => {
      let remote;
      try {
        remote = decodeDescriptor(bytes);
      } catch (error) {
        return assert.equal(error.code, "EPROTO");
      }
      assert.ok(remote.length >= 1 && remote.length <= 65535);
      assert.deepEqual(encodeDescriptor(remote), bytes);
    }),
    { seed: 4, numRuns: 500 },
  );
});

test("the text is rping's, and ends in its only zero", () => {
  const bytes = new Uint8Array(24);
  fillText(bytes, 55);
  assert.equal(new TextDecoder().decode(bytes), "rdma-ping-55: xyzABCDEF\0");
  fillText(bytes, 2 ** 50);
  assert.equal(bytes.indexOf(0), 23);
});

test("a wrong command line is one line and exit code 2", async () => {
  const lines = [
    [[], /either a host or --listen/],
    [["--listen", "192.0.2.1"], /does not take a host/],
    [["--listen", "--count", "1"], /does not take --count/],
    [["192.0.2.1", "--size", "22"], /23 to 65535/],
    [["192.0.2.1", "--once"], /needs --listen/],
    [["--listen", "--bind", "192.0.2.1", "--device", "mlx5_0"], /not both/],
  ];
  for (const [words, message] of lines) {
    const { code, stdout, stderr } = await runCli(["ping", ...words]);
    assert.deepEqual([code, stdout, stderr.split("\n").length], [2, "", 2]);
    assert.match(stderr, message);
  }
});
