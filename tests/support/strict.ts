// The controls of the strict stand-in. tests/fixtures/strict/README.md describes its devices and behaviour.

import { Errno } from "../../ffi/runtime/errno.ts";
import { libibverbs } from "../../ffi/runtime/library.ts";
import { cString } from "../../ffi/runtime/memory.ts";

/** The stand-in's devices, in the order that it lists them. */
export const PROFILES = [
  "mlx5_0",
  "mlx5_1",
  "mlx4_0",
  "irdma0",
  "bnxt_re0",
  "siw0",
  "efa_0",
  "erdma0",
  "mana_0",
  "cxgb4_0",
  "irdma1",
] as const;
export type Profile = typeof PROFILES[number];

const KINDS = ["list", "context", "pd", "mr", "mw", "channel", "cq", "qp", "srq", "ah", "flow"] as const;
export type Kind = typeof KINDS[number];

/** A verb by its name in the manual, such as `ibv_reg_mr` or `ibv_post_send`. */
export type Verb = `ibv_${string}`;

const PORT_EVENTS = {
  PORT_ACTIVE: 9,
  PORT_ERR: 10,
  LID_CHANGE: 11,
  PKEY_CHANGE: 12,
  SM_CHANGE: 13,
  CLIENT_REREGISTER: 17,
  GID_CHANGE: 18,
};
const FORK_STATUSES = { disabled: 0, enabled: 1, unneeded: 2 };
const LOC_LEN_ERR = 1;

const native = {
  reset: libibverbs.bind("strict_reset", [], "void"),
  listDevices: libibverbs.bind("strict_list_devices", ["pointer"], "void"),
  live: libibverbs.bind("strict_live", ["pointer"], "i32"),
  pause: libibverbs.bind("strict_pause", [], "void"),
  resume: libibverbs.bind("strict_resume", [], "void"),
  settle: libibverbs.bind("strict_settle", [], "i32"),
  fail: libibverbs.bind("strict_fail", ["pointer", "i32", "i32"], "i32"),
  calls: libibverbs.bind("strict_calls", ["pointer"], "i32"),
  requests: libibverbs.bind("strict_requests", ["pointer"], "i32"),
  injectFrame: libibverbs.bind("strict_inject_frame", ["pointer", "i32", "pointer", "i32"], "i32"),
  injectError: libibverbs.bind("strict_inject_error", ["pointer", "i32", "i32", "i32"], "i32"),
  portEvent: libibverbs.bind("strict_port_event", ["pointer", "i32", "i32"], "i32"),
  setPkey: libibverbs.bind("strict_set_pkey", ["pointer", "i32", "u32", "i32"], "i32"),
  deviceFatal: libibverbs.bind("strict_device_fatal", ["pointer"], "i32"),
  setForkStatus: libibverbs.bind("strict_set_fork_status", ["i32"], "void"),
};

function known(result: number, what: string): number {
  if (result < 0) throw new TypeError(`The stand-in does not know ${what}`);
  return result;
}

/** The state is the whole process's, so each lasting change returns its undoing, for `using`. */
export const strict = {
  /** Resumes the card and restores ports, device list, fork status, planned failures and counts. Objects stay. */
  reset(): void {
    native.reset();
  },

  /** Lists only these devices, in this order. */
  listDevices(names: readonly Profile[]): Disposable {
    native.listDevices(cString(names.join(",")));
    return { [Symbol.dispose]: () => native.listDevices(null) };
  },

  /** How many objects of each kind are alive. */
  live(): Record<Kind, number> {
    const entries = KINDS.map((kind) => [kind, known(native.live(cString(kind)), kind)]);
    return Object.fromEntries(entries);
  },

  /** Stops the card: posting works, but nothing is carried out or flushed. */
  pause(): Disposable {
    native.pause();
    return { [Symbol.dispose]: () => native.resume() };
  },

  resume(): void {
    native.resume();
  },

  /** Carries out all that can be done now, even while paused. Returns how many sends still wait for a peer. */
  settle(): number {
    return native.settle();
  },

  /** Makes the `nth` call of a verb from now fail, once. */
  fail(verb: Verb, code: keyof typeof Errno, nth = 1): Disposable {
    known(native.fail(cString(verb), nth, Errno[code]), verb);
    return { [Symbol.dispose]: () => void native.fail(cString(verb), 0, 0) };
  },

  /** How often a verb has been called. */
  calls(verb: Verb): number {
    return known(native.calls(cString(verb)), verb);
  },

  /** How many requests have been accepted. `signalled` and `inlined` are among the sends. */
  requests(): { sends: number; signalled: number; inlined: number; receives: number } {
    const count = (kind: string): number => known(native.requests(cString(kind)), kind);
    return {
      sends: count("sends"),
      signalled: count("signalled"),
      inlined: count("inlined"),
      receives: count("receives"),
    };
  },

  /** How many regions have been registered with relaxed ordering. */
  relaxedRegions(): number {
    return native.requests(cString("relaxed"));
  },

  /** A frame arrives, before this returns. Returns the number of receives it used: 0 means it was dropped. */
  injectFrame(device: Profile, frame: Uint8Array, port = 1): number {
    return known(native.injectFrame(cString(device), port, frame, frame.length), `${device}:${port}`);
  },

  /** Each sniffer's next receive fails; `fatal` fails its queue pair too. Returns how many did. */
  injectError(device: Profile, { port = 1, status = LOC_LEN_ERR, fatal = false } = {}): number {
    return known(native.injectError(cString(device), port, status, Number(fatal)), `${device}:${port}`);
  },

  /** Raises an event in every open context. `PORT_ERR` takes the port down and `PORT_ACTIVE` brings it up. */
  portEvent(device: Profile, type: keyof typeof PORT_EVENTS, port = 1): void {
    known(native.portEvent(cString(device), port, PORT_EVENTS[type]), `${device}:${port}`);
  },

  /** Replaces the partition keys of an InfiniBand port, which has four slots. */
  setPkeys(device: Profile, keys: number[], port = 1): Disposable {
    const set = (table: number[]) =>
      [0, 1, 2, 3].forEach((i) => known(native.setPkey(cString(device), port, i, table[i] ?? 0), device));
    set(keys);
    return { [Symbol.dispose]: () => set([0xffff]) };
  },

  /** Kills the contexts that are open on a device. Those opened later work. */
  deviceFatal(device: Profile): void {
    known(native.deviceFatal(cString(device)), device);
  },

  /** Sets what `ibv_is_fork_initialized` reports. */
  setForkStatus(status: keyof typeof FORK_STATUSES): Disposable {
    native.setForkStatus(FORK_STATUSES[status]);
    return { [Symbol.dispose]: () => native.setForkStatus(FORK_STATUSES.unneeded) };
  },
};
