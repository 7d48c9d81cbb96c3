import assert from "node:assert/strict";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after, test } from "node:test";
import { Errno, errnoOf, systemError } from "../../ffi/runtime/errno.ts";
import { libc, libibverbs } from "../../ffi/runtime/library.ts";
import * as c from "../../ffi/mod.ts";
import { extensionOf } from "../../ffi/verbs/dispatch.ts";
import { inLab, root, runtime } from "../support/environment.ts";
import { output, runScript, runtimePath } from "../support/process.ts";

const { EBADF, ENOENT, ENOMEM, EOPNOTSUPP } = constants.errno;
const CHILD = "tests/support/ffi_child.ts";
const onDeno = { skip: runtime !== "deno" && "it is about Deno" };
/** The arm64 guest of `npm run test:platforms` has no compiler and no Node. */
const needsTools = { skip: inLab && "it needs tools that are too slow in a guest" };
const nodePath = process.env.PATH.split(":").filter((entry) => !entry.includes("bun-node")).join(":");
const close = libc.bind("close", ["i32"], "i32");
const access = libc.bind("access", ["pointer", "i32"], "i32");
const folder = mkdtempSync(join(tmpdir(), "rdmakit-"));
after(() => rmSync(folder, { recursive: true }));

async function scene(args, options) {
  const { code, stdout, stderr } = await runScript(CHILD, args, { permissions: ["--allow-ffi"], ...options });
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

function assertEachSays([size, ...errors], pattern) {
  assert.deepEqual([size, errors.length], [128, 3]);
  for (const error of errors) assert.match(error, pattern);
}

test("errno is that of the last call, whatever the runtime does afterwards", () => {
  const missing = c.cString(join(folder, "missing"));
  for (let i = 0; i < 20_000; i++) {
    assert.equal(i % 2 ? close(-1) : access(missing, 0), -1);
    if (i % 100 === 1) existsSync(join(folder, "missing"));
    assert.equal(c.errno(), i % 2 ? EBADF : ENOENT);
  }
  access(c.cString(folder), 0);
  assert.equal(c.errno(), 0);
});

test("an errno, its negative and -1 with errno set give one code", () => {
  close(-1);
  assert.deepEqual([errnoOf(ENOMEM), errnoOf(-ENOMEM), errnoOf(-1)], [ENOMEM, ENOMEM, EBADF]);
  assert.deepEqual([-ENOMEM, EOPNOTSUPP, 9999].map(c.errnoName), ["ENOMEM", "EOPNOTSUPP", "EUNKNOWN"]);
  const { code, operation, message } = systemError(EBADF, { operation: "close", action: "finish" });
  assert.deepEqual([code, operation, message], [
    "EBADF",
    "close",
    "Cannot finish: bad file descriptor (EBADF)",
  ]);
});

test("a symbol that the library lacks fails when it is called, and not before", () => {
  const later = libibverbs.bind("ibv_from_the_future", [], "i32");
  assert.equal(libibverbs.lookUp("ibv_from_the_future"), 0);
  assert.throws(later, { code: "ENOSYS", message: /ibv_from_the_future.*libibverbs\.so\.1 lacks it/ });
});

test("values cross in both directions, in the byte order that is declared", () => {
  assert.equal(c.readString(c.ibv_wc_status_str(c.IBV_WC_SUCCESS)), "success");
  assert.equal(c.readString(c.rdma_event_str(c.RDMA_CM_EVENT_REJECTED)), "RDMA_CM_EVENT_REJECTED");
  assert.equal(c.ibv_rate_to_mbps(c.IBV_RATE_10_GBPS), 10_000);
  assert.equal(libc.bind("ntohl", ["be32"], "u32")(0xf1020304), 0xf1020304);
  assert.equal(libc.bind("htons", ["u16"], "be16")(0xf102), 0xf102);
  assert.equal(libc.bind("llabs", ["be64"], "u64")(0x0102030405060708n), 0x0807060504030201n);
  const id = new c.rdma_cm_id();
  id.route.addr.dst_sin.sin_family = c.AF_INET;
  id.route.addr.dst_sin.sin_port = 7471;
  assert.equal(c.rdma_get_dst_port(id), 7471);
  assert.deepEqual([c.rdma_get_local_addr(id), c.rdma_get_peer_addr(id)], [
    id.address + 32,
    id.address + 160,
  ]);
});

test("a pointer is an address, a struct, a buffer or a view, and nothing else", () => {
  const memset = libc.bind("memset", ["pointer", "i32", "size"], "pointer");
  const bytes = new Uint8Array(new ArrayBuffer(20));
  const pointers = [
    bytes.buffer,
    bytes.subarray(1),
    new DataView(bytes.buffer, 2),
    new c.ibv_sge(bytes.buffer, 3),
  ];
  [...pointers, c.addressOf(bytes) + 4].forEach((pointer, i) => memset(pointer, i + 1, 1));
  assert.deepEqual([...bytes.subarray(0, 6)], [1, 2, 3, 4, 5, 0]);
  for (const bad of [undefined, "text", 0.5, 1n, {}]) assert.throws(() => memset(bad, 0, 0), TypeError);
  for (const bad of [undefined, NaN, 0.5, 1n]) assert.throws(() => close(bad), TypeError);
});

test("the inline functions that only compute agree with the header's", needsTools, async () => {
  const values = [0, 1, 0xff, 0x3fff, 0x4000, 0xabcde, 0xfffff, 0x800000ff, 0xffffffff];
  const calls = values.flatMap((value) => [
    ["ibv_inc_rkey", value],
    ["ibv_flow_label_to_udp_sport", value],
    ["ibv_is_qpt_supported", value, c.IBV_QPT_UD],
  ]);
  const prints = calls.map(([name, ...values]) => `printf("%u ", ${name}(${values}));`);
  const input = `#include <stdio.h>\n#include <infiniband/verbs.h>\nint main(void) { ${prints.join("\n")} }`;
  await output("gcc", ["-O2", "-xc", "-", "-o", join(folder, "inline")], { input });
  assert.equal(
    await output(join(folder, "inline")),
    calls.map(([name, ...values]) => `${c[name](...values)} `).join(""),
  );
});

test("an operation that a provider lacks is EOPNOTSUPP, however it is lacking", () => {
  const provider = new c.verbs_context();
  const { context } = provider;
  const check = () => assert.deepEqual([c.ibv_alloc_td(context, null), c.errno()], [0, EOPNOTSUPP]);
  // It returns its first argument, which shows that it was called.
  provider.alloc_td = libc.lookUp("labs");
  provider.sz = c.verbs_context.size;
  check();
  context.bytes.fill(0xff, c.ibv_context.offsetOf("abi_compat"));
  assert.equal(c.ibv_alloc_td(context, null), context.address);
  provider.sz = c.verbs_context.size - c.verbs_context.offsetOf("dealloc_td") - 16;
  check();
  provider.sz = c.verbs_context.size;
  provider.alloc_td = 0;
  check();
});

test("a provider from before verbs_context grew keeps its operations, and no slot before them is read", () => {
  const provider = new c.verbs_context();
  provider.context.bytes.fill(0xff, c.ibv_context.offsetOf("abi_compat"));
  provider.query_port = provider.alloc_dmah = libc.lookUp("labs");
  provider.sz = c.verbs_context.size - c.verbs_context.offsetOf("query_port");
  const find = (name) => extensionOf(provider.context.address, name);
  assert.deepEqual([find("query_port"), find("alloc_dmah")], [libc.lookUp("labs"), 0]);
});

test("ibv_wr_flush reads its slot only if the library's ibv_qp_ex has one", () => {
  const qp = new c.ibv_qp_ex();
  // It takes the first three arguments, and leaves a mark.
  qp.wr_flush = libc.lookUp("memset");
  const flush = () => c.ibv_wr_flush(qp, 7, 2n, 0, 0, 0);
  const old = libibverbs.lookUp("ibv_wr_opcode_str") === 0;
  if (old) assert.throws(flush, { code: "ENOSYS", message: /ibv_wr_flush/ });
  else flush();
  assert.deepEqual([...qp.bytes.subarray(0, 3)], old ? [0, 0, 0] : [7, 7, 0]);
});

const results = [[1, 65, 97], [-1, 65, 65], [-1, 97, 97]];

test("function pointers take the fast path with only --allow-ffi, and leave no descriptor open", async () => {
  assert.deepEqual(await scene(["pointers"]), { results, fast: [true, true, true], leaked: 0 });
});

test("function pointers still work where Deno refuses the alias library", onDeno, async () => {
  assert.deepEqual(await scene(["pointers", "refuse"]), { results, fast: [false, false, false], leaked: 0 });
});

test("with no usable library, importing works and the first use says what to install", async () => {
  // The loader stops at the first file of that name, so these hide the system's.
  for (const name of ["libibverbs.so.1", "librdmacm.so.1"]) writeFileSync(join(folder, name), "");
  const said = await scene(["firstUse"], { env: { LD_LIBRARY_PATH: folder } });
  assertEachSays(said, /^RdmaError ELIBACC Cannot load lib\w+\.so\.1 .*apt install lib/);
});

test(
  "with no device, the first use says what to do",
  { skip: existsSync("/sys/class/infiniband_verbs") && "this machine has a device" },
  async () => {
    const [, list, ...errors] = await scene(["firstUse"]);
    assert.equal(list, 0);
    for (const error of errors) assert.match(error, /^RdmaError ENODEV .*"(rdmakit|modprobe) /);
  },
);

test(
  "without --allow-ffi, or with a path on it, importing works and the first use asks for it",
  onDeno,
  async () => {
    for (const permissions of [[], ["--allow-ffi=libibverbs.so.1"]]) {
      assertEachSays(await scene(["firstUse"], { permissions }), /^RdmaError EACCES .*--allow-ffi/);
    }
  },
);

test("the errno values are the runtime's", () => {
  const { ENOTSUP: _, EWOULDBLOCK: __, ...known } = constants.errno;
  assert.deepEqual(Errno, known);
});

test("on another platform or an old runtime, importing works and the first use says what is needed", async () => {
  for (
    const [fake, pattern] of [
      [{ platform: "darwin" }, /ENOTSUP .*needs Linux.*darwin/],
      [{ arch: "riscv64" }, /ENOTSUP .*x86-64 or arm64.*riscv64/],
      [{ versions: { [runtime]: "1.3.14" } }, /ENOTSUP .*or later, and this is 1\.3\.14.*upgrade/],
    ]
  ) assertEachSays(await scene(["firstUse", JSON.stringify(fake)]), pattern);
});

test("on Node, importing works and the first use names the runtimes that do", needsTools, async () => {
  const bundle = join(folder, "child.mjs");
  await output(runtimePath("bun"), ["build", join(root, CHILD), "--target=node", `--outfile=${bundle}`]);
  // "bun run" puts a link to itself first on the path under the name node.
  const said = await output("node", [bundle, "firstUse"], { env: { PATH: nodePath } });
  assertEachSays(JSON.parse(said), /^RdmaError ENOTSUP .*Deno 2\.9\+ or Bun 1\.5\+/);
});
