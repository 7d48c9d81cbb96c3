// What only TCP has, and the choice between the transports. Every client here dials a server of the same test.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { allocateMemory } from "../../mod.ts";
import { TcpConnection } from "../../protocols/kit/tcp-connection.ts";
import * as format from "../../protocols/transfer/format.ts";
import { Loans } from "../../protocols/transfer/loans.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { TcpQueue } from "../../protocols/transfer/tcp/data.ts";
import { runtime } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { onTcp, secret, setUp, simulated, SIZE, target } from "./rig.ts";
import { noise, whole } from "./support.ts";

const tcp = { skip: !onTcp && "it runs without a card" };
const withCard = { skip: (onTcp && "it needs a card") || simulated.skip };

test("TCP needs neither libibverbs nor FFI", tcp, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-"));
  t.after(() => rmSync(folder, { recursive: true }));
  // The loader stops at the first file of that name, so these hide the system's.
  for (const name of ["libibverbs.so.1", "librdmacm.so.1"]) writeFileSync(join(folder, name), "");
  const hosts = [{ env: { LD_LIBRARY_PATH: folder } }];
  if (runtime === "deno") hosts.push({ permissions: ["--allow-net"] });
  for (const host of hosts) {
    for (const transport of ["tcp", "auto"]) {
      const { code, stdout, stderr } = await runScript("tests/transfer/without-card.ts", [transport], host);
      assert.deepEqual([code, stdout], [0, "tcp\n"], stderr);
    }
  }
});

test("TCP refuses memory that has no bytes, and a read into memory that is not writable", tcp, async () => {
  using rig = await setUp({ size: 4096 });
  for (const foreign of [{ address: 4096, length: 8 }, { fd: 0, length: 8 }]) {
    assert.throws(() => rig.server.publish("gpu", foreign), { code: "EOPNOTSUPP", message: /no bytes/ });
    assert.throws(() => rig.peer.register(foreign), { code: "EOPNOTSUPP" });
  }
  assert.throws(() => rig.peer.register(new ArrayBuffer(8, { maxByteLength: 16 })), /resizable/);
  const fixed = rig.peer.register(noise(8), { localWrite: false });
  await assert.rejects(rig.kv.read(fixed, whole(8)), /TypeError: .*localWrite/);
  await rig.kv.write(fixed, whole(8));
  assertSameBytes(rig.theirs.view(0, 8), noise(8));
});

test("the server checks every block, key and right, and touches nothing if one is wrong", tcp, async (t) => {
  const errors = [], fixed = new Uint8Array(4096), { setRemote, cut } = TcpQueue.prototype;
  t.after(() => Object.assign(TcpQueue.prototype, { setRemote, cut }));
  using rig = await setUp({ size: 4096, onError: ({ message }) => errors.push(message) });
  const blocks = [...whole(8), { localOffset: 8, remoteOffset: 4088, length: 8 }];
  rig.server.publish("fixed", fixed);
  rig.local.bytes.fill(1);
  async function assertRefused(call, message) {
    errors.length = 0;
    await assert.rejects(call, { code: /ECONNRESET|EPIPE/ });
    assert.match(errors[0], message);
    Object.assign(TcpQueue.prototype, { setRemote, cut });
  }
  for (const opcode of ["read", "write"]) {
    TcpQueue.prototype.setRemote = function (index, offset) {
      setRemote.call(this, index, offset + index);
    };
    await assertRefused(rig.kv[opcode](rig.local, blocks), /8 bytes at offset 4089 of 4096/);
    TcpQueue.prototype.cut = function (work, span, _, limits) {
      return cut.call(this, work, span, { rkey: 999 }, limits);
    };
    await assertRefused(rig.kv[opcode](rig.local, blocks), /a key that it does not hold/);
  }
  const forged = Object.assign(await rig.peer.open("fixed"), { writable: true });
  await assertRefused(forged.write(rig.local, blocks), /read-only/);
  for (const bytes of [rig.theirs.bytes, fixed]) assertSameBytes(bytes, new Uint8Array(4096));
  assert.ok(rig.local.bytes.every((byte) => byte === 1));
});

