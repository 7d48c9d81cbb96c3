// The inline functions of verbs.h, against a real provider.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { test } from "node:test";
import { libibverbs } from "../../ffi/runtime/library.ts";
import { setNonBlocking } from "../../ffi/libc/system.ts";
import * as c from "../../ffi/mod.ts";
import { deviceName, inLab } from "../support/environment.ts";
import { ACCESS, Card, completion, fill } from "../support/level0.ts";
import { until } from "../support/process.ts";

const { EINVAL, ENOENT, EOPNOTSUPP, EPERM } = constants.errno;
const softRoce = { skip: !inLab && "it needs a software device in the lab" };
const counting = (length) => Uint8Array.from({ length }, (_, i) => i + 1);
const wordAt = (card, offset) => new DataView(card.bytes.buffer).getBigUint64(offset, true);

function queryPort(card) {
  const port = new c.ibv_port_attr();
  assert.equal(c.ibv_query_port(card.context, 1, port), 0);
  return port;
}

function queryGids(card) {
  const buffer = new ArrayBuffer(256 * c.ibv_gid_entry.size);
  const length = c.ibv_query_gid_table(card.context, buffer, 256, 0);
  return Array.from({ length }, (_, i) => new c.ibv_gid_entry(buffer, i * c.ibv_gid_entry.size));
}

/** Two connected queue pairs. The options go to the sender's and the receiver's `createQp`. */
function connectPair(card, sender = {}, receiver = {}) {
  const pair = [card.createQp(c.IBV_QPT_RC, sender), card.createQp(c.IBV_QPT_RC, receiver)];
  const entries = queryGids(card).filter((entry) => entry.port_num === 1);
  const { gid, gid_index } = entries.findLast((entry) => entry.gid.raw[11] === 0xff) ?? entries[0];
  const grh = { dgid: gid, sgid_index: gid_index, hop_limit: 1 };
  const ah_attr = { grh, is_global: 1, port_num: 1, dlid: queryPort(card).lid };
  pair.forEach((qp, i) => {
    const move = (values, names) => {
      const mask = names.split(" ").reduce((mask, name) => mask | c[`IBV_QP_${name}`], c.IBV_QP_STATE);
      assert.equal(c.ibv_modify_qp(qp, fill(new c.ibv_qp_attr(), values), mask), 0);
    };
    move({ qp_state: c.IBV_QPS_INIT, port_num: 1, qp_access_flags: ACCESS }, "PKEY_INDEX PORT ACCESS_FLAGS");
    const peer = { dest_qp_num: pair[1 - i].qp_num, ah_attr, path_mtu: c.IBV_MTU_1024 };
    move(
      { qp_state: c.IBV_QPS_RTR, ...peer, max_dest_rd_atomic: 1, min_rnr_timer: 12 },
      "AV PATH_MTU DEST_QPN RQ_PSN MAX_DEST_RD_ATOMIC MIN_RNR_TIMER",
    );
    move(
      { qp_state: c.IBV_QPS_RTS, timeout: 18, retry_cnt: 7, rnr_retry: 7, max_rd_atomic: 1 },
      "TIMEOUT RETRY_CNT RNR_RETRY SQ_PSN MAX_QP_RD_ATOMIC",
    );
  });
  card.bytes.set(counting(200));
  return pair;
}

test("a port's attributes never pass the end of a buffer of today's size, or of rdma-core 44's", () => {
  using card = new Card(deviceName);
  for (const size of [c.ibv_port_attr.size, c.ibv_port_attr.offsetOf("active_speed_ex")]) {
    const bytes = new Uint8Array(new ArrayBuffer(128)).fill(0xa5);
    assert.equal(c.ibv_query_port(card.context, 1, bytes.subarray(0, size)), 0);
    assert.deepEqual(bytes.subarray(0, size), queryPort(card).bytes.subarray(0, size));
    assert.ok(bytes.subarray(size).every((byte) => byte === 0xa5));
  }
});

