import { MAX_DELAY } from "../../util/deadline.ts";
import { integer, optional, readOptions, type ShapeOf } from "../../util/options.ts";
import { BINDING, type Binding, keepAlive, TARGET, type Target } from "../kit/options.ts";
import { secret } from "../kit/secret.ts";
import { transport, type TransportOptions } from "../kit/transport.ts";
import { LARGEST_BUFFER, LEAST_BUFFER } from "./greeting.ts";

/** What each end chooses for itself. */
export interface RpcOptions extends Pick<Target, "tos" | "timeout">, TransportOptions {
  /** The longest body of a call or a reply. The default is 256 MiB, and the lower of the two ends counts. */
  maxMessageSize?: number;
  /** The size of the 12 buffers that an RDMA connection always has. The default is 6 KiB, and the lower of the two ends counts. */
  bufferSize?: number;
  /** Probes the peer after this many idle milliseconds, so that a dead host is noticed. The default, true, is 5,000. */
  keepAlive?: boolean | number;
  /** What both ends must prove that they know before any call. Otherwise connecting fails with `EACCES`. */
  secret?: string;
}

/** Options of {@link connectRpc}. Its `signal` is for the first connection only. */
export interface ConnectRpcOptions extends RpcOptions, Target {}

/** Options of {@link listenRpc}. A call that would pass a limit waits. */
export interface ListenRpcOptions extends RpcOptions, Binding {
  /** The clients that may be connected. Further ones are refused. The default is 1,024. */
  maxClients?: number;
  /** The calls that are being served, for all clients. The default is 4,096. */
  maxCalls?: number;
  /** The unanswered calls of one client. The default is 256, or a quarter of `maxCalls` if that is less. */
  maxCallsPerClient?: number;
  /** The bytes of long bodies and of expected and unsent replies, for all clients. The default is 2 GiB. */
  maxBytes?: number;
  /** The same for one client. The default is a quarter of `maxBytes`. */
  maxBytesPerClient?: number;
  /** Disconnects a client that has kept a body or a reply waiting for this many milliseconds. The default is 30,000. */
  stallTimeout?: number;
  /** Hears of each client that was refused or has failed, and of each handler's throw, which otherwise goes to the log. */
  onError?: Binding["onError"];
}

/** @internal The options, checked and with their defaults. */
export type ClientSettings = ConnectRpcOptions & Required<Omit<RpcOptions, "tos" | "secret">>;
/** @internal */
export type ServerSettings = ListenRpcOptions & Required<Omit<ListenRpcOptions, keyof Binding | "secret">> & {
  timeout: number;
};

const DEFAULT_MESSAGE_SIZE = 256 << 20;

const COMMON = {
  maxMessageSize: optional(integer(0, 2 ** 32 - 1)),
  bufferSize: optional(integer(LEAST_BUFFER, LARGEST_BUFFER), 6 * 1024),
  // A client too, since a call has no time limit of its own.
  keepAlive: optional(keepAlive, 5000),
  secret,
  transport,
};

const CLIENT = { ...TARGET, ...COMMON } satisfies ShapeOf<ConnectRpcOptions>;

const SERVER = {
  ...BINDING,
  ...COMMON,
  maxClients: optional(integer(1), 1024),
  maxCalls: optional(integer(1)),
  maxCallsPerClient: optional(integer(1, 0xffff)),
  maxBytes: optional(integer(1)),
  maxBytesPerClient: optional(integer(1)),
  stallTimeout: optional(integer(1, MAX_DELAY), 30_000),
} satisfies ShapeOf<ListenRpcOptions>;

/** @internal */
export function clientSettings(options: ConnectRpcOptions): ClientSettings {
  const given = readOptions("connectRpc", CLIENT, options);
  return { ...given, maxMessageSize: given.maxMessageSize ?? DEFAULT_MESSAGE_SIZE };
}

/** @internal The limits that are left out follow those that are given, so that the longest body always fits. */
export function serverSettings(options: ListenRpcOptions): ServerSettings {
  const given = readOptions("listenRpc", SERVER, options);
  const least = Math.max(1, given.maxMessageSize ?? 1);
  const share = optional(integer(least))(given.maxBytesPerClient, "maxBytesPerClient");
  const maxBytes = optional(integer(share ?? least))(given.maxBytes, "maxBytes") ??
    Math.max(2 ** 31, 4 * (share ?? 2 * least));
  const maxBytesPerClient = share ?? Math.max(least, Math.floor(maxBytes / 4));
  const maxCalls = given.maxCalls ?? Math.max(4096, 4 * (given.maxCallsPerClient ?? 0));
  return {
    ...given,
    maxCalls,
    maxCallsPerClient: given.maxCallsPerClient ?? Math.min(256, Math.ceil(maxCalls / 4)),
    maxBytes,
    maxBytesPerClient,
    maxMessageSize: Math.min(given.maxMessageSize ?? DEFAULT_MESSAGE_SIZE, maxBytesPerClient),
  };
}
