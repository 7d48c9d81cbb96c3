// The control messages of Valkey's RDMA transport, as `src/rdma.c` of the server has them.

import { RdmaError } from "../../util/error.ts";
import { RemoteRegion } from "../../verbs/mod.ts";

/** @internal Every control message is a send of this many bytes: big-endian, and zero where unused. */
export const CONTROL_LENGTH = 32;

/** @internal The longest buffer that a server may announce. Valkey's `rdma-rx-size` goes up to 16 MiB. */
export const MAX_BUFFER_LENGTH = 2 ** 30;

/** `ValkeyRdmaOpcode`, less `SetClientFeature`: there is no feature to set. */
const OPCODES = { features: 0, keepalive: 2, buffer: 3 } as const;

/** @internal A question about features or its answer, a sign of life, or a buffer that the peer may fill. */
export type Control =
  | { type: "features"; selector: number }
  | { type: "keepalive" }
  | { type: "buffer"; buffer: RemoteRegion };

/** @internal The error for a server that has done `what`. */
export function protocolError(what: string): RdmaError {
  return new RdmaError(`The server ${what}. Check that this is the rdma-port of a Valkey server`, {
    code: "EPROTO",
    operation: "valkey",
  });
}

/** @internal */
export function encodeControl(control: Control): Uint8Array {
  const view = new DataView(new ArrayBuffer(CONTROL_LENGTH));
  view.setUint16(0, OPCODES[control.type]);
  if (control.type === "features") view.setUint16(2, control.selector);
  if (control.type === "buffer") {
    view.setBigUint64(16, control.buffer.address);
    view.setUint32(24, control.buffer.length);
    view.setUint32(28, control.buffer.rkey);
  }
  return new Uint8Array(view.buffer);
}

/** @internal Throws `EPROTO` for anything but a sound message. */
export function decodeControl(bytes: Uint8Array): Control {
  if (bytes.length !== CONTROL_LENGTH) {
    throw protocolError(`sent a control message of ${bytes.length} bytes, not ${CONTROL_LENGTH}`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, CONTROL_LENGTH);
  const opcode = view.getUint16(0);
  if (opcode === OPCODES.features) return { type: "features", selector: view.getUint16(2) };
  if (opcode === OPCODES.keepalive) return { type: "keepalive" };
  if (opcode !== OPCODES.buffer) throw protocolError(`sent a control message with the opcode ${opcode}`);
  const address = view.getBigUint64(16);
  const length = view.getUint32(24);
  const rkey = view.getUint32(28);
  if (length === 0 || length > MAX_BUFFER_LENGTH) {
    throw protocolError(`announced a buffer of ${length} bytes, not of 1 to ${MAX_BUFFER_LENGTH}`);
  }
  if (address + BigInt(length) > 2n ** 64n) throw protocolError("announced a buffer beyond 64 bits");
  return { type: "buffer", buffer: new RemoteRegion({ address, rkey, length }) };
}
