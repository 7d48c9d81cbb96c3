import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { Agent, fetch } from "../../adapters/http/mod.ts";
import { whole } from "../support/environment.ts";
import { start, test } from "../support/http.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";
import "../support/transport.ts";

const ENDINGS = {
  abort: ({ controller }) => controller.abort(),
  destroy: ({ agent }) => agent.destroy(),
  close: ({ server }) => server.close(),
  shutdown: ({ server }) => void server.shutdown(),
};

const scenarios = fc.record({
  ending: fc.constantFrom(...Object.keys(ENDINGS)),
  size: fc.constantFrom(1, 5000, 200_000),
  streams: fc.boolean(),
  reused: fc.boolean(),
  turns: fc.nat(6),
  microtasks: fc.nat(150),
});

test("whenever an exchange is cut, each reader has the whole body or an error, and all ends", async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(
    scenarios,
    async ({ ending, size, streams, reused, turns, microtasks }) => {
      const bytes = pattern(size);
      const body = () => streams ? ReadableStream.from([bytes.slice(0, 1), bytes.slice(1)]) : bytes;
      const uploads = [];
      const small = { receiveBufferSize: 16384, sendBufferSize: 16384 };
      const server = start(async (request) => {
        const upload = request.bytes().catch(() => undefined);
        uploads.push(upload);
        await upload;
        return new Response(body());
      }, small);
      const agent = new Agent({ keepAlive: true, ...small });
      const controller = new AbortController();
      const post = async (signal) =>
        (await fetch(server.url, { agent, signal, method: "POST", body: body() })).bytes();
      if (reused) await post();
      const download = post(controller.signal).catch((error) => {
        assert.match(`${error.name} ${error.message}`, /^(AbortError|TypeError fetch failed)/);
      });
      for (let i = 0; i < turns; i++) await turn();
      for (let i = 0; i < microtasks; i++) await undefined;
      ENDINGS[ending]({ controller, agent, server });
      outcomes.add(await download === undefined);
      await Promise.all([server.shutdown({ timeout: 600_000 }), server.finished]);
      for (const got of await Promise.all([download, ...uploads])) {
        if (got !== undefined) {
          assertSameBytes(got, bytes);
        }
      }
    },
  );
  await fc.assert(property, { seed: 22, numRuns: whole ? 1000 : 100 });
  assert.equal(outcomes.size, 2);
});
