// The two sources that libpcap reads: a network interface and a saved file.
import { errno, errnoName, errnoText } from "../../ffi/runtime/errno.ts";
import { sleep } from "../../util/deadline.ts";
import { RdmaError } from "../../util/error.ts";
import { addressOf, cString, readString } from "../../ffi/runtime/memory.ts";
import * as c from "../../ffi/pcap/functions.ts";
import { PacketReader, type Time } from "../../ffi/pcap/data-path.ts";
import { readable } from "../../ffi/event-loop/watch.ts";
import { describe } from "../../util/check.ts";
import { compile } from "./filter.ts";
import { erfTime } from "../erf.ts";
import { DATA_LINKS, type LinkType, linkTypeOf, MAX_SNAP_LENGTH } from "../link-type.ts";
import { Cursor } from "../packet.ts";
import type { CaptureOrigin, LiveSettings, Source } from "./source.ts";
import { NEEDS_NET_RAW } from "./verbs.ts";

/** The kernel's ring is not locked memory, so it can be larger than a card's. */
const DEFAULT_SLOTS = 2048;
/** What the kernel puts in front of a packet in its ring, rounded up. */
const FRAME_HEADER = 96;
const DOWN_CHECK_MS = 100;

const ROCE = "udp dst port 4791 or ether proto 0x8915";

const ACTIVATION_FAILURES: Record<number, [code: string, cause: string]> = {
  [c.PCAP_ERROR_PERM_DENIED]: ["EPERM", NEEDS_NET_RAW],
  [c.PCAP_ERROR_IFACE_NOT_UP]: ["ENETDOWN", 'the interface is down. Bring it up with "ip link set"'],
  [c.PCAP_ERROR_NO_SUCH_DEVICE]: ["ENODEV", "the interface is gone, or is in another network namespace"],
};

function actionOf({ via, name, interface: netdev }: CaptureOrigin): string {
  return via === "file" ? `read ${describe(name)}` : `capture on ${netdev}, the interface of ${name}`;
}

const CONVERT = '"editcap -F nsecpcap FILE NEW"';

/** libpcap's complaint about a file, with the way to one that it reads. Wireshark's tools write more than it does. */
function explainFile(reason: string): string {
  if (/^unknown file format/.test(reason)) {
    return `it is not a pcap or pcapng file. If it is compressed or of another format, convert it with ${CONVERT}`;
  }
  if (/no Interface Description/.test(reason)) {
    return "it holds no packets: it has no Interface Description Block";
  }
  if (/snapshot length.* different/.test(reason)) {
    return `it joins captures of different snap lengths, which libpcap cannot read. Convert it with ${CONVERT}`;
  }
  if (/type.* different/.test(reason)) {
    return "it joins captures of different link types, or several of raw IP, which libpcap cannot read. Take them " +
      "out one by one, each with its number and type, as in " +
      '"tshark -r FILE -Y frame.interface_id==0 -w - | editcap -F nsecpcap -T ether - NEW"';
  }
  const cause = /^truncated/.test(reason) ? `the file is cut short (${reason})` : reason;
  return `${cause}. If Wireshark reads it, convert it with ${CONVERT}`;
}

/** The bytes before the IP header in the BSDs' link types: loopback in either byte order, and raw. */
const BEFORE_IP: Record<number, number | undefined> = { 0: 4, 108: 4, 14: 0 };

function explainLinkType(number: number): string {
  const size = BEFORE_IP[number];
  const cut = "editcap -F nsecpcap -L -C";
  return size === undefined
    ? `If a header of N bytes comes before Ethernet, cut it off with "${cut} N -T ether FILE NEW"`
    : `Convert it with "${cut} ${size} -T rawip FILE NEW"`;
}

class PcapSource implements Source {
  readonly origin: CaptureOrigin;
  readonly linkType: LinkType;
  readonly snapLength: number;
  readonly handle: number;
  readonly packet: Cursor;
  readonly failed = 0;
  readonly fd: number;
  ended = false;
  readonly #reader: PacketReader;
  readonly #nanosecondsPerUnit: number;

