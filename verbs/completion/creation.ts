import { Errno, errno, systemError } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import { integer, oneOf, optional, readOptions, type ShapeOf } from "../../util/options.ts";
import type { Device } from "../device/device.ts";
import { explainOutOfMemory } from "../device/diagnosis.ts";
import { type CompletionChannel, EventChannel, TimerChannel } from "./channel.ts";
import { WallClock } from "./wall-clock.ts";

/** Options of {@link Device.createCompletionQueue}. */
export interface CompletionQueueOptions {
  /** The completions that it can hold, for good. By default it grows to hold those of all its queue pairs. */
  depth?: number;
  /** The most completions that one `poll` returns. The default is 32. */
  batch?: number;
  /** The interrupt vector of its events. The default is 0. */
  vector?: number;
  /** Stamps each completion, in ticks of the card's clock or in nanoseconds since 1970. Polling is slower with it. */
  timestamps?: "device" | "wall-clock";
}

const OPTIONS = {
  depth: optional(integer(1)),
  batch: optional(integer(1, 65536), 32),
  vector: optional(integer(0), 0),
  timestamps: optional(oneOf("device", "wall-clock")),
} satisfies ShapeOf<CompletionQueueOptions>;

/** @internal Creates the C queue and its channel. */
export function createCompletionQueue(
  device: Device,
  options: CompletionQueueOptions,
): {
  handle: number;
  channel: CompletionChannel;
  batch: number;
  stamped: boolean;
  clock?: WallClock;
  grows: boolean;
} {
  const { depth: exact, batch, vector, timestamps } = readOptions("createCompletionQueue", OPTIONS, options);
  const depth = exact ?? Math.min(device.quirks.cannotResize ? 4096 : 256, device.limits.completionDepth);
  const stamped = timestamps !== undefined;
  const attr = new c.ibv_cq_init_attr_ex();
  attr.cqe = device.checkLimit("depth", depth, 1, device.limits.completionDepth);
  attr.comp_vector = device.checkLimit("vector", vector, 0, device.limits.completionVectors - 1);
  attr.wc_flags = BigInt(c.IBV_WC_STANDARD_FLAGS | c.IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
  const action = `create a completion queue of depth ${depth}`;
  let clock: WallClock | undefined;
  if (stamped) {
    const timeOfDay = timestamps === "wall-clock";
    device.require("timestamps", "completion timestamps", "ibv_create_cq_ex");
    if (timeOfDay && device.hardware.clockKhz === 0) {
      const EOPNOTSUPP = `${device.name} does not say how fast its clock ticks. Use timestamps: "device"`;
      throw systemError(Errno.EOPNOTSUPP, { operation: "ibv_create_cq_ex", action, causes: { EOPNOTSUPP } });
    }
    if (timeOfDay) clock = new WallClock(device);
  }
  let channel: CompletionChannel = new EventChannel(device.handle, action);
  while (true) {
    attr.channel = channel.handle;
    const handle = stamped
      ? c.ibv_create_cq_ex(device.handle, attr)
      : c.ibv_create_cq(device.handle, depth, null, channel.handle, vector);
    if (handle !== 0) return { handle, channel, batch, stamped, clock, grows: exact === undefined };
    const code = errno();
    channel.close();
    if (code !== Errno.EOPNOTSUPP || channel.handle === 0 || !device.quirks.mayLackEvents) {
      throw systemError(code, {
        operation: "ibv_create_cq",
        action,
        causes: { ENOMEM: explainOutOfMemory() },
      });
    }
    channel = new TimerChannel(action);
  }
}
