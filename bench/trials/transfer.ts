// The test of rdmakit/transfer, with the default options.
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { allocateMemory } from "../../mod.ts";
import type { Span } from "../slots.ts";
import { openListener, routeTo, type Setting, type Trial } from "./trial.ts";

const BLOCKS_IN_A_CALL = 65_536;

/** Opens one end of transfer-bw. It uses every card, unless the user has chosen one for this end. */
export function openTransfer(setting: Setting): Trial {
  const { job, card, slots, watchdog, owned } = setting;
  const memory = owned.use(allocateMemory(slots.length));
  const { listener, offer } = openListener(setting, ({ hostname, ...options }) =>
    // Its memory holds only the test's pattern, and nobody can write to it.
    listenTransfer({ ...options, hostname: card.chosen ? hostname : undefined, allow: () => true }));
  listener?.publish("slots", memory);
  if (listener !== undefined) return { offer, bytes: () => memory.bytes };
  let read: (span: Span) => Promise<void>;

  return {
    offer,
    async connect(theirs): Promise<void> {
      const peer = owned.use(
        await connectTransfer({ ...routeTo(theirs, setting), rails: card.chosen ? [] : undefined }),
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
    run: (span) => watchdog.during(() => read(span)),
  };
}