  constructor(handle: number, origin: CaptureOrigin, snapLength: number) {
    const number = c.pcap_datalink(handle);
    const linkType = linkTypeOf(number);
    if (linkType === undefined) {
      throw new RdmaError(
        `Cannot ${actionOf(origin)}: its link type is ${number}, and only these are decoded: ${
          Object.keys(DATA_LINKS).join(", ")
        }${origin.via === "file" ? `. ${explainLinkType(number)}` : ""}`,
        { code: "EPROTONOSUPPORT", operation: "pcap_datalink" },
      );
    }
    const size = Math.min(c.pcap_snapshot(handle), MAX_SNAP_LENGTH);
    this.origin = origin;
    this.linkType = linkType;
    this.snapLength = Math.min(snapLength, size);
    this.handle = handle;
    this.fd = origin.via === "file" ? -1 : c.pcap_get_selectable_fd(handle);
    this.#reader = new PacketReader(handle, size);
    this.#nanosecondsPerUnit = c.pcap_get_tstamp_precision(handle) === c.PCAP_TSTAMP_PRECISION_NANO
      ? 1
      : 1000;
    this.packet = new Cursor({ buffer: this.#reader.buffer, count: 1, size }, this, this);
  }

  advance(): boolean {
    const reader = this.#reader;
    const result = this.ended ? 0 : reader.read();
    if (result === 1) this.packet.moveTo(0, 0, reader.captured, reader.length);
    else if (result === c.PCAP_ERROR_BREAK) this.ended = true;
    else if (result < 0) throw this.#readError();
    return result === 1;
  }

  /** A file can hold more than a second's worth of nanoseconds. */
  timeOf(): Time {
    const { buffer, captured } = this.#reader;
    const recorded = this.linkType === "erf" ? erfTime(new Uint8Array(buffer, 0, captured)) : undefined;
    if (recorded !== undefined) return recorded;
    const fraction = this.#reader.nanoseconds * this.#nanosecondsPerUnit;
    return { seconds: this.#reader.seconds + Math.floor(fraction / 1e9), nanoseconds: fraction % 1e9 };
  }

  wait(signal: AbortSignal): Promise<void> {
    // The removal of an interface that is down wakes nobody, so libpcap asks to be called now and then.
    const down = c.pcap_get_required_select_timeout(this.handle) !== 0;
    return down ? sleep(DOWN_CHECK_MS, signal) : readable(this.fd, { signal });
  }

  arm(): void {}

  dropped(): number | "unknown" {
    const counts = new c.pcap_stat();
    return this.fd >= 0 && c.pcap_stats(this.handle, counts) === 0 ? counts.ps_drop : "unknown";
  }

  close(): void {
    c.pcap_close(this.handle);
  }

  #readError(): RdmaError {
    const reason = readString(c.pcap_geterr(this.handle));
    const cause = this.fd < 0 ? explainFile(reason) : reason;
    const code = this.fd < 0 ? "EBADMSG" : /disappeared|went down/.test(reason) ? "ENODEV" : "EIO";
    return new RdmaError(`Cannot ${actionOf(this.origin)}: ${cause}`, { code, operation: "pcap_next_ex" });
  }
}

function adopt(handle: number, make: () => Source): Source {
  try {
    return make();
  } catch (error) {
    c.pcap_close(handle);
    throw error;
  }
}

/** @internal Captures RoCE from a network interface, or all TCP under an iWARP device. */
export function openInterface(
  netdev: string,
  settings: LiveSettings & { iwarp: boolean; active: boolean },
): Source {
  const { name, active, slotSize, slots = DEFAULT_SLOTS } = settings;
  const origin: CaptureOrigin = { via: "netdev", name, interface: netdev, timestamps: "kernel", active };
  const message = new ArrayBuffer(c.PCAP_ERRBUF_SIZE);
  const handle = c.pcap_create(cString(netdev), message);
  function fail(operation: string, result: number, reason: string): never {
    const [code, cause] = ACTIVATION_FAILURES[result] ?? ["EIO", reason];
    throw new RdmaError(`Cannot ${actionOf(origin)}: ${cause}`, { code, operation });
  }
  function check(operation: string, result: number): void {
    if (result < 0) fail(operation, result, readString(c.pcap_geterr(handle)));
  }
  if (handle === 0) fail("pcap_create", -1, readString(addressOf(message)));
  return adopt(handle, () => {
    c.pcap_set_snaplen(handle, slotSize);
    c.pcap_set_buffer_size(handle, Math.min(slots * (slotSize + FRAME_HEADER), 2 ** 31 - 1));
    // Otherwise the kernel holds packets back for a timer, and the last ones before Ctrl-C would be lost.
    c.pcap_set_immediate_mode(handle, 1);
    c.pcap_set_tstamp_precision(handle, c.PCAP_TSTAMP_PRECISION_NANO);
    check("pcap_activate", c.pcap_activate(handle));
    if (c.pcap_setnonblock(handle, 1, message) < 0) {
      fail("pcap_setnonblock", -1, readString(addressOf(message)));
    }
    const source = new PcapSource(handle, origin, settings.snapLength);
    const wanted = settings.iwarp ? "tcp" : ROCE;
    const program = compile(
      handle,
      source.linkType === "ethernet" ? `${wanted} or (vlan and (${wanted}))` : "",
    );
    const result = c.pcap_setfilter(handle, program);
    c.pcap_freecode(program);
    check("pcap_setfilter", result);
    return source;
  });
}

/** @internal Opens a pcap or pcapng file. */
export function openFile(path: string, snapLength: number): Source {
  const origin: CaptureOrigin = { via: "file", name: path, timestamps: "file" };
  const message = new ArrayBuffer(c.PCAP_ERRBUF_SIZE);
  const handle = c.pcap_open_offline_with_tstamp_precision(
    cString(path),
    c.PCAP_TSTAMP_PRECISION_NANO,
    message,
  );
  if (handle !== 0) return adopt(handle, () => new PcapSource(handle, origin, snapLength));
  const number = errno();
  const reason = readString(addressOf(message));
  const cause = number !== 0
    ? errnoText(number)
    : /^truncated/.test(reason)
    ? "the file is empty or cut short within its header"
    : explainFile(reason);
  throw new RdmaError(`Cannot ${actionOf(origin)}: ${cause}`, {
    code: number === 0 ? "EBADMSG" : errnoName(number),
    operation: "pcap_open_offline",
  });
}
