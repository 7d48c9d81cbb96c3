// What Soft-RoCE cannot show, against the stand-in for librdmacm.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { constants } from "node:os";
import { afterEach, test } from "node:test";
import { eventError } from "../../cm/errors.ts";
import { createCmChannel, encodeConnectHeader } from "../../cm/mod.ts";
import { Library } from "../../ffi/runtime/library.ts";
import * as c from "../../ffi/mod.ts";
import { fixture } from "../support/environment.ts";
import { runScript } from "../support/process.ts";
import { warningsOf } from "../support/warnings.ts";

// Once it is loaded, the loader answers to the name librdmacm.so.1 with it.
const standIn = new Library([`${fixture("rdmacm")}/librdmacm.so.1`], "");
standIn.load();
const setTransport = standIn.bind("standin_set_transport", ["i32"], "void");
const setFetchError = standIn.bind("standin_set_fetch_error", ["i32"], "void");
const setRequestsHomeless = standIn.bind("standin_set_requests_homeless", ["i32"], "void");
const groups = standIn.bind("standin_groups", [], "i32");
const ids = standIn.bind("standin_ids", [], "i32");
const lastSent = standIn.bind("standin_sent", [], "pointer");
const sendEvent = standIn.bind("standin_send_event", ["pointer", "i32", "i32", "pointer", "i32"], "void");

const { errno } = constants;
const here = { family: "ib", hostname: "fe80::2:c903:1:1", port: 0x1234 };
const there = { family: "ib", hostname: "fe80::2:c903:1:2", port: 7471 };
const ip = { family: "ipv4", hostname: "192.0.2.1", port: 7471 };
const group = { family: "ipv4", hostname: "239.1.1.1", port: 0 };
const counting = (length) => Uint8Array.from({ length }, (_, i) => i + 1);

function send(id, type, status = 0, data = new Uint8Array(0)) {
  sendEvent(id.handle, c[`RDMA_CM_EVENT_${type}`] ?? type, status, data, data.length);
}

function sent() {
  const parameters = c.rdma_conn_param.at(lastSent());
  return {
    parameters,
    data: new Uint8Array(c.wrapMemory(parameters.private_data, parameters.private_data_len)),
  };
}

async function routed(channel, from, to, portSpace) {
  const id = channel.createId({ portSpace });
  await id.resolveAddress(to, { from });
  await id.resolveRoute();
  return id;
}

function listening(channel, address, options) {
  const id = channel.createId();
  id.bind(address);
  id.listen(options);
  return id;
}

afterEach(() => {
  setTransport(c.IBV_TRANSPORT_IB);
  setFetchError(0);
  setRequestsHomeless(0);
  assert.deepEqual({ ids: ids(), groups: groups() }, { ids: 0, groups: 0 });
});

test("over AF_IB the header with both GIDs precedes the private data", async () => {
  using channel = createCmChannel();
  const id = await routed(channel, here, there);
  assert.throws(() => id.connect({ qpNumber: 1, privateData: counting(57) }), /57 bytes, but at most 56/);
  id.connect({ qpNumber: 0xabcdef, privateData: counting(56) });
  const header = "00601234fe800000000000000002c90300010001fe800000000000000002c90300010002";
  assert.deepEqual(sent().data, Uint8Array.of(...Buffer.from(header, "hex"), ...counting(56)));
  assert.equal(sent().parameters.qp_num, 0xabcdef);
});

test("over AF_IB a header goes even with no private data, and may be the caller's", async () => {
  using channel = createCmChannel();
  const header = { family: "ipv4", source: "192.0.2.1", sourcePort: 0, destination: "192.0.2.2" };
  (await routed(channel, here, there)).connect({ qpNumber: 1, header });
  assert.deepEqual(sent().data, encodeConnectHeader(header));
});

test("an AF_IB datagram lookup fills the 216 bytes that there are", async () => {
  using channel = createCmChannel();
  (await routed(channel, here, there, "udp")).connect({ privateData: counting(180) });
  assert.deepEqual([sent().data.length, sent().data.subarray(36)], [216, counting(180)]);
});

test("over IP every parameter reaches C, and no header", async () => {
  using channel = createCmChannel();
  const id = await routed(channel, ip, ip);
  const privateData = new DataView(counting(9).buffer, 2, 3);
  const depths = { responderResources: 3, initiatorDepth: 4, retryCount: 5, rnrRetryCount: 6 };
  id.connect({ qpNumber: 2, privateData, ...depths, flowControl: false, srq: true });
  assert.deepEqual([...sent().parameters.bytes.subarray(8, 17)], [3, 3, 4, 0, 5, 6, 1, 0, 2]);
  assert.deepEqual([...sent().data], [3, 4, 5]);
});

