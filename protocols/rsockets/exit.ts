// No kernel sends what a process leaves in its send buffers, as it does for TCP. So the process does, as it exits.

/** @internal */
export interface Deliverer {
  /** Takes one step each time that it is resumed, with no event loop, until nothing is left to deliver. */
  deliverAtExit(): Iterator<void>;
}

/** How long an exit waits for peers that are behind. */
const PATIENCE_MS = 1000;

const open = new Set<Deliverer>();
let listening = false;

function deliverAll(): void {
  const deadline = performance.now() + PATIENCE_MS;
  let deliveries = [...open].map((stream) => stream.deliverAtExit());
  while (deliveries.length > 0 && performance.now() < deadline) {
    deliveries = deliveries.filter((delivery) => !delivery.next().done);
  }
}

/** @internal Returns the function that lets go of the stream. */
export function deliverAtExit(stream: Deliverer): () => void {
  // Ahead of the listener with which a Worker closes its connections.
  if (!listening) process.prependListener("exit", deliverAll);
  listening = true;
  open.add(stream);
  return () => open.delete(stream);
}
