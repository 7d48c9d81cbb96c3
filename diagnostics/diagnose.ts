import type { WaitOptions } from "../util/abort.ts";
import { checkSignal } from "../util/check.ts";
import { MAX_DELAY, withDeadline } from "../util/deadline.ts";
import { RdmaError } from "../util/error.ts";
import { instance, integer, optional, readOptions, type ShapeOf, text } from "../util/options.ts";
import { addressesOf } from "../verbs/device/addresses.ts";
import { type Device, openDevice } from "../verbs/device/device.ts";
import { findSharedSubnets } from "../verbs/device/shared-subnets.ts";
import { connectedLoopback } from "./connected-loopback.ts";
import { checkDevices, checkOperations, explainNoDevices, explainSharedSubnet } from "./device-checks.ts";
import { describeDevices, type DeviceDescription } from "./devices.ts";
import { addAddress, ASK_DRIVER, failure, type Finding, type FindingId, passed, warning } from "./finding.ts";
import { loopback } from "./loopback.ts";
import { checkPort } from "./port-checks.ts";
import {
  checkAddressDaemon,
  checkConnectionManager,
  checkFastCalls,
  checkFfi,
  checkLibraries,
  checkLockedMemory,
  LOCKED_MEMORY_REMEDIES,
} from "./process-checks.ts";

/** Options of {@link diagnose}. */
export interface DiagnoseOptions extends WaitOptions {
  /** Check only this device. By default all are checked, and the transfer uses the one that `openDevice()` opens. */
  device?: string;
  /** The port for the transfer. The default is the first active one. */
  port?: number;
  /** The slot of the GID for the transfer. The default is the one that a queue pair would choose. */
  gidIndex?: number;
  /** The milliseconds that the transfer may take. The default is 10,000. */
  timeout?: number;
}

/** The result of {@link diagnose}. */
export interface HostDiagnosis {
  /** Whether RDMA works: no finding is an error. */
  readonly ok: boolean;
  /** The device that was tested, if it came to that. */
  readonly device?: string;
  /** The result of every check, in order. The last is always that of the transfer. */
  readonly findings: readonly Finding[];
}

const OPTIONS = {
  device: optional(text()),
  port: optional(integer(1, 255)),
  gidIndex: optional(integer(0, 0xffff)),
  timeout: optional(integer(1, MAX_DELAY), 10_000),
  signal: optional(instance(AbortSignal)),
} satisfies ShapeOf<DiagnoseOptions>;

function isError({ severity }: Finding): boolean {
  return severity === "error";
}

/** A fault of a card or port that is not under test does not stop RDMA. */
function soften(finding: Finding): Finding {
  return isError(finding) ? { ...finding, severity: "warning" } : finding;
}

function checkPorts(device: DeviceDescription, tested: boolean, options: DiagnoseOptions): Finding[] {
  const chosen = options.port ?? device.defaultPort;
  if (tested && !device.ports.some(({ number }) => number === chosen)) {
    return [noSuch(`${device.name} has no port ${chosen}`)];
  }
  return device.ports.flatMap((port) =>
    tested && port.number === chosen
      ? checkPort(device, port, options.gidIndex)
      : checkPort(device, port).map(soften)
  );
}

function noSuch(message: string): Finding {
  return failure("no-such-device", message, [{ command: "rdmakit devices", note: "lists what there is" }]);
}

/** The findings on devices and ports, and the device for the transfer if there is one. */
function checkHardware(options: DiagnoseOptions): { findings: Finding[]; tested?: DeviceDescription } {
  let devices: DeviceDescription[];
  try {
    devices = describeDevices({ device: options.device });
  } catch (error) {
    if (!(error instanceof RdmaError)) throw error;
    return { findings: [describeDevices().length === 0 ? explainNoDevices() : noSuch(error.message)] };
  }
  if (devices.length === 0) return { findings: [explainNoDevices()] };
  const open = devices.filter(({ problem }) => problem === undefined);
  const tested = options.device === undefined ? open.find((device) => device.default) : open[0];
  if (tested === undefined) {
    const ports = open.flatMap((device) => device.ports.flatMap((port) => checkPort(device, port)));
    return { findings: [...checkDevices(devices), ...ports] };
  }
  const ports = open.flatMap((device) => checkPorts(device, device === tested, options));
  const subnets = findSharedSubnets()
    .filter((subnet) => open.some(({ name }) => subnet.devices.includes(name)))
    .map(explainSharedSubnet);
  return { findings: [...checkDevices(devices).map(soften), ...ports, ...subnets], tested };
}

