import { MAX_DELAY } from "../../util/deadline.ts";
import { integer, optional, readOptions } from "../../util/options.ts";

/** A BeeGFS socket's time-outs in milliseconds. As in BeeGFS, 0 or less stands for the default. */
export interface BeegfsTimeouts {
  /** For the whole of connecting. The default is 9,000, since BeeGFS gives each of three steps 3,000. */
  connect?: number;
  /** For each wait of a send on the peer. When it runs out, the socket fails. The default is 180,000. */
  flowControl?: number;
  /** How long a receive waits in silence before it checks that the peer is alive. The default is 7,500. */
  poll?: number;
}

const DEFAULTS: Required<BeegfsTimeouts> = { connect: 9000, flowControl: 180_000, poll: 7500 };
const timeout = optional(integer(-MAX_DELAY, MAX_DELAY));

/** @internal Checks the given time-outs, and takes the others from `base`. */
export function resolveTimeouts(
  given: unknown,
  base: Required<BeegfsTimeouts> = DEFAULTS,
): Required<BeegfsTimeouts> {
  const checked = readOptions("timeouts", { connect: timeout, flowControl: timeout, poll: timeout }, given);
  const resolve = (name: keyof BeegfsTimeouts): number => {
    const value = checked[name] ?? base[name];
    return value > 0 ? value : DEFAULTS[name];
  };
  return Object.freeze({
    connect: resolve("connect"),
    flowControl: resolve("flowControl"),
    poll: resolve("poll"),
  });
}
