// The baselines of the c folder, as loops.
import { Library } from "../../ffi/runtime/library.ts";
import { cString } from "../../ffi/mod.ts";
import type { Device } from "../../mod.ts";
import type { Loop } from "./loop.ts";

/** The file that they are compiled into. */
export const BASELINES = "librdmakit-baselines.so";

/** It is found through LD_LIBRARY_PATH. */
export const baselines: Library = new Library([BASELINES], 'Run the test through "rdmakit bench --overhead"');

const open = baselines.bind("baseline_open", ["pointer", "pointer", "i32"], "pointer");
const run = baselines.bind("baseline_run", ["pointer", "i32"], "void");
const verify = baselines.bind("baseline_verify", ["pointer"], "void");
const openEnd = baselines.bind("end_open", ["pointer"], "pointer");
const endNumber = baselines.bind("end_number", ["pointer"], "u32");
const connectEnd = baselines.bind("end_connect", ["pointer", "i32", "u32", "u32"], "void");
const runEcho = baselines.bind("echo_run", ["pointer", "pointer", "i32"], "void");

/** One end of a connection in C. Its first packet has the number 0. */
export class End {
  readonly handle: number;
  readonly qpNumber: number;
  readonly psn = 0;
  readonly #gidIndex: number;

  constructor(device: Device) {
    this.handle = openEnd(cString(device.name));
    this.qpNumber = endNumber(this.handle);
    this.#gidIndex = device.gid().index;
  }

  /** Two that are connected to each other. */
  static pair(device: Device): [End, End] {
    const a = new End(device);
    const b = new End(device);
    a.connect(b);
    b.connect(a);
    return [a, b];
  }

  connect(peer: { qpNumber: number; psn: number }): void {
    connectEnd(this.handle, this.#gidIndex, peer.qpNumber, peer.psn);
  }
}

/** A loop of c/loops.c, by its name there. */
export function loop(device: Device, name: string): Loop {
  const handle = open(cString(name), cString(device.name), device.gid().index);
  return { run: (requests) => run(handle, requests), verify: () => verify(handle) };
}

export function echo(device: Device): Loop {
  const [client, server] = End.pair(device);
  return { run: (rounds) => runEcho(client.handle, server.handle, rounds) };
}