async function transfer(
  device: Device,
  { name, ports }: DeviceDescription,
  options: { port?: number; gidIndex?: number; signal: AbortSignal },
): Promise<Finding> {
  if (device.transport !== "iwarp") {
    return passed("transfer", `${name} ${await loopback(device, options)}`, [name]);
  }
  const { gids, interface: link } = ports[device.port(options.port).number - 1];
  const address = addressesOf(gids).find(({ linkLocal }) => !linkLocal)?.hostname;
  if (address !== undefined) {
    return passed("transfer", `${name} ${await connectedLoopback(address, options.signal)}`, [name]);
  }
  const message =
    `No transfer was tried: iWARP connects only by IP address, and this process sees none on ${name}`;
  return warning("transfer-not-tried", message, [addAddress(link)], [name]);
}

async function checkTransfer(
  tested: DeviceDescription,
  { port, gidIndex, timeout, signal }: DiagnoseOptions & { timeout: number },
): Promise<Finding[]> {
  const { name } = tested;
  const findings: Finding[] = [];
  try {
    using device = openDevice(name);
    findings.push(checkFastCalls(device), ...checkOperations(device));
    const limit = {
      timeout,
      signal,
      operation: "diagnose",
      message: `Nothing completed within ${timeout} ms`,
    };
    const result = await withDeadline(
      limit,
      (signal) => transfer(device, tested, { port, gidIndex, signal }),
    );
    findings.push(result);
  } catch (error) {
    signal?.throwIfAborted();
    if (!(error instanceof RdmaError)) throw error;
    const remedies = error.message.includes("locked-memory") ? LOCKED_MEMORY_REMEDIES : [ASK_DRIVER];
    const message = `A transfer from ${name} to itself failed. ${error.message}`;
    findings.push(failure("transfer-failed", message, remedies, [name]));
  }
  return findings;
}

/**
 * Finds out whether RDMA works for this process, and if not, why. It checks every layer from the libraries to the
 * ports, and ends with a transfer from a card to itself whose bytes it compares. A fault is a finding, not an
 * exception, even with no library installed. This is what `rdmakit doctor` prints.
 *
 * @example
 * ```ts
 * import { diagnose } from "rdmakit";
 *
 * const { findings } = await diagnose();
 * for (const { severity, message } of findings) if (severity !== "ok") console.error(message);
 * ```
 */
export async function diagnose(options: DiagnoseOptions = {}): Promise<HostDiagnosis> {
  const settings = readOptions("diagnose", OPTIONS, options);
  checkSignal(settings.signal);

  const notTried = warning("transfer-not-tried", "No transfer was tried", [
    { command: "rdmakit doctor", note: "after mending the errors above" },
  ]);
  const noFfi = checkFfi();
  if (noFfi !== undefined) return { ok: false, findings: [noFfi, notTried] };

  const findings = checkLibraries();
  const hasLibraries = findings.every(({ severity }) => severity === "ok");
  const { findings: hardware, tested } = checkHardware(settings);
  findings.push(...hardware);
  // Without a device that opens and can connect, librdmacm fails for that reason and tells nothing new.
  const count = (wanted: FindingId): number =>
    hardware.filter(({ id }) => id === wanted).flatMap(({ devices }) => devices).length;
  if (hasLibraries && count("devices") > count("datagrams-only")) {
    findings.push(checkConnectionManager(), ...checkAddressDaemon());
  }
  findings.push(checkLockedMemory());
  if (tested === undefined || findings.some(isError)) findings.push(notTried);
  else findings.push(...await checkTransfer(tested, settings));
  return { ok: tested !== undefined && !findings.some(isError), device: tested?.name, findings };
}
