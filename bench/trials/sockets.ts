// The tests on level 3, which do what rstream does: some transfers one way, and then as many back.
import { connectSocket, listenSocket, type Socket } from "../../protocols/mod.ts";
import type { Span } from "../slots.ts";
import { openListener, routeTo, type Setting, type Trial } from "./trial.ts";

/** rstream sets both of its buffers to this size. */
const BUFFERS = { receiveBufferSize: 512 * 1024, sendBufferSize: 512 * 1024 };

/** Opens one end of socket-lat or socket-bw. */
export function openSockets(setting: Setting): Trial {
  const { job, role, slots, watchdog, owned } = setting;
  const { size } = job;
  const { mask } = slots;
  const { listener, offer } = openListener(setting, (options) => listenSocket({ ...options, ...BUFFERS }));
  const bytes = new Uint8Array(new ArrayBuffer(slots.length));
  const outgoing = slots.views(bytes, "outgoing");
  const incoming = slots.views(bytes, "incoming");
  let socket: Socket;

  /** Sends `burst` messages and receives as many, or on the server the other way round, until the span is done. */
  async function exchange({ first, count }: Span, burst: number, stamps: Float64Array): Promise<void> {
    for (let done = 0; done < count; done += burst) {
      const from = first + done;
      const to = from + burst;
      if (role === "client") {
        if (done < stamps.length) stamps[done] = performance.now();
        for (let n = from; n < to; n++, watchdog.progress++) await socket.write(outgoing[n & mask]);
      }
      for (let n = from; n < to; n++) {
        const into = incoming[n & mask];
        for (let filled = 0; filled < size; watchdog.progress++) {
          const length = await socket.read(filled === 0 ? into : into.subarray(filled));
          if (length === null) throw new Error("The peer closed the socket in the middle of the test");
          filled += length;
        }
      }
      if (role === "server") {
        for (let n = from; n < to; n++, watchdog.progress++) await socket.write(outgoing[n & mask]);
      }
    }
  }

  return {
    offer,
    async connect(peer): Promise<void> {
      const opening = listener?.accept() ?? connectSocket({ ...routeTo(peer, setting), ...BUFFERS });
      // By the end the client has read all, and after a failure nothing is worth waiting for.
      socket = owned.adopt(await opening, (opened) => opened.abort());
    },
    bytes: () => bytes,
    run: (span, stamps) =>
      watchdog.during(() => exchange(span, job.test === "socket-lat" ? 1 : span.count, stamps)),
  };
}
