import type { Connection } from "../../connection/mod.ts";
import { StallTimer } from "../../util/stall.ts";
import { type MachineParts, StreamMachine } from "./machine.ts";

/** @internal What a stream is given beside its connection. */
export type StreamParts = Omit<MachineParts, "wire">;

/** How long a direction keeps memory that it has no use for. */
const QUIET_MS = 1000;

/** @internal A machine that posts on `connection`. `onCompleted` runs after it has handled each completion. */
export function machineOn(
  connection: Connection,
  parts: StreamParts,
  onCompleted: () => void,
): StreamMachine {
  function completed(): void {
    machine.completed();
    onCompleted();
  }
  // A connection that takes no requests is ending already, and will say why.
  const failed = (error: unknown): void => void (connection.isOpen && connection.fail(error));
  const quiet: StallTimer = new StallTimer({
    timeout: QUIET_MS,
    isWaiting: () => connection.isOpen,
    onStall: () => machine.shrink() || quiet.start(),
  });
  const machine = new StreamMachine({
    ...parts,
    wire: {
      write(block, offset, length, remote, remoteOffset, immediate) {
        connection.writeAt(block.region, block.offset + offset, length, remote, remoteOffset, { immediate })
          .then(completed, failed);
      },
      send: (bytes) => void connection.send(bytes).then(completed, failed),
      onLoad: () => quiet.start().progress(),
    },
  });
  return machine;
}
