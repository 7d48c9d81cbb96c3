import { swap32 } from "../../ffi/runtime/call.ts";
import { checkCreated, checkReleased } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import { checkInteger, describe } from "../../util/check.ts";
import {
  boolean,
  type Check,
  type Checked,
  integer,
  oneOf,
  optional,
  readOptions,
  type Shape,
  text,
} from "../../util/options.ts";
import { parseIpv4, parseIpv6 } from "../../util/ip-text.ts";
import type { QueuePair } from "./queue-pair.ts";
import { Resource } from "../resource.ts";

/** The two ends of something in a packet. One that is left out matches anything. */
export interface FlowEnds<T> {
  /** The sender's. */
  source?: T;
  /** The receiver's. */
  destination?: T;
}

/** Which packets a queue pair gets. A packet must match every part that is given. */
export interface FlowRule {
  /** `"sniffer"` copies all of the port's traffic, and the defaults take what no rule has. Those three take no parts. */
  type?: "normal" | "sniffer" | "all-default" | "multicast-default";
  /** Rules with lower numbers are tried first. The default is 0. */
  priority?: number;
  /** MAC addresses such as `"02:00:00:00:00:01"`, the EtherType and the 12-bit VLAN id. */
  ethernet?: FlowEnds<string> & { etherType?: number; vlan?: number };
  /** Addresses, or networks such as `"192.0.2.0/24"`. */
  ipv4?: FlowEnds<string>;
  /** Addresses, or networks such as `"fd00::/64"`. */
  ipv6?: FlowEnds<string>;
  /** TCP ports. */
  tcp?: FlowEnds<number>;
  /** UDP ports. */
  udp?: FlowEnds<number>;
  /** Drops the packets instead. */
  drop?: boolean;
  /** Lets later rules see the packets too. */
  passOn?: boolean;
}

const TYPES = {
  "normal": c.IBV_FLOW_ATTR_NORMAL,
  "sniffer": c.IBV_FLOW_ATTR_SNIFFER,
  "all-default": c.IBV_FLOW_ATTR_ALL_DEFAULT,
  "multicast-default": c.IBV_FLOW_ATTR_MC_DEFAULT,
};

/** A name that was misspelt and passed over would match every packet. */
function part<T, S extends Shape>(end: Check<T>, more?: S): Check<(FlowEnds<T> & Checked<S>) | undefined> {
  const shape = { source: optional(end), destination: optional(end), ...more };
  return optional((value, name) => readOptions(name, shape, value) as FlowEnds<T> & Checked<S>);
}

const RULE = {
  type: optional(oneOf("normal", "sniffer", "all-default", "multicast-default"), "normal"),
  priority: optional(integer(0, 0xffff), 0),
  ethernet: part(text(), { etherType: optional(integer(0, 0xffff)), vlan: optional(integer(0, 0xfff)) }),
  ipv4: part(text()),
  ipv6: part(text()),
  tcp: part(integer(0, 0xffff)),
  udp: part(integer(0, 0xffff)),
  drop: optional(boolean),
  passOn: optional(boolean),
};

type Spec = c.Struct & { type: number; size: number };

function labelled<T extends Spec>(spec: T, type: number): T {
  return Object.assign(spec, { type, size: spec.bytes.length });
}

/** The header declares these fields as plain integers, but cards read them in network order. */
function network16(value: number): number {
  return swap32(value) >>> 16;
}

function ethernetSpec({ source, destination, etherType, vlan }: NonNullable<FlowRule["ethernet"]>): Spec {
  const spec = labelled(new c.ibv_flow_spec_eth(), c.IBV_FLOW_SPEC_ETH);
  for (const [field, text] of [["src_mac", source], ["dst_mac", destination]] as const) {
    if (text === undefined) continue;
    if (!/^[0-9a-f]{2}([:-][0-9a-f]{2}){5}$/i.test(text)) {
      throw new TypeError(`${describe(text)} is not a MAC address`);
    }
    spec.val[field] = Uint8Array.from(text.split(/[:-]/), (byte) => parseInt(byte, 16));
    spec.mask[field].fill(0xff);
  }
  if (etherType !== undefined) [spec.val.ether_type, spec.mask.ether_type] = [network16(etherType), 0xffff];
  if (vlan !== undefined) [spec.val.vlan_tag, spec.mask.vlan_tag] = [network16(vlan), network16(0xfff)];
  return spec;
}

