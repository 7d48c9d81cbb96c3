// Bursts of fetch under a limit of 4 MiB on locked memory. Whichever end has the large buffers runs out first.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, fetch, serve } from "../../adapters/http/mod.ts";

const sized = (receiveBufferSize) => ({ receiveBufferSize, sendBufferSize: 4096 });

async function burst(name, client, server) {
  await using listening = serve({ port: 0, ...server }, async ({ url }) => new Response(await sleep(1, url)));
  const agent = new Agent({ keepAlive: true, ...client });
  const urls = Array.from({ length: 200 }, (_, i) => `http://192.0.2.1:${listening.addr.port}/${i}`);
  const results = await Promise.allSettled(
    urls.map(async (url) => await (await fetch(url, { agent })).text() === url),
  );
  const failure = results.find(({ reason }) => reason)?.reason.cause.code;
  console.log(`${name}: ${failure ?? `${results.filter(({ value }) => value).length} answers`}`);
  agent.destroy();
}

process.removeAllListeners("warning");
await burst("client is short", sized(700_000), sized(4096));
await burst("server is short", sized(4096), sized(700_000));
await burst("no room at all", sized(8 << 20), sized(4096));
