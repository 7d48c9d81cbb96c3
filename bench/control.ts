// What a client and `rdmakit bench --listen` say on their control channel. The client asks, and the server answers.
import type { ChannelOptions } from "../tools/common/control-channel.ts";
import { boolean, integer, oneOf, optional, printableText, record, unchecked } from "../util/options.ts";
import { MACHINE } from "./machine.ts";
import { versionIn } from "./perftest/codec.ts";
import type { Offer } from "./trials/trial.ts";

/** The TCP port of `rdmakit bench --listen`. */
export const DEFAULT_PORT = 18516;

export const CHANNEL: ChannelOptions = {
  protocol: "rdmakit bench",
  timeout: 15_000,
  recognize(text): string | undefined {
    const version = versionIn(text);
    return version && `answers like perftest ${version}. To be its other end, give --perftest and --test`;
  },
};

/** The client's first message. `useDialled` asks the server to use the card and GID of the address that was dialled. */
export const HELLO = { useDialled: boolean };

/** The server's first message. `useDialled` says whether it does. */
export const WELCOME = { useDialled: boolean, machine: record(MACHINE) };

const nothing = (): void => {};

/** The methods of a station that a client may call, and the check of each one's result. A station checks the rest. */
export const RESULTS = {
  open: unchecked<Offer[]>(),
  connect: nothing,
  start: nothing,
  finished: integer(0),
  clientDone: nothing,
  verify: integer(0),
  close: nothing,
  startTool: integer(1, 65535),
  stopTool: printableText(1000),
};

export type Call = keyof typeof RESULTS;

export const REQUEST = {
  id: integer(1),
  call: oneOf(...Object.keys(RESULTS) as Call[]),
  argument: unchecked(),
};

/** It has the id of its request. */
export const ANSWER = { id: integer(1), value: unchecked(), error: optional(printableText(1000)) };
