import assert from "node:assert/strict";
import { test } from "node:test";
import { decodePacket, openCapture, openCaptureFile } from "../../capture/mod.ts";
import { readable } from "../../ffi/mod.ts";
import { address, interfaceName, peerAddress, whole } from "../support/environment.ts";
import { scratch, tshark } from "../support/frames.ts";
import { barrier, isServer } from "../support/pair.ts";
import { output, startCli, until } from "../support/process.ts";
import { stock, succeeded } from "../support/stock_peers.ts";

const PORT = "7191";
const ROUNDS = 3;

/** 5,000 bytes take several packets, which brings the first, middle and last opcodes. */
async function rping() {
  const flags = `-V -C ${ROUNDS} -S 5000 -p ${PORT}`;
  await using server = isServer ? stock(`rping -s ${flags} -a ${address}`) : undefined;
  if (isServer) {
    await until(
      async () => /LISTEN/.test(await output("rdma", ["resource", "show", "cm_id"])),
      "rping to listen",
    );
  }
  await barrier("rping listens");
  await succeeded(server ?? stock(`rping -c ${flags} -a ${peerAddress}`));
  await barrier("rping done");
}

async function decodeFile(path) {
  using capture = openCaptureFile(path);
  const packets = [];
  await capture.loop((packet) => packets.push(decodePacket(packet)));
  return packets;
}

/** The command saves a file and is stopped by Ctrl-C. Then tshark reads it. */
async function compareWithTshark() {
  using folder = scratch();
  await using sniff = startCli(["sniff", "--write", folder.path("rping.pcap")]);
  await sniff.waitFor("Capturing");
  await rping();
  sniff.kill("SIGINT");
  const { code, stderr } = await sniff.finished;
  const ours = await decodeFile(folder.path("rping.pcap"));
  assert.equal(code, 0);
  assert.match(stderr, new RegExp(`via netdev ${interfaceName}: .*Traffic within this host is not seen`));
  assert.match(stderr, new RegExp(`\n${ours.length} packets captured: .*, dropped 0\n$`));

  const fields = {
    "bth.opcode": (d) => d.opcode,
    "bth.destqp": (d) => d.qpNumber,
    "bth.psn": (d) => d.psn,
    "reth.va": (d) => d.remote?.address,
    "reth.r_key": (d) => d.remote?.rkey,
    "reth.dmalen": (d) => d.remote?.length,
    "aeth.msn": (d) => d.ack?.msn,
    "cm.req.localqpn": (d) => d.management?.message === "REQ" ? d.management.qpNumber : undefined,
    "cm.rep.startpsn": (d) => d.management?.message === "REP" ? d.management.psn : undefined,
  };
  const rows = await tshark(
    folder.path("rping.pcap"),
    Object.keys(fields).map((name) => `infiniband.${name}`),
  );
  assert.deepEqual(
    ours.map((decoded) => Object.values(fields).map((get) => String(get(decoded) ?? ""))),
    rows.map((row) => row.map((text) => text && String(BigInt(text)))),
  );
  const messages = new Set(ours.map(({ management }) => management?.message));
  for (const name of ["REQ", "REP", "RTU", "DREQ"]) assert.ok(messages.has(name), name);
  // A slow guest can send a packet twice.
  const writes = new Map(ours.filter((d) => d.opcodeName.startsWith("RC_WRITE")).map((d) => [d.psn, d]));
  assert.equal([...writes.values()].reduce((sum, d) => sum + d.payloadLength, 0), ROUNDS * 5000);
}

/** Meanwhile the other host tries the library on the same traffic. */
async function useLibrary() {
  const reader = isServer ? address : peerAddress;
  using filtered = openCapture({ filter: `src host ${reader} and udp[8] = 0x0c` });
  using tiny = openCapture({ slots: 1 });
  using selected = openCapture({ snapLength: 60, filter: "udp[12:4] & 0xffffff = 1" });
  assert.deepEqual([filtered.origin.via, filtered.origin.interface], ["netdev", interfaceName]);
  const { fd } = selected;
  selected.dispatch(() => {});
  const start = Math.floor(Date.now() / 1000);
  const reads = [];
  const looping = filtered.loop((packet) => reads.push(packet.copy()), { count: ROUNDS });
  await Promise.all([rping(), looping, readable(fd)]);

  for (const packet of reads) {
    const { opcodeName, source, remote } = decodePacket(packet);
    assert.deepEqual([opcodeName, source, remote.length], ["RC_READ_REQUEST", reader, 5000]);
    assert.ok(packet.seconds >= start && packet.seconds <= Date.now() / 1000);
  }
  assert.ok(filtered.statistics().filteredOut > 0);
  const first = await selected.next();
  assert.deepEqual([first.bytes.length, first.length], [60, 322]);
  assert.ok(tiny.statistics().dropped > 0);
}

// The hosts have different runtimes, so each takes a turn.
for (const side of ["server", "client"]) {
  const skip = side === "client" && !whole && "the second turn runs with --whole";
  test(
    `a capture at rping's ${side} opens in tshark, which reads every packet as we do`,
    { skip },
    () => isServer === (side === "server") ? compareWithTshark() : useLibrary(),
  );
}
