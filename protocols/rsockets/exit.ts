// No kernel sends what a process leaves in its send buffers, as it does for TCP. So the process does, as it exits.
import type { Connection } from "../../connection/mod.ts";
import { ignore } from "../../util/waiter.ts";
import type { StreamMachine } from "./machine.ts";

/** How long an exit waits for peers that are behind. */
const PATIENCE_MS = 1000;

const open = new Set<() => Iterator<void>>();
let listening = false;

function deliverAll(): void {
  const deadline = performance.now() + PATIENCE_MS;
  let deliveries = [...open].map((start) => start());
  while (deliveries.length > 0 && performance.now() < deadline) {
    deliveries = deliveries.filter((delivery) => !delivery.next().done);
  }
}

/** @internal `prepare` tells the machine whether the direction has ended. Returns the function that lets go of it. */
export function deliverAtExit(
  connection: Connection,
  machine: StreamMachine,
  prepare: () => void,
): () => void {
  // Promises settle no more, so it polls by hand and sees no completions.
  function* deliver(): Generator<void> {
    const { outgoing } = machine;
    prepare();
    if (outgoing.undelivered === 0 && (machine.isWriting || machine.endDelivered)) return;
    machine.hurried = true;
    while (connection.isOpen && !machine.peerLeft) {
      machine.flush();
      if (outgoing.unsent === 0) break;
      yield connection.poll();
    }
    connection.shutdown().catch(ignore);
    while (connection.closeInfo === undefined) yield connection.poll();
  }
  // Ahead of the listener with which a Worker closes its connections.
  if (!listening) process.prependListener("exit", deliverAll);
  listening = true;
  open.add(deliver);
  return () => open.delete(deliver);
}
