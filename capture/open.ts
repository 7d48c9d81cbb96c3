// Finds devices and ports, chooses a source and opens it.
import { RdmaError } from "../util/error.ts";
import { listDirectory, readSystemFile } from "../ffi/libc/system.ts";
import { integer, oneOf, optional, readOptions, type ShapeOf, text } from "../util/options.ts";
import { type Device, listDevices, openDevice, type Port } from "../verbs/mod.ts";
import { Capture } from "./capture.ts";
import { createFilter } from "./source/filter.ts";
import { MAX_SNAP_LENGTH } from "./link-type.ts";
import { openFile, openInterface } from "./source/pcap.ts";
import type { Source } from "./source/source.ts";
import { VerbsSource } from "./source/verbs.ts";

/** Options of {@link openCaptureFile}. */
export interface CaptureFileOptions {
  /** A tcpdump expression. It needs libpcap, and sees the bytes beyond the snap length too. */
  filter?: string;
  /** The most bytes to report of a packet. 0 means the default: 10,000 on a device, and all that a file has. */
  snapLength?: number;
}

/** Options of {@link openCapture}. */
export interface CaptureOptions extends CaptureFileOptions {
  /** The device and port, such as `"mlx5_0:2"`. A name alone means port 1. The default is the first active port. */
  device?: string;
  /** The source. The default is `"netdev"` for a software device and `"verbs"` for a card. */
  via?: "verbs" | "netdev";
  /** The packets that the ring holds. The default is 512 via verbs and 2,048 via netdev. */
  slots?: number;
  /** `"host"` leaves a card's clock unused, for one that is not set or to poll faster. The default is `"auto"`. */
  timestamps?: "auto" | "host";
}

/** A port to capture on. Only opening it shows whether its card can sniff. */
export interface CaptureDevice {
  /** What to give {@link openCapture}, such as `"mlx5_0:1"`. */
  readonly name: string;
  /** What its packets start with. */
  readonly linkType: "ethernet" | "infiniband";
  /** The source that is chosen by default. */
  readonly via: "verbs" | "netdev";
  /** The network interface under it, if there is one. */
  readonly interface: string | undefined;
  /** Whether it carries traffic. */
  readonly active: boolean;
}

/** libpcap's slot size, which holds a jumbo frame. */
const SLOT_SIZE = 10_000;

const FILE_OPTIONS = { filter: optional(text()), snapLength: optional(integer(0, MAX_SNAP_LENGTH)) };

const OPTIONS = {
  ...FILE_OPTIONS,
  device: optional(text()),
  via: optional(oneOf("verbs", "netdev")),
  slots: optional(integer(1, 2 ** 20)),
  timestamps: optional(oneOf("auto", "host"), "auto"),
} satisfies ShapeOf<CaptureOptions>;

function defaultVia(device: Device): "verbs" | "netdev" {
  return device.hardware.software ? "netdev" : "verbs";
}

/** The lowest GID belongs to the interface itself, and later ones may belong to VLANs on it. */
function interfaceOf(device: Device, port: Port): string | undefined {
  if (port.linkLayer !== "ethernet") return undefined;
  const root = `/sys/class/infiniband/${device.name}`;
  return device.gids(port.number).find((gid) => gid.interface !== undefined)?.interface ??
    readSystemFile(`${root}/parent`) ?? listDirectory(`${root}/device/net`)?.[port.number - 1];
}

function findPort(device: Device, given: string): Port {
  const ports = device.ports();
  const wanted = /^\d*$/.test(given) ? Number(given) || 1 : NaN;
  const port = ports.find(({ number }) => number === wanted);
  if (port !== undefined) return port;
  const known = ports.length === 1 ? "only port 1" : `ports 1 to ${ports.length}`;
  throw new RdmaError(
    `Cannot capture on ${device.name}:${given}: there is no such port. ${device.name} has ${known}`,
    {
      code: "ENODEV",
      operation: "ibv_query_port",
    },
  );
}

/** The filter comes second because it depends on the link type. */
function withFilter(source: Source, expression: string | undefined): Capture {
  try {
    return new Capture(source, createFilter(expression, source.linkType));
  } catch (error) {
    source.close();
    throw error;
  }
}

/** Every port of every device that this process may open (`pcap_findalldevs`). */
export function listCaptureDevices(): CaptureDevice[] {
  return listDevices().flatMap(({ name }) => {
    try {
      using device = openDevice(name);
      return device.ports().map((port) => ({
        name: `${name}:${port.number}`,
        linkType: port.linkLayer,
        via: defaultVia(device),
        interface: interfaceOf(device, port),
        active: port.state === "active",
      }));
    } catch (error) {
      // A container often sees all of the host's cards but may open only its own.
      if (error instanceof RdmaError && error.operation === "ibv_open_device") return [];
      throw error;
    }
  });
}

/**
 * Starts capturing on a port, which needs CAP_NET_RAW. Packets gather in the ring from now on.
 *
 * @example
 * ```ts
 * import { formatPacket, openCapture } from "rdmakit";
 *
 * using capture = openCapture({ device: "mlx5_0", filter: "udp dst port 4791" });
 * await capture.loop((packet) => console.log(formatPacket(packet)), { count: 100 });
 * ```
 */
export function openCapture(options: CaptureOptions = {}): Capture {
  const checked = readOptions("openCapture", OPTIONS, options);
  const { device: named, via, slots, timestamps, filter } = checked;
  const snapLength = checked.snapLength || SLOT_SIZE;
  const slotSize = Math.max(SLOT_SIZE, snapLength);
  if ((slots ?? 0) * slotSize >= 2 ** 31) {
    throw new RangeError(`${slots} slots of ${slotSize} bytes are more than the 2 GiB that a ring may have`);
  }
  const [deviceName, ...portText] = named?.split(":") ?? [];
  const device = openDevice(deviceName);
  let source: Source | undefined;
  try {
    const port = named === undefined ? device.port() : findPort(device, portText.join(":"));
    const settings = { name: `${device.name}:${port.number}`, snapLength, slotSize, slots };
    if ((via ?? defaultVia(device)) === "verbs") {
      source = new VerbsSource(device, port, { ...settings, timestamps });
    } else {
      const netdev = interfaceOf(device, port);
      if (netdev === undefined) {
        throw new RdmaError(
          `Cannot capture on ${settings.name} via netdev: it has no Ethernet interface. Capture via "verbs" instead`,
          { code: "ENODEV", operation: "ibv_query_gid_ex" },
        );
      }
      const active = port.state === "active";
      source = openInterface(netdev, { ...settings, active, iwarp: device.transport === "iwarp" });
    }
  } finally {
    if (!(source instanceof VerbsSource)) device.close();
  }
  return withFilter(source, filter);
}

/**
 * Opens a pcap or pcapng file through libpcap (`pcap_open_offline`). `"-"` is standard input. Reads block.
 *
 * @example
 * ```ts
 * import { decodePacket, openCaptureFile } from "rdmakit";
 *
 * using capture = openCaptureFile("roce.pcap");
 * for await (const packet of capture) console.log(decodePacket(packet).ack?.kind);
 * ```
 */
export function openCaptureFile(path: string, options: CaptureFileOptions = {}): Capture {
  text()(path, "path");
  const { filter, snapLength } = readOptions("openCaptureFile", FILE_OPTIONS, options);
  return withFilter(openFile(path, snapLength || MAX_SNAP_LENGTH), filter);
}
