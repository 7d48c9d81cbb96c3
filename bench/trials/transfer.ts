// The test of rdmakit/transfer, with the default options.
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { allocateMemory } from "../../mod.ts";
import type { Span } from "../slots.ts";
import { listenAddress, routeTo, type Setting, type Trial } from "./trial.ts";

const BLOCKS_IN_A_CALL = 65_536;

/** Opens one end of transfer-bw. It uses every card, unless the user has chosen one for this end. */
export function openTransfer(setting: Setting): Trial {
  const { job, role, card, slots, watchdog, owned } = setting;
  const memory = owned.use(allocateMemory(slots.length));
  const hostname = role === "server" ? listenAddress(setting) : "";
  const server = role === "server"
    ? owned.use(
      // Its memory holds only the test's pattern, and nobody can write to it.
      listenTransfer({
        hostname: card.chosen ? hostname : undefined,
        port: 0,
        tos: job.tos || undefined,
        allow: () => true,
      }),
    )
    : undefined;
  server?.publish("slots", memory);
  let read: ((span: Span) => Promise<void>) | undefined;

  return {
    offer: { address: server && { hostname, port: server.addr.port } },
    async connect(offer): Promise<void> {
      if (role === "server") return;
      const peer = owned.use(
        await connectTransfer({ ...routeTo(offer, setting), rails: card.chosen ? [] : undefined }),
      );
      const local = peer.register(memory);
      const remote = await peer.open("slots");
      const options = { onProgress: () => void watchdog.progress++ };
      read = async ({ first, count }) => {
        for (let done = 0; done < count; done += BLOCKS_IN_A_CALL) {
          const blocks = Array.from({ length: Math.min(BLOCKS_IN_A_CALL, count - done) }, (_, i) => ({
            localOffset: slots.incoming(0, first + done + i),
            remoteOffset: slots.outgoing(0, first + done + i),
            length: job.size,
          }));
          await remote.read(local, blocks, options);
        }
      };
    },
    bytes: () => memory.bytes,
    async run(span): Promise<number> {
      await watchdog.during(async () => await read?.(span));
      return 0;
    },
  };
}
