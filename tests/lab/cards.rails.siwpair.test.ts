import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as here from "../support/environment.ts";
import { barrier, isServer } from "../support/pair.ts";
import { run, until } from "../support/process.ts";
import { stock, succeeded } from "../support/stock_peers.ts";

for (const [index, card] of [here, here.secondCard!].entries()) {
  test(`card ${index} carries stock rping to the other host, on its own wire`, async () => {
    assert.equal(card.deviceName, `${here.onIwarp ? "siw" : "rxe"}${index}`);
    assert.equal(card.address, `${["192.0.2", "198.51.100"][index]}.${here.hostIndex + 1}`);
    const received = () => Number(readFileSync(`/sys/class/net/${card.interfaceName}/statistics/rx_bytes`));
    const before = received();
    const flags = `-V -C 2 -S 20000 -p ${7100 + index}`;
    await using server = isServer ? stock(`rping -s ${flags} -a ${card.address}`) : undefined;
    const listening = async () =>
      (await run("rdma", ["resource", "show", "cm_id"])).stdout.includes("LISTEN");
    if (isServer) await until(listening, "rping to listen");
    await barrier(`listening ${index}`);
    await succeeded(server ?? stock(`rping -c ${flags} -a ${card.peerAddress}`));
    assert.ok(received() - before >= 40_000);
  });
}
