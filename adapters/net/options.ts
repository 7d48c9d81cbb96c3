// The arguments of node:net's connect and listen.
import type { LookupAddress } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { resolveHost } from "../../cm/resolve-host.ts";
import { coded } from "../../protocols/kit/duplex.ts";
import { describe } from "../../util/check.ts";
import type { RdmaOptions } from "./transport.ts";

/** The options that a client and a server can both give a socket. */
export interface StreamOptions extends RdmaOptions {
  /** Whether our direction stays open after the peer's has ended. The default is false. */
  allowHalfOpen?: boolean;
  /** The bytes that the stream holds in each direction before it pushes back. */
  highWaterMark?: number;
  /** Probes an idle peer, so that a dead host is noticed. By default a server's sockets do. */
  keepAlive?: boolean;
  /** The idle milliseconds before a probe. The default is 5,000. */
  keepAliveInitialDelay?: number;
  /** Has no effect: writes never wait for a timer. */
  noDelay?: boolean;
}

const USE_A_PORT = "Give a port and the address of an RDMA interface";
/** Options of Node, Deno, Bun and our other listeners that restrict or protect, and why each cannot be honoured. */
const UNHONOURED: [names: string[], reason: string][] = [
  [["path", "unix"], `RDMA has no Unix sockets. ${USE_A_PORT}`],
  [["fd", "handle", "cid"], `an RDMA socket has no descriptor, handle or context id. ${USE_A_PORT}`],
  [
    [
      "tls",
      "cert",
      "key",
      "pfx",
      "ca",
      "certFile",
      "keyFile",
      "caCerts",
      "secureContext",
      "SNICallback",
      "requestCert",
    ],
    "nothing would be encrypted. Run node:tls over a socket of rdmakit/net",
  ],
  [["secret"], "only calls and transfers have a secret. Choose clients with allow"],
  [["localPort"], "the connection manager picks the local port. Leave it out"],
];

/** @internal Throws for such an option. Other unknown names pass, since packages hand over their whole configuration. */
export function refuseUnhonoured(options: object): void {
  for (const [names, reason] of UNHONOURED) {
    for (const name of names) {
      const value = (options as Record<string, unknown>)[name];
      if (!value && !(name === "fd" && value === 0)) continue;
      throw coded("ERR_INVALID_ARG_VALUE", new TypeError(`Cannot use the option ${name}: ${reason}`));
    }
  }
}

/** @internal Reads `(options, callback)`, `(port, host, callback)` and `(path, callback)`, with any part left out. */
export function readArguments<T extends object>(args: unknown[]): [options: T, callback?: () => void] {
  const [first, second] = args;
  const last = args.at(-1);
  let options: object = { port: typeof first === "function" ? undefined : first };
  if (typeof first === "object" && first !== null) options = first;
  else if (typeof first === "string" && !(Number(first) >= 0)) options = { path: first };
  else if (typeof second === "string") options = { port: first, host: second };
  refuseUnhonoured(options);
  // Passing over Deno's and Bun's word for the host would open a server on every address.
  if ("hostname" in options && !(options as { host?: string }).host) {
    options = { ...options, host: options.hostname };
  }
  return [options as T, typeof last === "function" ? last as () => void : undefined];
}

/** @internal A port, which may be given as text. */
export function toPort(value: unknown): number {
  const message = `port must be an integer from 0 to 65535, not ${describe(value)}`;
  if (typeof value !== "number" && typeof value !== "string") {
    throw coded("ERR_INVALID_ARG_TYPE", new TypeError(message));
  }
  const port = `${value}`.trim() === "" ? NaN : Number(value);
  if (Number.isInteger(port) && port >= 0 && port <= 0xffff) return port;
  throw coded("ERR_SOCKET_BAD_PORT", new RangeError(message));
}

/** @internal The addresses of a host name. There is at least one. */
export async function lookUp(
  host: string,
  { family, lookup, signal }: { family?: number | string; lookup?: LookupFunction; signal?: AbortSignal },
): Promise<LookupAddress[]> {
  const version = ({ 4: 4, IPv4: 4, 6: 6, IPv6: 6 } as Record<string, 4 | 6 | undefined>)[family ?? 0];
  if (lookup === undefined) {
    const found = await resolveHost(host, { port: 0, family: version && `ipv${version}`, signal });
    return found.map(({ hostname, family, scopeId }) => ({
      address: scopeId ? `${hostname}%${scopeId}` : hostname,
      family: family === "ipv4" ? 4 : 6,
    }));
  }
  const found = await new Promise<string | LookupAddress[]>((resolve, reject) =>
    lookup(
      host,
      { family: version ?? 0, all: true },
      (error, found) => error ? reject(error) : resolve(found),
    )
  );
  const all = Array.isArray(found) ? found : [{ address: found, family: isIP(found) }];
  if (all.length > 0 && all.every(({ address }) => isIP(address))) return all;
  throw coded("ERR_INVALID_IP_ADDRESS", new TypeError(`lookup gave no IP address for ${describe(host)}`));
}
