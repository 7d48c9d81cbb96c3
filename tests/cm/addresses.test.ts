import assert from "node:assert/strict";
import dns from "node:dns";
import { test } from "node:test";
import fc from "fast-check";
import {
  decodeAddress,
  decodeConnectHeader,
  encodeAddress,
  encodeConnectHeader,
  formatAddress,
  serviceIdOf,
} from "../../cm/mod.ts";
import { resolveHost } from "../../cm/resolve-host.ts";
import { formatIpv6 } from "../../util/ip-text.ts";
import { runScript } from "../support/process.ts";

const seeded = { seed: 7471, numRuns: 300 };
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const port = fc.integer({ min: 0, max: 0xffff });
const nonZero = fc.integer({ min: 1, max: 2 ** 32 - 1 });
const ipv6 = fc.array(fc.oneof(fc.constant(0), fc.nat(255)), { minLength: 16, maxLength: 16 })
  .map((bytes) => formatIpv6(Uint8Array.from(bytes)));
const record = (required, optional = {}) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });

test("each family encodes to the bytes that C has", () => {
  assert.equal(
    hex(encodeAddress({ family: "ipv4", hostname: "192.0.2.1", port: 7471 })),
    "02001d2fc00002010000000000000000",
  );
  assert.equal(
    hex(encodeAddress({ family: "ipv6", hostname: "fe80::1", port: 7471, scopeId: 3 })),
    "0a001d2f00000000fe80000000000000000000000000000103000000",
  );
  assert.equal(
    hex(encodeAddress({ family: "ib", hostname: "fe80::2:c903:1:2", port: 7471 })),
    "1b00ffff00000000fe800000000000000002c903000100020000000001061d2fffffffffffffffff0000000000000000",
  );
});

test("any address survives encoding, decoding and JSON", () => {
  const address = fc.oneof(
    record({ family: fc.constant("ipv4"), hostname: fc.ipV4(), port }),
    record({ family: fc.constant("ipv6"), hostname: ipv6, port }, { scopeId: nonZero }),
    record(
      {
        family: fc.constant("ib"),
        hostname: ipv6,
        port,
        portSpace: fc.constantFrom("tcp", "udp", "ib", "ipoib"),
        pkey: port,
      },
      { flowInfo: nonZero, scopeId: nonZero },
    ),
  );
  fc.assert(
    fc.property(address, (given) => {
      assert.deepEqual(JSON.parse(JSON.stringify(decodeAddress(encodeAddress(given)))), given);
    }),
    seeded,
  );
});

test("any service id and mask survive decoding and encoding", () => {
  const word = fc.bigInt(0n, 2n ** 64n - 1n);
  const serviceId = fc.oneof(word, port.map((low) => serviceIdOf("udp", low).serviceId));
  fc.assert(
    fc.property(serviceId, fc.oneof(word, fc.constant(-1n)), (serviceId, serviceIdMask) => {
      const bytes = encodeAddress({ family: "ib", hostname: "::", port: 0, serviceId, serviceIdMask });
      assert.equal(new DataView(bytes.buffer).getBigUint64(24), serviceId);
      assert.deepEqual(encodeAddress(decodeAddress(bytes)), bytes);
    }),
    seeded,
  );
});

test("a service id is the port space and the port, and its mask leaves out port 0", () => {
  const all = 2n ** 64n - 1n;
  assert.deepEqual(serviceIdOf("tcp", 7471), { serviceId: 0x1061d2fn, serviceIdMask: all });
  assert.deepEqual(serviceIdOf("udp", 0), { serviceId: 0x1110000n, serviceIdMask: all - 0xffffn });
  assert.equal(serviceIdOf("ib", 1).serviceId, 0x13f0001n);
  assert.equal(serviceIdOf("ipoib", 1).serviceId, 0x20001n);
  assert.equal(
    decodeAddress(encodeAddress({ family: "ib", hostname: "::", port: 1 }, "udp")).portSpace,
    "udp",
  );
});

test("other families, names and ports that do not fit are refused", () => {
  const good = { family: "ipv4", hostname: "192.0.2.1", port: 1 };
  for (const bad of [null, "192.0.2.1", { ...good, family: "unix" }, { ...good, hostname: "localhost" }]) {
    assert.throws(() => encodeAddress(bad), TypeError);
  }
  assert.throws(() => encodeAddress({ ...good, family: "ib" }), /must be a GID/);
  for (const port of [-1, 65536, 0.5, NaN]) assert.throws(() => encodeAddress({ ...good, port }), RangeError);
  assert.throws(() => decodeAddress(new Uint8Array(128).fill(1, 0, 1)), /family 1 is not/);
  assert.throws(
    () => decodeAddress(encodeAddress({ family: "ib", hostname: "::", port: 1 }).subarray(0, 47)),
    /48/,
  );
  assert.equal(decodeAddress(new Uint8Array(128)), undefined);
});

