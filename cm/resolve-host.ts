import type { LookupAddress } from "node:dns";
import { if_nametoindex } from "../ffi/libc/functions.ts";
import { cString } from "../ffi/runtime/memory.ts";
import { abortable } from "../util/abort.ts";
import { checkChoice, checkInteger, checkSignal, describe } from "../util/check.ts";
import { RdmaError } from "../util/error.ts";
import { formatIpv6, isMappedIpv4, parseIpv4, parseIpv6 } from "../util/ip-text.ts";
import { type Address, FAMILIES, hostBytes } from "./address.ts";

/** @internal */
export interface ResolveHostOptions {
  port: number;
  /** Only addresses of this family. With `"ib"` the host name must be a GID. */
  family?: Address["family"];
  signal?: AbortSignal;
}

const LOOPBACK = [{ family: "ipv4", hostname: "127.0.0.1" }, { family: "ipv6", hostname: "::1" }] as const;

function scopeIdOf(scope: string, hostname: string): number {
  if (/^\d+$/.test(scope)) return checkInteger("The scope", Number(scope), 0, 2 ** 32 - 1);
  const index = if_nametoindex(cString(scope));
  if (index !== 0) return index;
  throw new RdmaError(`Cannot resolve ${hostname}: there is no interface "${scope}". "ip link" lists them`, {
    code: "ENODEV",
    operation: "if_nametoindex",
  });
}

/** @internal The address that `hostname` spells out, or undefined if it is a name. It needs no lookup. */
export function parseHost(hostname: string, { port, family }: ResolveHostOptions): Address | undefined {
  if (typeof hostname !== "string" || hostname === "") {
    throw new TypeError(`hostname must be a name or an address, not ${describe(hostname)}`);
  }
  checkInteger("port", port, 0, 0xffff);
  if (family !== undefined) checkChoice("family", family, FAMILIES);
  if (family === "ib") return { family, hostname: formatIpv6(hostBytes(family, hostname)), port };
  const [, text, scope] = /^([^%]*)(?:%(.+))?$/s.exec(hostname.replace(/^\[(.*)\]$/s, "$1")) ?? [];
  const ipv6 = parseIpv6(text ?? "");
  // This is how an IPv4 address looks as a GID, and the connection manager finds no route to it in that form.
  if (ipv6 !== undefined && isMappedIpv4(ipv6)) {
    return parseHost(ipv6.subarray(12).join("."), { port, family });
  }
  const found = ipv6 !== undefined ? "ipv6" : parseIpv4(hostname) !== undefined ? "ipv4" : undefined;
  if (found === undefined) return undefined;
  if (family !== undefined && family !== found) {
    throw new TypeError(`${hostname} is not an address of the family "${family}"`);
  }
  if (ipv6 === undefined) return { family: found, hostname, port };
  const scopeId = scope === undefined ? 0 : scopeIdOf(scope, hostname);
  return { family: found, hostname: formatIpv6(ipv6), port, ...(scopeId !== 0 && { scopeId }) };
}

function lookupError(hostname: string, cause: unknown): RdmaError {
  const { name, code } = cause as { name?: string; code?: string };
  const failure = (code: string, reason: string): RdmaError =>
    new RdmaError(`Cannot resolve ${hostname}: ${reason}`, { code, operation: "getaddrinfo", cause });
  if (name === "NotCapable" || code === "EPERM" || code === "EACCES") {
    return failure(
      "EACCES",
      "this process may not look up names. Run Deno with --allow-net, or give an address",
    );
  }
  const reason = code === "EAI_AGAIN" ? "no name server answered" : "no such host is known";
  return failure("ENOTFOUND", `${reason}. Check the name, or give the address of its RDMA interface`);
}

/** @internal Every address of a host, in the resolver's order. There is at least one. */
export async function resolveHost(hostname: string, options: ResolveHostOptions): Promise<Address[]> {
  const { port, family, signal } = options;
  checkSignal(signal);
  const literal = parseHost(hostname, options);
  if (literal !== undefined) return [literal];
  // Deno's resolver would need a permission that RDMA does not.
  if (hostname === "localhost") {
    return LOOPBACK.filter((each) => each.family === (family ?? each.family)).map((each) => ({
      ...each,
      port,
    }));
  }

  const found = await abortable<LookupAddress[]>(signal, (resolve, reject) => {
    const fail = (cause: unknown): void => reject(lookupError(hostname, cause));
    const options = { all: true, family: family === undefined ? 0 : family === "ipv4" ? 4 : 6 } as const;
    try {
      // Loaded only now, which keeps importing quick.
      process.getBuiltinModule("node:dns").lookup(
        hostname,
        options,
        (error, all) => error ? fail(error) : resolve(all),
      );
    } catch (error) {
      fail(error);
    }
  });
  const addresses = [...new Set(found.map(({ address }) => address))]
    .flatMap((text) => parseHost(text, { port }) ?? [])
    .filter((address) => family === undefined || address.family === family);
  if (addresses.length === 0) throw lookupError(hostname, new Error("The resolver gave no address"));
  return addresses;
}