function ipSpec(version: 4 | 6, ends: FlowEnds<string>): Spec {
  const Filter = version === 4 ? c.ibv_flow_ipv4_filter : c.ibv_flow_ipv6_filter;
  const spec = version === 4
    ? labelled(new c.ibv_flow_spec_ipv4(), c.IBV_FLOW_SPEC_IPV4)
    : labelled(new c.ibv_flow_spec_ipv6(), c.IBV_FLOW_SPEC_IPV6);
  for (const [field, text] of [["src_ip", ends.source], ["dst_ip", ends.destination]] as const) {
    if (text === undefined) continue;
    const [, host = "", prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? [];
    const address = version === 4 ? parseIpv4(host) : parseIpv6(host);
    if (address === undefined) {
      throw new TypeError(`${describe(text)} is not an IPv${version} address or network`);
    }
    const bits = checkInteger("A prefix length", Number(prefix ?? 8 * address.length), 0, 8 * address.length);
    const mask = address.map((_, i) => 0xff00 >> Math.max(0, Math.min(8, bits - 8 * i)));
    spec.val.bytes.set(address.map((byte, i) => byte & mask[i]), Filter.offsetOf(field));
    spec.mask.bytes.set(mask, Filter.offsetOf(field));
  }
  return spec;
}

function portSpec(type: number, ends: FlowEnds<number>): Spec {
  const spec = labelled(new c.ibv_flow_spec_tcp_udp(), type);
  for (const [field, port] of [["src_port", ends.source], ["dst_port", ends.destination]] as const) {
    if (port !== undefined) [spec.val[field], spec.mask[field]] = [network16(port), 0xffff];
  }
  return spec;
}

function encodeRule(rule: FlowRule, port: number): Uint8Array {
  const { type, priority, ethernet, ipv4, ipv6, tcp, udp, drop, passOn } = readOptions(
    "createFlow",
    RULE,
    rule,
  );
  if ((ipv4 && ipv6) || (tcp && udp)) {
    throw new TypeError("No packet is both ipv4 and ipv6, or both tcp and udp");
  }
  const specs = [
    ethernet && ethernetSpec(ethernet),
    ipv4 && ipSpec(4, ipv4),
    ipv6 && ipSpec(6, ipv6),
    tcp && portSpec(c.IBV_FLOW_SPEC_TCP, tcp),
    udp && portSpec(c.IBV_FLOW_SPEC_UDP, udp),
    drop && labelled(new c.ibv_flow_spec_action_drop(), c.IBV_FLOW_SPEC_ACTION_DROP),
  ].filter((spec): spec is Spec => Boolean(spec));
  const attr = new c.ibv_flow_attr();
  attr.type = TYPES[type];
  if (type !== "normal" && specs.length > 0) {
    throw new TypeError(`A rule of type ${describe(type)} takes no parts`);
  }
  attr.priority = priority;
  attr.port = port;
  attr.num_of_specs = specs.length;
  attr.flags = passOn ? c.IBV_FLOW_ATTR_FLAGS_DONT_TRAP : 0;
  attr.size = specs.reduce((size, spec) => size + spec.size, c.ibv_flow_attr.size);
  return Uint8Array.from([attr, ...specs].flatMap((part) => [...part.bytes]));
}

/** A rule that steers packets to a queue pair (`ibv_flow`), for as long as it is open. */
export class Flow extends Resource {
  /** @internal */
  constructor(qp: QueuePair, rule: FlowRule) {
    const encoded = encodeRule(rule, qp.port);
    if (qp.type !== "raw" && qp.type !== "ud") {
      throw new TypeError("Only a raw or UD queue pair takes flow rules");
    }
    const handle = checkCreated(c.ibv_create_flow(qp.handle, encoded), {
      operation: "ibv_create_flow",
      action: `create a ${rule.type ?? "normal"} flow rule`,
      causes: {
        EOPNOTSUPP: `${qp.pd.device.name} does not support that kind of rule`,
        EPERM: "that needs CAP_NET_RAW",
      },
    });
    super("flow", handle, [qp]);
  }

  /** @internal */
  protected release(handle: number): void {
    checkReleased(c.ibv_destroy_flow(handle), "ibv_destroy_flow");
  }
}