test("ibv_reg_mr_ex and ibv_alloc_buf give memory that carries a write, or ENOSYS from an old library", async () => {
  using card = new Card(deviceName);
  const handle = new ArrayBuffer(8);
  if (libibverbs.lookUp("ibv_alloc_buf") === 0) {
    return assert.throws(() => c.ibv_alloc_buf(card.pd, 4096, handle), { code: "ENOSYS" });
  }
  const addr = c.ibv_alloc_buf(card.pd, 4096, handle);
  const buf = card.own(c.readPointer(c.addressOf(handle)), (buf) => (c.ibv_free_buf(buf), 0));
  const comp_mask = BigInt(c.IBV_REG_MR_MASK_ADDR);
  const regions = [
    c.ibv_reg_buf_mr(card.pd, buf, addr, 4096, ACCESS),
    c.ibv_reg_mr_ex(
      card.pd,
      fill(new c.ibv_mr_init_attr(), { comp_mask, addr, length: 4096, access: ACCESS }),
    ),
  ].map((mr) => c.ibv_mr.at(card.own(mr, c.ibv_dereg_mr)));
  const [a] = connectPair(card);
  for (const [index, { rkey }] of regions.entries()) {
    const target = addr + 1024 * index;
    const wr = { rdma: { remote_addr: BigInt(target), rkey } };
    assert.equal((await card.send(a, 0, 200, { opcode: c.IBV_WR_RDMA_WRITE, wr })).status, 0);
    assert.deepEqual(new Uint8Array(c.wrapMemory(target, 200)), counting(200));
  }
});

test("the extended queries agree with the plain ones", () => {
  using card = new Card(deviceName);
  const [plain, extended] = [new c.ibv_device_attr(), new c.ibv_device_attr_ex()];
  assert.equal(c.ibv_query_device(card.context, plain), 0);
  assert.equal(c.ibv_query_device_ex(card.context, null, extended), 0);
  assert.deepEqual(extended.orig_attr.bytes, plain.bytes);
  assert.equal(plain.node_guid, c.ibv_get_device_guid(c.ibv_context.at(card.context).device));
  assert.equal(
    c.ibv_query_device_ex(card.context, fill(new c.ibv_query_device_ex_input(), { comp_mask: 1 }), extended),
    EINVAL,
  );
  assert.equal(queryPort(card).state, c.IBV_PORT_ACTIVE);
  assert.equal(c.ibv_get_pkey_index(card.context, 1, 0xffff), 0);
  const listed = queryGids(card).at(-1);
  const [entry, gid] = [new c.ibv_gid_entry(), new c.ibv_gid()];
  assert.equal(c.ibv_query_gid_ex(card.context, listed.port_num, listed.gid_index, entry, 0), 0);
  assert.equal(c.ibv_query_gid(card.context, listed.port_num, listed.gid_index, gid), 0);
  assert.deepEqual([entry.bytes, gid.raw], [listed.bytes, listed.gid.raw]);
});

test("send, write, read and atomics move the right bytes", async () => {
  using card = new Card(deviceName);
  const [a, b] = connectPair(card);
  const { rkey } = card.mr;
  card.receive(b, 1024, 200);
  const sent = await card.send(a, 0, 200, {
    wr_id: 2n ** 64n - 2n,
    opcode: c.IBV_WR_SEND_WITH_IMM,
    imm_data: 0xf1020304,
  });
  const received = await completion(b.recv_cq);
  assert.deepEqual([sent.status, sent.wr_id], [0, 2n ** 64n - 2n]);
  assert.deepEqual([received.wr_id, received.byte_len, received.imm_data], [1024n, 200, 0xf1020304]);
  const wr = { rdma: { remote_addr: card.addressAt(2048), rkey } };
  await card.send(a, 1024, 200, { opcode: c.IBV_WR_RDMA_WRITE, wr });
  await card.send(a, 3072, 200, { opcode: c.IBV_WR_RDMA_READ, wr });
  for (const offset of [1024, 2048, 3072]) {
    assert.deepEqual(card.bytes.subarray(offset, offset + 200), counting(200));
  }

  const atomic = { remote_addr: card.addressAt(4096), rkey, compare_add: 2n ** 63n };
  await card.send(a, 512, 8, { opcode: c.IBV_WR_ATOMIC_FETCH_AND_ADD, wr: { atomic } });
  await card.send(a, 512, 8, {
    opcode: c.IBV_WR_ATOMIC_CMP_AND_SWP,
    wr: { atomic: { ...atomic, swap: 7n } },
  });
  assert.deepEqual([wordAt(card, 512), wordAt(card, 4096)], [2n ** 63n, 7n]);
});

test("a region answers at its iova, and with optional access flags", async () => {
  using card = new Card(deviceName);
  const [a] = connectPair(card);
  const iova = card.addressAt(0) % 65536n + 2n ** 40n;
  const moved = c.ibv_mr.at(
    card.own(c.ibv_reg_mr_iova(card.pd, card.bytes, 8192, iova, ACCESS), c.ibv_dereg_mr),
  );
  const relaxed = card.register(ACCESS | c.IBV_ACCESS_RELAXED_ORDERING);
  for (
    const [{ rkey }, remote_addr, offset] of [[moved, iova + 1024n, 1024], [
      relaxed,
      card.addressAt(2048),
      2048,
    ]]
  ) {
    await card.send(a, 0, 200, { opcode: c.IBV_WR_RDMA_WRITE, wr: { rdma: { remote_addr, rkey } } });
    assert.deepEqual(card.bytes.subarray(offset, offset + 200), counting(200));
  }
});

