import assert from "node:assert/strict";
import {
  assertBytes,
  destination,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rangeError,
  rdmaError,
  succeed,
  typeError,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

const UD = { qp: { type: "ud" } } as const;

testWith(
  ["ud"],
  "a datagram of the full MTU arrives exactly, after 40 bytes, and a longer one is refused",
  async () => {
    using pair = openPair(UD);
    const { a, b } = pair;
    const { mtu } = a.device.port();
    const to = destination(a, b);
    assert.equal(a.qp.maxMessageLength, mtu);
    a.bytes.set(pattern(mtu));
    postReceive(b, { length: 40 + mtu });
    const send = a.qp.prepareSend({
      opcode: "send",
      local: { region: a.region, length: mtu + 1 },
      to,
      immediate: 77,
    });
    assert.throws(() => a.qp.postSend(send), rangeError(new RegExp(`longer than ${mtu}, the MTU`)));
    send.setLocal(0, mtu);
    a.qp.postSend(send);
    const [got] = await succeed(b.cq);
    assert.deepEqual([got.length, got.immediate, got.sourceQpNumber], [40 + mtu, 77, a.qp.qpNumber]);
    assertBytes(b.bytes.subarray(40, 41 + mtu), Uint8Array.of(...pattern(mtu), 0));
  },
);

for (const family of ["ipv4", "ipv6"] as const) {
  testWith(
    ["ud"],
    `an address handle from a completion leads back to the sender over ${family}`,
    async () => {
      using pair = openPair({ qp: { type: "ud", family } });
      const { a, b } = pair;
      postReceive(b);
      await perform(a, { opcode: "send", to: destination(a, b) });
      const notReceive = { cq: a.cq, index: 0, header: a.bytes };
      assert.throws(() => a.pd.createAddressHandleFromCompletion(notReceive), typeError(/not a receive/));
      const [{ sourceQpNumber: qpNumber }] = await succeed(b.cq);
      const from = { cq: b.cq, index: 0, header: b.region.view(0, 40) };
      const address = b.pd.createAddressHandleFromCompletion(from);
      if (b.cq.hasRoutingHeader(0)) {
        assert.equal(address.path.gid, a.qp.endpoint.gid);
        const garbage = { ...from, header: new Uint8Array(40) };
        assert.throws(
          () => b.pd.createAddressHandleFromCompletion(garbage),
          rdmaError("EINVAL", /first 40 bytes/),
        );
      }
      postReceive(a);
      b.bytes.set(pattern(50), 100);
      await perform(b, {
        opcode: "send",
        local: { region: b.region, offset: 100, length: 50 },
        to: { address, qpNumber },
      });
      await succeed(a.cq);
      assertBytes(a.bytes.subarray(40, 90), pattern(50));
    },
  );
}

testWith(
  ["ud"],
  "each entry of a list has its own destination, and a wrong queue key is dropped",
  async () => {
    using pair = openPair(UD);
    using c = openSide({ qp: { type: "ud", queueKey: 0x1234 } });
    const { a, b } = pair;
    for (const side of [b, c]) postReceive(side);
    a.bytes.set([1, 2, 3]);
    const list = a.qp.prepareSendList({ opcode: "send", local: a.region, count: 3 });
    for (let i = 0; i < 3; i++) list.setLocal(i, i, 1);
    list.setDestination(0, destination(a, c));
    list.setDestination(1, destination(a, b));
    assert.throws(() => a.qp.postSend(list), typeError(/needs a destination/));
    list.setDestination(2, { ...destination(a, c), queueKey: 0x1234 });
    a.qp.postSend(list);
    await Promise.all([succeed(a.cq, 3), succeed(b.cq), succeed(c.cq)]);
    assert.deepEqual([b.bytes[40], c.bytes[40]], [2, 3]);
  },
);

testWith(
  ["ud"],
  "a closed address handle stops the requests that name it, until they get another",
  async () => {
    using pair = openPair(UD);
    const { a, b } = pair;
    const to = destination(a, b);
    const send = a.qp.prepareSend({ opcode: "send", to });
    a.qp.postSend(send);
    await succeed(a.cq);
    to.address.close();
    assert.throws(() => a.qp.postSend(send), typeError(/address handle is closed/));
    assert.throws(() => send.setDestination(destination(b, a)), typeError(/another protection domain/));
    postReceive(b);
    send.setDestination(destination(a, b));
    a.qp.postSend(send);
    assert.equal((await succeed(b.cq))[0].length, 40);
    assert.throws(() => a.qp.connect(b.qp.endpoint), typeError(/Only an RC or UC/));
    assert.throws(
      () => a.qp.prepareSend({ opcode: "write", remote: b.region.remote }),
      typeError(/UD .* cannot write/),
    );
  },
);

testWith(
  ["ud", "multicast", "ethernet"],
  "a queue pair stays in a group until its last attachment closes",
  () => {
    using side = openSide(UD);
    const group = { gid: "239.1.2.3" };
    const attachments = [side.qp.attachMulticast(group), side.qp.attachMulticast({ ...group, lid: 0xc001 })];
    assert.throws(
      () => side.qp.attachMulticast({ gid: "192.0.2.9" }),
      rdmaError("EINVAL", /not a multicast GID/),
    );
    // Detaching twice, or destroying a queue pair that is attached, would throw.
    side.qp.close();
    assert.ok(attachments.every(({ isOpen }) => !isOpen));
  },
);