test("an AF_IB request loses its header, and keeps every byte if it has none", async () => {
  using channel = createCmChannel();
  const header = { family: "ipv6", source: here.hostname, sourcePort: 9, destination: there.hostname };
  const framed = Uint8Array.of(...encodeConnectHeader(header), ...counting(56));
  for (
    const [address, data, expected] of [
      [there, framed, [header, counting(56)]],
      [there, counting(92), [undefined, counting(92)]],
      [ip, framed, [undefined, framed]],
    ]
  ) {
    const listener = listening(channel, address);
    send(listener, "CONNECT_REQUEST", 0, data);
    const event = await listener.nextEvent();
    assert.deepEqual([event.header, event.privateData], expected);
  }
});

test("iWARP carries 251 bytes, and the 8-bit length never wraps", async () => {
  setTransport(c.IBV_TRANSPORT_IWARP);
  using channel = createCmChannel();
  const id = await routed(channel, ip, ip);
  assert.equal(id.transport, "iwarp");
  assert.throws(() => id.connect({ qpNumber: 1, privateData: counting(300) }), /300 bytes, but at most 251/);
  id.connect({ qpNumber: 1, privateData: counting(251) });
  assert.deepEqual(sent().data, counting(251));
  send(id, "ESTABLISHED", 0, counting(3));
  const event = await id.nextEvent();
  assert.deepEqual(event.privateData, counting(3));
  assert.ok(event.parameters);
});

test("every event type arrives by name and in order, and a later kernel's as UNKNOWN", async () => {
  using channel = createCmChannel();
  const id = listening(channel, ip);
  // The later ones follow calls that only level 0 makes.
  const names = Object.keys(c).filter((name) => name.startsWith("RDMA_CM_EVENT_") && c[name] < 16).map((
    name,
  ) => name.slice(14));
  assert.equal(names.length, 16);
  for (const name of [...names, 18]) send(id, name, -5);
  const seen = [];
  for await (const { type, status } of id.events()) {
    assert.equal(status, -5);
    if (seen.push(type) > names.length) id.close();
  }
  assert.deepEqual(seen, [...names, "UNKNOWN"]);
});

test("each failure event has its own error", async () => {
  using channel = createCmChannel();
  const id = channel.createId();
  const messages = new Set();
  const cases = [
    ["REJECTED", 8, "ECONNREFUSED", /nobody listens.*ports are apart from TCP's/],
    ["REJECTED", 28, "ECONNREFUSED", /peer rejected/],
    ["REJECTED", 10, "ESTALE", /earlier connection/],
    ["REJECTED", 4, "ETIMEDOUT", /gave up/],
    ["REJECTED", 26, "ECONNREFUSED", /same MTU/],
    ["REJECTED", 33, "ECONNREFUSED", /reason is 33/],
    ["REJECTED", -errno.ECONNREFUSED, "ECONNREFUSED", /nobody listens on that port, or/],
    ["UNREACHABLE", -errno.ETIMEDOUT, "ETIMEDOUT", /did not answer in time.*one subnet, ARP/],
    ["ADDR_ERROR", -errno.ETIMEDOUT, "EHOSTUNREACH", /does not answer/],
    ["ADDR_ERROR", -errno.ENODEV, "ENODEV", /no RDMA device leads there/],
    ["ROUTE_ERROR", -errno.ETIMEDOUT, "ETIMEDOUT", /subnet manager/],
    ["CONNECT_ERROR", -1, "EIO", /CONNECT_ERROR/],
    ["ADDR_CHANGE", 0, "ENETRESET", /another device/],
    ["DISCONNECTED", 0, "ECONNRESET", /was closed/],
    ["DEVICE_REMOVAL", 0, "ENODEV", /was removed/],
  ];
  for (const [type, status, code, pattern] of cases) {
    send(id, type, status);
    const error = eventError(await id.nextEvent(), ip);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, pattern);
    assert.match(error.message, /192\.0\.2\.1:7471/);
    messages.add(error.message);
  }
  assert.equal(messages.size, cases.length);
});

test("a join that fails, is aborted, is left or loses its device settles and leaves the group", async () => {
  using channel = createCmChannel();
  const id = channel.createId({ portSpace: "udp" });
  id.bind(ip);
  const controller = new AbortController();
  for (
    const [interrupt, expected] of [
      [() => send(id, "MULTICAST_ERROR", -errno.ETIMEDOUT), {
        code: "ETIMEDOUT",
        message: /join 239\.1\.1\.1/,
      }],
      [() => id.leaveMulticast(group), { code: "ECANCELED" }],
      [() => controller.abort(new Error("enough")), /enough/],
      [() => send(id, "DEVICE_REMOVAL"), { code: "ENODEV" }],
    ]
  ) {
    const joining = id.joinMulticast(group, controller.signal.aborted ? {} : { signal: controller.signal });
    assert.equal(groups(), 1);
    interrupt();
    await assert.rejects(joining, expected);
    assert.equal(groups(), 0);
  }
  assert.equal((await id.nextEvent()).type, "DEVICE_REMOVAL");
  assert.throws(() => id.listen(), { code: "ENODEV", message: /was removed/ });
});