test("a key cannot be given back while a socket still sends its memory in place", tcp, () => {
  using server = listenTransfer({ port: 0, secret });
  const published = server.publish("kv", noise(8)), loans = new Loans();
  loans.add(published, 1);
  const memory = loans.reach(1, "read");
  memory.countBorrower(1);
  assert.throws(() => loans.assertUnused(published), /in use/);
  memory.countBorrower(-1);
  loans.assertUnused(published);
});

test("memory that is freed under a call fails it, and its successor's bytes go nowhere", tcp, async () => {
  for (const opcode of ["read", "write"]) {
    using rig = await setUp({ size: 4 * SIZE }), stack = new DisposableStack();
    const ours = stack.use(allocateMemory(4 * SIZE)), local = rig.peer.register(ours);
    const [from, to] = opcode === "read" ? [rig.theirs, ours] : [ours, rig.theirs];
    from.bytes.fill(1);
    const onProgress = (bytes) => {
      if (bytes < SIZE || !from.isOpen) return;
      from.close();
      stack.use(allocateMemory(4 * SIZE)).bytes.fill(2);
    };
    await assert.rejects(
      rig.kv[opcode](local, whole(4 * SIZE), { onProgress }),
      opcode === "read" ? { code: "ESTALE" } : TypeError,
    );
    assert.equal(to.bytes.indexOf(2), -1);
  }
});

test("strangers, other versions, silent clients and too many rails keep no TCP client out", tcp, async () => {
  const errors = [];
  using stack = new DisposableStack();
  using server = listenTransfer({
    port: 0,
    secret,
    maxRails: 1,
    timeout: 2000,
    onError: (e) => errors.push(e),
  });
  const dial = async () => stack.use(await TcpConnection.dial(target(server)));
  const fields = { version: 2, role: "control", card: 0, rail: format.newId(), challenge: noise(16) };
  for (const [other, welcome] of [[{ version: 3 }, [2, 0]], [{ role: "data" }, [2, 1]]]) {
    const connection = await dial();
    connection.send(format.encodeGreeting({ ...fields, ...other }));
    assert.deepEqual([...(await connection.receive()).bytes.subarray(0, 2)], welcome);
    assert.equal(await connection.receive(), null);
  }
  (await dial()).socket.write("GET / HTTP/1.1\r\n\r\n");
  await until(() => errors.length === 3, "the refusals");
  assert.deepEqual(errors.map(({ code }) => code), ["EPROTO", "ECONNRESET", "EPROTO"]);
  assert.match(errors[0].message, /version 2, and the client 3/);
  await Promise.all(Array.from({ length: 100 }, dial));
  using _ = await connectTransfer(target(server));
  await assert.rejects(connectTransfer(target(server)), { code: "ENOBUFS", message: /maxRails/ });
});

test(
  '"auto" takes RDMA where both ends have it, and one memory serves both transports',
  withCard,
  async () => {
    const heard = [], bytes = noise(SIZE), into = new Uint8Array(SIZE);
    const onRail = ({ up, transport }) => up && heard.push(transport);
    using both = listenTransfer({ port: 0, secret, transport: "auto", onRail });
    using plain = listenTransfer({ port: 0, secret, transport: "tcp" });
    using stack = new DisposableStack();
    for (const server of [both, plain]) server.publish("kv", bytes);
    const dial = (server, transport) =>
      connectTransfer({ ...target(server), hostname: "localhost", transport });
    let local;
    for (
      const [server, asked, taken] of [[both, "tcp", "tcp"], [both, "auto", "rdma"], [plain, "auto", "tcp"]]
    ) {
      const peer = stack.use(await dial(server, asked));
      await (await peer.open("kv")).read(local ??= peer.register(into), whole(SIZE));
      assertSameBytes(into, bytes);
      into.fill(0);
      assert.equal(peer.rails[0].transport, taken);
    }
    assert.deepEqual(heard, ["tcp", "rdma"]);

    using foreign = allocateMemory(4096);
    both.publish("gpu", { address: foreign.handle, length: 4096 });
    const gpu = await stack.use(await dial(both, "tcp")).open("gpu");
    await assert.rejects(gpu.read(local, whole(8)), { code: "EOPNOTSUPP", message: /no bytes/ });
  },
);
