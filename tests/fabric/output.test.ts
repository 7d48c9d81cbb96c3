import assert from "node:assert/strict";
import { test } from "node:test";
import { formatJson } from "../../cli/fabric/json.ts";
import { plot } from "../../cli/fabric/plot.ts";
import { formatReport } from "../../cli/fabric/table.ts";
import { madeUpCard, surveyMadeUp } from "./made-up.ts";

async function outputs(cluster, options?) {
  const { survey, suspects } = await surveyMadeUp(cluster, options);
  const json = JSON.parse([...formatJson(survey, suspects)].join(""));
  return { table: formatReport(survey, suspects), json, svg: plot(survey, suspects) };
}

test("all three outputs show the lossy host", async () => {
  const { table, json, svg } = await outputs({ size: 3, wire: (from) => from === 1 && { loss: 0.02 } });
  assert.match(table, /^mlx5_0:1 +3 +6 +4096 +80 of 10000 +4 \/ 4 +23000 \/ 7670$/m);
  assert.match(
    table,
    /^1 suspect:\n {2}node0001 \(rank 1\) loses 2% of datagrams to 2 peers \(80 of 4000\)$/m,
  );
  assert.deepEqual(
    json.links.find(({ from, to }) => from === 1 && to === 0),
    { from: 1, to: 0, rail: 0, sent: 2000, lost: 40, lostFull: 20, latency: 4, bandwidth: 7667, attempts: 2 },
  );
  // The first map is of loss, and this is its shade for 1% to 10%.
  const cells = /fill="#dc4a26" d="([^"]*)"/.exec(svg)![1].match(/M\d+ \d+/g);
  assert.deepEqual(cells, ["M0 1", "M2 1"]);
});

test("names stay text in all three", async () => {
  const hostile = '<a>&"\x1b[2J\n\u202e\uffff', clean = '<a>&"\ufffd[2J\ufffd\ufffd\ufffd';
  const hello = () => ({ hostname: hostile, cards: [{ ...madeUpCard(0), device: hostile }] });
  const { table, json, svg } = await outputs({
    size: 3,
    hello,
    wire: (from) => from === 1 && { dead: true },
  });
  assert.equal(json.ranks[1].hostname, clean);
  assert.ok(table.includes(`  ${clean} (rank 1) `));
  for (const text of [table, svg]) assert.doesNotMatch(text, /[^\P{C}\n]/u);
  assert.deepEqual(new Set(svg.match(/(?<=<)\w+/g)), new Set(["svg", "title", "rect", "text", "g", "path"]));
  assert.doesNotMatch(svg, /&(?!#\d+;)/);
});

test("the table and the plot stay small with 1,024 ranks and hundreds of suspects", async () => {
  const lives = (rank) => rank % 4 === 3 ? -1 : Infinity;
  const { table, json, svg } = await outputs({ size: 1024 }, { rounds: 3, lives });
  assert.deepEqual([json.suspects.length, json.links.length, json.ranks[3].hostname], [256, 3 * 768, null]);
  assert.match(table, /2304 of 589056[^]*\n {2}and 236 more/);
  assert.ok(table.split("\n").length < 30 && svg.length < 300_000);
});

test("with no working card anywhere there is still a report, and no figure is made up", async () => {
  const none = await outputs({ size: 2, hello: () => ({ cards: [] }) });
  assert.deepEqual([none.json.links, none.json.suspects.length], [[], 2]);
  const dead = await outputs({ size: 2, wire: () => ({ dead: true }) });
  for (const text of [none.table, none.svg, dead.table, dead.svg]) {
    assert.doesNotMatch(text, /NaN|undefined|null/);
  }
});

test("counters that rose or cannot rise are shown, and accuse nobody", async () => {
  const readings = [0, 0, 0];
  const counters = (rank) => [
    {
      card: 0,
      name: "port_rcv_errors",
      value: String(2n ** 60n + BigInt(rank === 1 && 3 * readings[1]++)),
      saturated: false,
    },
    { card: 0, name: "symbol_error", value: "65535", saturated: rank > 0 },
  ];
  const { table, json } = await outputs({ size: 3, counters, wire: (from) => from === 1 && { loss: 0.02 } });
  assert.match(table, /counters: mlx5_0:1 port_rcv_errors \+3, mlx5_0:1 symbol_error saturated\n/);
  assert.match(table, /saturated on node0002 \(rank 2\)\./);
  assert.deepEqual([json.suspects.length, json.ranks[1].counters[0].after], [1, "1152921504606846979"]);
});

test("hosts whose cards share a subnet are named with the settings, even if no link has failed yet", async () => {
  const findings = [{
    id: "shared-subnet",
    severity: "warning",
    message: "ARP",
    remedies: ["sysctl -w a=1"],
  }];
  const { survey, suspects } = await surveyMadeUp({ size: 3, hello: (rank) => rank === 2 && { findings } });
  assert.match(
    formatReport(survey, suspects),
    /subnet on node0002 \(rank 2\),.*\n.*ARP.*\n +\$ sysctl -w a=1/,
  );
});