test("an observer gets the queued events first, and may close everything from inside one", async () => {
  using channel = createCmChannel();
  const [id, marker] = [channel.createId(), channel.createId()];
  send(id, "ADDR_CHANGE");
  send(marker, "ADDR_CHANGE");
  await marker.nextEvent();
  const seen = [];
  const done = Promise.withResolvers();
  id.observe(({ type }) => {
    if (seen.push(type) < 2) return;
    channel.close();
    done.resolve();
  });
  assert.deepEqual(seen, ["ADDR_CHANGE"]);
  await assert.rejects(id.nextEvent(), /already have a consumer/);
  send(id, "DISCONNECTED");
  send(id, "TIMEWAIT_EXIT");
  id.setRef(true);
  await done.promise;
  assert.deepEqual(seen, ["ADDR_CHANGE", "DISCONNECTED"]);
});

test("a channel that cannot fetch fails every wait", async () => {
  using channel = createCmChannel();
  const [reader, observed] = [channel.createId(), channel.createId()];
  const failure = Promise.withResolvers();
  observed.observe(() => {}, failure.resolve);
  observed.setRef(true);
  setFetchError(errno.EACCES);
  send(reader, "ADDR_CHANGE");
  await assert.rejects(reader.nextEvent(), { code: "EACCES", message: /credentials/ });
  assert.equal((await failure.promise).code, "EACCES");
});

test("a flood of requests keeps no more ids than the backlog", async () => {
  using channel = createCmChannel();
  const [listener, marker] = [listening(channel, ip, { backlog: 3 }), channel.createId()];
  for (let i = 0; i < 500; i++) send(listener, "CONNECT_REQUEST", 0, Uint8Array.of(i));
  send(marker, "ADDR_CHANGE");
  await marker.nextEvent();
  assert.equal(ids(), 2 + 3);
  const first = await listener.nextEvent();
  assert.deepEqual([...first.privateData], [0]);
  listener.close();
  assert.deepEqual([ids(), first.id.isOpen], [2, true]);
});

test("a process lives while it waits for an event, and no longer", async () => {
  const env = { LD_LIBRARY_PATH: fixture("rdmacm") };
  const options = { env, permissions: ["--allow-ffi"] };
  const { code, stdout, stderr } = await runScript("tests/support/cm_child.ts", ["idle"], options);
  assert.deepEqual([code, stdout], [0, "waited\n"], stderr);
});

const hasDevice = (() => {
  try {
    return readdirSync("/sys/class/infiniband").length > 0;
  } catch {
    return false;
  }
})();

test("with the real library and no device, the first use says so", {
  skip: hasDevice && "this machine has a device",
}, async () => {
  const { stdout, stderr } = await runScript("tests/support/cm_child.ts", ["open"], {
    permissions: ["--allow-ffi"],
  });
  assert.match(stdout, /^(ENODEV Cannot .*there is no RDMA device\. "rdmakit doctor".*\n){2}$/, stderr);
});

test("a request that has no device is refused, with a warning about the GUID", async () => {
  using channel = createCmChannel();
  const id = listening(channel, ip);
  setRequestsHomeless(1);
  const warnings = await warningsOf(async () => {
    send(id, "CONNECT_REQUEST");
    send(id, "ADDR_CHANGE");
    assert.equal((await id.nextEvent()).type, "ADDR_CHANGE");
  });
  assert.match(warnings.join(), /^Cannot accept.*GUID is 0/);
  assert.equal(ids(), 1);
});

test("UNREACHABLE is a silent peer before a connection is made, and a changed neighbour after", async () => {
  using channel = createCmChannel();
  const errors = [];
  for (const established of [false, true]) {
    const id = await routed(channel, ip, ip);
    if (established) send(id, "ESTABLISHED"), await id.nextEvent();
    send(id, "UNREACHABLE", -errno.ETIMEDOUT);
    const { code, message } = eventError(await id.nextEvent(), ip);
    errors.push(`${code} ${message}`);
  }
  assert.match(errors.join("\n"), /^ETIMEDOUT Cannot connect.*\nENETRESET .*Ethernet address.*has changed/);
});

test("a rejection for the MTU names both, and any other text stays the program's", async () => {
  using channel = createCmChannel();
  const id = await routed(channel, ip, ip);
  const errors = [];
  for (const text of ["rdmakit 1: MTU 4096 is above 1024\0\0", "rdmakit 1: MTU \x1b[2J is above 1024"]) {
    send(id, "REJECTED", 28, new TextEncoder().encode(text));
    errors.push(eventError(await id.nextEvent(), ip).message);
  }
  assert.match(errors.join("\n"), /MTU is 4096.*only 1024.*\n.*the peer rejected the connection$/);
});