test("a shared receive queue delivers, and its completion wakes readable", async () => {
  using card = new Card(deviceName);
  const channel = c.ibv_comp_channel.at(
    card.own(c.ibv_create_comp_channel(card.context), c.ibv_destroy_comp_channel),
  );
  setNonBlocking(channel.fd);
  const cq = card.own(c.ibv_create_cq(card.context, 4, 77, channel, 0), c.ibv_destroy_cq);
  const attributes = { attr: { max_wr: 4, max_sge: 1 }, comp_mask: c.IBV_SRQ_INIT_ATTR_PD, pd: card.pd };
  const srq = card.own(
    c.ibv_create_srq_ex(card.context, fill(new c.ibv_srq_init_attr_ex(), attributes)),
    c.ibv_destroy_srq,
  );
  const [a] = connectPair(card, {}, { cq, srq });
  card.receive(srq, 1024, 200, c.ibv_post_srq_recv);
  assert.equal(c.ibv_req_notify_cq(cq, 0), 0);
  await Promise.all([c.readable(channel.fd), card.send(a, 0, 200)]);
  const out = new BigUint64Array(new ArrayBuffer(16));
  assert.equal(c.ibv_get_cq_event(channel, out, out.subarray(1)), 0);
  c.ibv_ack_cq_events(cq, 1);
  assert.deepEqual([...out], [BigInt(cq), 77n]);
  assert.equal((await completion(cq)).byte_len, 200);
  assert.deepEqual(card.bytes.subarray(1024, 1224), counting(200));
});

test("ibv_wr_* posts, and an extended completion queue reads back", softRoce, async () => {
  using card = new Card(deviceName);
  const wc_flags = BigInt(c.IBV_WC_EX_WITH_BYTE_LEN | c.IBV_WC_EX_WITH_IMM | c.IBV_WC_EX_WITH_QP_NUM);
  const cq = c.ibv_cq_ex.at(
    card.own(
      c.ibv_create_cq_ex(card.context, fill(new c.ibv_cq_init_attr_ex(), { cqe: 8, wc_flags })),
      c.ibv_destroy_cq,
    ),
  );
  const operations = c.IBV_QP_EX_WITH_SEND | c.IBV_QP_EX_WITH_SEND_WITH_IMM | c.IBV_QP_EX_WITH_RDMA_WRITE |
    c.IBV_QP_EX_WITH_RDMA_READ | c.IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  const comp_mask = c.IBV_QP_INIT_ATTR_PD | c.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const [a, b] = connectPair(card, { comp_mask, send_ops_flags: BigInt(operations) }, {
    cq: c.ibv_cq_ex_to_cq(cq),
  });
  assert.equal(c.ibv_qp_to_qp_ex(b), 0);
  assert.throws(() => c.ibv_wr_start(c.ibv_qp_to_qp_ex(b)), TypeError);
  const qp = c.ibv_qp_ex.at(c.ibv_qp_to_qp_ex(a));
  const { lkey, rkey } = card.mr;
  async function post(operation, offset, length) {
    c.ibv_wr_start(qp);
    fill(qp, { wr_id: BigInt(offset), wr_flags: c.IBV_SEND_SIGNALED });
    operation();
    c.ibv_wr_set_sge(qp, lkey, card.addressAt(offset), length);
    assert.equal(c.ibv_wr_complete(qp), 0);
    const { status, wr_id } = await completion(a.send_cq);
    assert.deepEqual([status, wr_id], [0, BigInt(offset)]);
  }
  await post(() => c.ibv_wr_rdma_write(qp, rkey, card.addressAt(2048)), 0, 200);
  await post(() => c.ibv_wr_rdma_read(qp, rkey, card.addressAt(2048)), 3072, 200);
  await post(() => c.ibv_wr_atomic_fetch_add(qp, rkey, card.addressAt(4096), 2n ** 40n), 512, 8);
  assert.equal(wordAt(card, 4096), 2n ** 40n);

  const attributes = new c.ibv_poll_cq_attr();
  assert.equal(c.ibv_start_poll(cq, attributes), ENOENT);
  card.receive(b, 1024, 200);
  await post(() => c.ibv_wr_send_imm(qp, 0xf1020304), 3072, 200);
  await until(() => c.ibv_start_poll(cq, attributes) === 0, "the receive");
  const read = [c.ibv_wc_read_opcode, c.ibv_wc_read_byte_len, c.ibv_wc_read_qp_num, c.ibv_wc_read_imm_data];
  const seen = [cq.status, cq.wr_id, ...read.map((field) => field(cq))];
  c.ibv_end_poll(cq);
  assert.deepEqual(seen, [0, 1024n, c.IBV_WC_RECV, 200, b.qp_num, 0xf1020304]);
  assert.deepEqual(card.bytes.subarray(1024, 1224), counting(200));
});