test("addresses print with brackets and scope", () => {
  assert.equal(formatAddress({ family: "ipv4", hostname: "192.0.2.1", port: 1 }), "192.0.2.1:1");
  assert.equal(formatAddress({ family: "ipv6", hostname: "fe80::1", port: 1, scopeId: 2 }), "[fe80::1%2]:1");
});

test("a connect header has the kernel's layout in all three families", () => {
  const zeros = "00".repeat(12);
  assert.equal(
    hex(
      encodeConnectHeader({
        family: "ipv4",
        source: "192.0.2.1",
        sourcePort: 0x1234,
        destination: "192.0.2.2",
      }),
    ),
    `00401234${zeros}c0000201${zeros}c0000202`,
  );
  for (const family of ["ipv6", "ib"]) {
    assert.equal(
      hex(encodeConnectHeader({ family, source: "fe80::1", sourcePort: 1, destination: "fe80::2" })),
      `00600001fe80${zeros}0001fe80${zeros}0002`,
    );
  }
});

test("any connect header is read back, wherever it lies and whatever follows", () => {
  const header = (family, host) =>
    record({ family: fc.constant(family), source: host, sourcePort: port, destination: host });
  fc.assert(
    fc.property(fc.oneof(header("ipv4", fc.ipV4()), header("ipv6", ipv6)), fc.uint8Array(), (given, rest) => {
      const bytes = Uint8Array.of(9, ...encodeConnectHeader(given), ...rest);
      assert.deepEqual(decodeConnectHeader(bytes.subarray(1)), given);
    }),
    seeded,
  );
});

test("bytes that are short or of another version are no connect header", () => {
  const good = encodeConnectHeader({ family: "ib", source: "::1", sourcePort: 0, destination: "::2" });
  for (const bad of [good.subarray(0, 35), good.with(0, 1), good.with(1, 0x50), new Uint8Array(92)]) {
    assert.equal(decodeConnectHeader(bad), undefined);
  }
});

/** Answers in place of the resolver, so that no test asks a name server. */
async function withResolver(lookup, body) {
  const real = dns.lookup;
  dns.lookup = lookup;
  try {
    await body();
  } finally {
    dns.lookup = real;
  }
}

test("literals resolve with no lookup", () =>
  withResolver(() => assert.fail("looked up"), async () => {
    const one = async (hostname, family) => (await resolveHost(hostname, { port: 5, family }))[0];
    assert.deepEqual(await one("192.0.2.1"), { family: "ipv4", hostname: "192.0.2.1", port: 5 });
    assert.deepEqual(await one("[FD00:0::1]"), { family: "ipv6", hostname: "fd00::1", port: 5 });
    assert.deepEqual(await one("fe80::1%lo"), { family: "ipv6", hostname: "fe80::1", port: 5, scopeId: 1 });
    assert.equal((await one("fe80::1%7")).scopeId, 7);
    assert.equal((await one("fe80::1", "ib")).family, "ib");
    await assert.rejects(one("fe80::1%nothing0"), { code: "ENODEV", message: /no interface "nothing0"/ });
    await assert.rejects(one("192.0.2.1", "ipv6"), TypeError);
    await assert.rejects(one("host", "ib"), TypeError);
    await assert.rejects(one(""), TypeError);
  }));

test("localhost resolves without a look-up", async () => {
  assert.deepEqual(await resolveHost("localhost", { port: 5, family: "ipv4" }), [
    { family: "ipv4", hostname: "127.0.0.1", port: 5 },
  ]);
});

test("a name gives each of its addresses once, in order", () =>
  withResolver(
    (_name, _options, done) =>
      done(null, ["fd00::1", "192.0.2.1", "fd00::1"].map((address) => ({ address }))),
    async () => {
      const found = await resolveHost("server", { port: 5 });
      assert.deepEqual(found.map(formatAddress), ["[fd00::1]:5", "192.0.2.1:5"]);
    },
  ));

test("an unknown name is ENOTFOUND", () =>
  withResolver(
    (_name, _options, done) => done(Object.assign(new Error("no"), { code: "ENOTFOUND" })),
    () => assert.rejects(resolveHost("server", { port: 5 }), { name: "RdmaError", code: "ENOTFOUND" }),
  ));

test("a lookup that never answers can be aborted", () =>
  withResolver(() => {}, async () => {
    const controller = new AbortController();
    const pending = resolveHost("server", { port: 5, signal: controller.signal });
    controller.abort(new Error("enough"));
    await assert.rejects(pending, /enough/);
  }));

test("on Deno a literal needs no permission, and a name says which it needs", async () => {
  const { stdout, stderr } = await runScript("tests/support/cm_child.ts", ["resolve"], {
    runtime: "deno",
    permissions: [],
  });
  assert.match(stdout, /^192\.0\.2\.1\nEACCES .*--allow-net/, stderr);
});
