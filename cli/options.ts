// What the commands share for reading their arguments. A parser throws InvalidArgumentError, which
// commander turns into one line and main.ts into exit code 2.

import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { unmapIpv4 } from "../util/ip-text.ts";
import { integerBetween } from "./numbers.ts";

export { interruptSignal } from "./interrupt.ts";
export { addModes } from "./modes.ts";
export { durationUpTo, integerBetween, parseDuration, parseSize, sizeBetween } from "./numbers.ts";
export { formatSize, formatTable, printJson, ProgressLine, writeOutput } from "./output.ts";

/** A mistake in the command line that only shows after parsing. It ends in one line and exit code 2. */
export class UsageError extends Error {
  override name = "UsageError";
}

/** A peer as the user typed it. */
export interface Address {
  hostname: string;
  port?: number;
}

/** The values of the options that {@linkcode addSharedOptions} adds. */
export interface SharedOptions {
  device?: string;
  /** The port of the device, from `--ib-port` or from `--device NAME:PORT`. */
  ibPort?: number;
  gidIndex?: number;
  bind?: string;
  port?: number;
  tos?: number;
  json?: boolean;
  /** For `readSecret`. */
  secretFile?: string;
}

export const parsePort: (text: string) => number = integerBetween(0, 65535);

/** Parses `host`, `host:7471`, `192.0.2.1:7471`, `fd00::1` or `[fd00::1]:7471`. */
export function parseAddress(typed: string): Address {
  const text = typed.trim();
  if (isIPv6(text)) return { hostname: unmapIpv4(text) };
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|(\w[\w.-]*))(?::(\d+))?$/.exec(text) ?? [];
  const hostname = bracketed !== undefined && isIPv6(bracketed) ? unmapIpv4(bracketed) : plain;
  if (hostname === undefined) {
    throw new InvalidArgumentError("Expected an address, such as host, host:7471 or [fd00::1]:7471.");
  }
  // The C library would read 192.0.2.010 as 192.0.2.8, and 192.0.2 as 192.0.0.2.
  if (/^\d+(\.\d+)+$/.test(hostname) && isIP(hostname) === 0) {
    throw new InvalidArgumentError(
      "Expected an IPv4 address of four numbers up to 255, with no leading zeros.",
    );
  }
  if (port === undefined) return { hostname };
  if (Number(port) > 65535) throw new InvalidArgumentError("Expected a port from 0 to 65535.");
  return { hostname, port: Number(port) };
}

function isIPv6(text: string): boolean {
  return isIP(text.replace(/%[\w.-]+$/, "")) === 6;
}

/** Parses a name or an IP address that may not have a port. */
export function parseHostname(text: string): string {
  const { hostname, port } = parseAddress(text);
  if (port !== undefined) throw new InvalidArgumentError("Expected an address without a port.");
  return hostname;
}

/** Refuses a number in the place of a host. It is a port, or a part of the option before it. */
export function checkHost(host: Address | undefined): void {
  if (host === undefined || !/^[1-9]\d{0,6}$/.test(host.hostname)) return;
  throw new UsageError(
    `${host.hostname} is not a host. A port is given with --port, and an option's value is one word`,
  );
}

/** Writes an address in the form that {@linkcode parseAddress} reads. */
export function formatAddress({ hostname, port }: Address): string {
  if (port === undefined) return hostname;
  return `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
}

const parseIbPort = integerBetween(1, 255);

/** Moves the port of `mlx5_0:1`, as UCX and NCCL write it, or of iproute2's `mlx5_0/1`, to `ibPort`. */
function splitDevice(command: Command): void {
  const { device = "", ibPort } = command.opts<SharedOptions>();
  const [, name, digits] = /^([^,]+)[:/](\d+)$/.exec(device.trim()) ?? [];
  if (name === undefined) return;
  const port = Number(digits);
  if (port < 1 || port > 255) {
    command.error(`The ports of a device go from 1 to 255, so there is no ${device}`);
  }
  if (port !== (ibPort ?? port)) command.error(`Two ports are given: ${device} and --ib-port ${ibPort}`);
  command.setOptionValue("device", name).setOptionValue("ibPort", port);
}

/** The one port that an address, `--port` and their like agree on, if any names one. */
export function onePort(...given: (number | undefined)[]): number | undefined {
  const [port, other] = new Set(given.filter((each) => each !== undefined));
  if (other !== undefined) throw new UsageError(`Two ports are given: ${port} and ${other}`);
  return port;
}

/** Holds `--port` against the port of each address on the command line. */
function checkPorts(command: Command): void {
  const values = [...command.processedArgs, ...Object.values(command.opts())];
  onePort(...values.map((value) => value?.port), command.opts<SharedOptions>().port);
}

/** An option that takes a list. Given again, it adds to the list. */
export function listOption<T>(flags: string, description: string, parse: (text: string) => T[]): Option {
  return new Option(flags, `${description}; may be repeated`)
    .argParser((text, earlier: T[] = []) => [...new Set([...earlier, ...parse(text)])]);
}

const SHARED_OPTIONS: Record<keyof SharedOptions, () => Option> = {
  device: () => new Option("-d, --device <name>", "RDMA device, such as mlx5_0, or mlx5_0:1 with its port"),
  ibPort: () => new Option("--ib-port <n>", "port of the device").argParser(parseIbPort),
  gidIndex: () =>
    new Option("-g, --gid-index <n>", "entry of the port's GID table").argParser(integerBetween(0, 65535)),
  bind: () => new Option("--bind <address>", "local IP address").argParser(parseHostname),
  port: () => new Option("-p, --port <port>", "port to listen on or connect to").argParser(parsePort),
  tos: () => new Option("--tos <n>", "type of service, 0 to 255").argParser(integerBetween(0, 255)),
  json: () => new Option("--json", "print JSON"),
  secretFile: () => new Option("--secret-file <file>", "what both ends must know (default: $RDMAKIT_SECRET)"),
};

/** Adds options that mean the same in every command. None has a default. */
export function addSharedOptions(command: Command, ...names: (keyof SharedOptions)[]): Command {
  for (const name of names) command.addOption(SHARED_OPTIONS[name]());
  if (names.includes("device")) command.hook("preAction", splitDevice);
  if (names.includes("port")) command.hook("preAction", checkPorts);
  return command;
}

/** Ends a command's help with whole command lines. */
export function addExamples(command: Command, ...lines: string[]): Command {
  const heading = lines.length === 1 ? "Example" : "Examples";
  return command.addHelpText("after", `\n${heading}:\n${lines.map((line) => `  ${line}`).join("\n")}`);
}
