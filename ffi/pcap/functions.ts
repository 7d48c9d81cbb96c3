// The part of libpcap that packet capture uses. The library loads on the first call.
import { Library } from "../runtime/library.ts";
import { struct } from "../runtime/struct.ts";

/** Debian keeps the soname that libpcap had before 1.0. */
export const libpcap: Library = new Library(
  ["libpcap.so.1", "libpcap.so.0.8"],
  'Filters, saved captures and capture from a network interface need it. Install it with "apt install libpcap0.8" ' +
    'or "dnf install libpcap"',
);

export const PCAP_ERRBUF_SIZE = 256;
export const PCAP_NETMASK_UNKNOWN = 0xffff_ffff;
export const PCAP_TSTAMP_PRECISION_NANO = 1;
export const PCAP_ERROR_BREAK = -2;
export const PCAP_ERROR_NO_SUCH_DEVICE = -5;
export const PCAP_ERROR_PERM_DENIED = -8;
export const PCAP_ERROR_IFACE_NOT_UP = -9;
export const DLT_IPV4 = 228;
export const DLT_IPV6 = 229;
export const DLT_EN10MB = 1;
export const DLT_RAW = 12;
export const DLT_LINUX_SLL = 113;
export const DLT_ERF = 197;
export const DLT_INFINIBAND = 247;
export const DLT_LINUX_SLL2 = 276;

/** `tv_usec` holds nanoseconds on a handle that was opened with that precision. */
export const pcap_pkthdr = struct("pcap_pkthdr", {
  ts: { tv_sec: "u64", tv_usec: "u64" },
  caplen: "u32",
  len: "u32",
});

export const bpf_program = struct("bpf_program", {
  bf_len: "u32",
  bf_insns: "pointer",
});

export const pcap_stat = struct("pcap_stat", {
  ps_recv: "u32",
  ps_drop: "u32",
  ps_ifdrop: "u32",
});

export const pcap_create = libpcap.bind("pcap_create", ["pointer", "pointer"], "pointer");
export const pcap_set_snaplen = libpcap.bind("pcap_set_snaplen", ["pointer", "i32"], "i32");
export const pcap_set_buffer_size = libpcap.bind("pcap_set_buffer_size", ["pointer", "i32"], "i32");
export const pcap_set_immediate_mode = libpcap.bind("pcap_set_immediate_mode", ["pointer", "i32"], "i32");
export const pcap_set_tstamp_precision = libpcap.bind("pcap_set_tstamp_precision", ["pointer", "i32"], "i32");
export const pcap_get_tstamp_precision = libpcap.bind("pcap_get_tstamp_precision", ["pointer"], "i32");
export const pcap_activate = libpcap.bind("pcap_activate", ["pointer"], "i32");
export const pcap_setnonblock = libpcap.bind("pcap_setnonblock", ["pointer", "i32", "pointer"], "i32");
export const pcap_get_selectable_fd = libpcap.bind("pcap_get_selectable_fd", ["pointer"], "i32");
export const pcap_get_required_select_timeout = libpcap.bind(
  "pcap_get_required_select_timeout",
  ["pointer"],
  "pointer",
);
export const pcap_open_dead = libpcap.bind("pcap_open_dead", ["i32", "i32"], "pointer");
export const pcap_open_offline_with_tstamp_precision = libpcap.bind(
  "pcap_open_offline_with_tstamp_precision",
  ["pointer", "u32", "pointer"],
  "pointer",
);
export const pcap_datalink = libpcap.bind("pcap_datalink", ["pointer"], "i32");
export const pcap_snapshot = libpcap.bind("pcap_snapshot", ["pointer"], "i32");
export const pcap_stats = libpcap.bind("pcap_stats", ["pointer", "pointer"], "i32");
export const pcap_geterr = libpcap.bind("pcap_geterr", ["pointer"], "pointer");
export const pcap_compile = libpcap.bind(
  "pcap_compile",
  ["pointer", "pointer", "pointer", "i32", "u32"],
  "i32",
);
export const pcap_setfilter = libpcap.bind("pcap_setfilter", ["pointer", "pointer"], "i32");
export const pcap_freecode = libpcap.bind("pcap_freecode", ["pointer"], "void");
export const pcap_close = libpcap.bind("pcap_close", ["pointer"], "void");