test("windows of both types open a part of a region, until invalidated", softRoce, async () => {
  using card = new Card(deviceName);
  const mr = card.register(c.IBV_ACCESS_LOCAL_WRITE | c.IBV_ACCESS_MW_BIND).address;
  const [one, two] = [c.IBV_MW_TYPE_1, c.IBV_MW_TYPE_2]
    .map((type) => c.ibv_mw.at(card.own(c.ibv_alloc_mw(card.pd, type), c.ibv_dealloc_mw)));
  const foreign = card.own(
    c.ibv_alloc_mw(card.own(c.ibv_alloc_pd(card.context), c.ibv_dealloc_pd), c.IBV_MW_TYPE_1),
    c.ibv_dealloc_mw,
  );
  const [a, b] = connectPair(card);
  const part = (offset) => ({
    mr,
    addr: card.addressAt(offset),
    length: 200n,
    mw_access_flags: c.IBV_ACCESS_REMOTE_WRITE,
  });
  const write = async (offset, rkey) =>
    (await card.send(a, 0, 200, {
      opcode: c.IBV_WR_RDMA_WRITE,
      wr: { rdma: { remote_addr: card.addressAt(offset), rkey } },
    })).status;

  const bind = fill(new c.ibv_mw_bind(), { send_flags: c.IBV_SEND_SIGNALED, bind_info: part(1024) });
  assert.deepEqual([c.ibv_bind_mw(b, two, bind), c.ibv_bind_mw(b, foreign, bind)], [EINVAL, EPERM]);
  assert.equal(c.ibv_bind_mw(b, one, bind), 0);
  assert.equal((await completion(b.send_cq)).status, 0);
  const rkey = c.ibv_inc_rkey(two.rkey);
  const bound = await card.send(b, 0, 0, {
    opcode: c.IBV_WR_BIND_MW,
    bind_mw: { mw: two.address, rkey, bind_info: part(2048) },
  });
  assert.deepEqual([bound.status, await write(1024, one.rkey), await write(2048, rkey)], [0, 0, 0]);
  for (const offset of [1024, 2048]) {
    assert.deepEqual(card.bytes.subarray(offset, offset + 200), counting(200));
  }

  card.receive(b, 3072, 8);
  await card.send(a, 0, 8, { opcode: c.IBV_WR_SEND_WITH_INV, invalidate_rkey: rkey });
  assert.equal((await completion(b.recv_cq)).invalidated_rkey, rkey);
  assert.equal(await write(2048, rkey), c.IBV_WC_REM_ACCESS_ERR);
});

test("what Soft-RoCE lacks is EOPNOTSUPP", softRoce, () => {
  using card = new Card(deviceName);
  const { context, pd } = card;
  const qp = card.createQp(c.IBV_QPT_UD);
  const attributes = new ArrayBuffer(256);
  const creators =
    "open_xrcd alloc_dm alloc_td alloc_parent_domain create_wq create_rwq_ind_table create_counters open_qp";
  const calls = [...creators.split(" ").map((name) => [name, context]), ["create_flow", qp], [
    "alloc_null_mr",
    pd,
  ]];
  for (const [name, first] of calls) {
    assert.deepEqual([c[`ibv_${name}`](first, attributes), c.errno()], [0, EOPNOTSUPP], name);
  }
  assert.equal(c.ibv_modify_cq(qp.send_cq, attributes), EOPNOTSUPP);
  assert.equal(c.ibv_modify_qp_rate_limit(qp, attributes), EOPNOTSUPP);
  assert.equal(c.ibv_query_rt_values_ex(context, attributes), EOPNOTSUPP);
  // Newer kernels have on-demand paging, and take advice about it.
  const device = new c.ibv_device_attr_ex();
  assert.equal(c.ibv_query_device_ex(context, null, device), 0);
  if (device.odp_caps.general_caps !== 0n) return;
  assert.equal(c.ibv_advise_mr(pd, 0, 0, card.segment(0, 8), 1), EOPNOTSUPP);
});
