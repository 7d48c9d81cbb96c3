// A packet as one line, of text or of JSON.
import { decodePacket } from "./decode.ts";
import type { DecodedAck, DecodedManagement, DecodedPacket } from "./decoded.ts";
import { hex } from "./header-reader.ts";
import { wireLengths } from "../erf.ts";
import type { Packet } from "../packet.ts";

const PROTOCOLS = { "roce-v1": "RoCEv1", "roce-v2": "RoCEv2", "infiniband": "IB" };
const MARKS = { ce: "ECN-CE", fecn: "FECN", becn: "BECN" };

/** A damaged file can hold a time that no Date can. */
function dateOf({ seconds }: Packet): Date {
  return new Date(seconds >= 0 && seconds < 253_402_300_800 ? seconds * 1000 : 0);
}

function pad(value: number, digits: number): string {
  return String(value).padStart(digits, "0");
}

function timeOfDay(packet: Packet): string {
  const date = dateOf(packet);
  return `${pad(date.getHours(), 2)}:${pad(date.getMinutes(), 2)}:${pad(date.getSeconds(), 2)}.${
    pad(packet.nanoseconds, 9)
  }`;
}

function describeAck({ kind, msn, reason, delay }: DecodedAck, alone: boolean): string {
  if (kind === "nak") return ` NAK (${reason}) msn ${msn}`;
  if (kind === "rnr-nak") return ` RNR NAK (${reason}, retry in ${delay} ms) msn ${msn}`;
  return kind === "reserved" ? ` reserved syndrome msn ${msn}` : `${alone ? "" : " ACK"} msn ${msn}`;
}

function describeManagement(management: DecodedManagement): string {
  const { localId, remoteId, port, qpNumber, psn, reason } = management;
  let text = ` ${management.class} ${management.message}`;
  if (management.class !== "CM") text += ` attribute ${hex(management.attribute, 4)}`;
  if (reason !== undefined) text += ` (${reason})`;
  if (port !== undefined) text += ` port ${port}`;
  if (qpNumber !== undefined) text += ` for qp ${qpNumber}`;
  if (psn !== undefined) text += ` from psn ${psn}`;
  if (localId !== undefined) text += ` id ${hex(localId, 8)}`;
  if (remoteId !== undefined) text += ` peer-id ${hex(remoteId, 8)}`;
  return text;
}

function describeTransport(decoded: DecodedPacket): string {
  const { opcodeName = "", sourceQpNumber, queueKey, remote, atomic, ack, management, payloadLength } =
    decoded;
  let text = ` ${opcodeName} qp ${decoded.qpNumber} psn ${decoded.psn}`;
  if (management !== undefined) return text + describeManagement(management);
  if (queueKey !== undefined) text += ` from qp ${sourceQpNumber} qkey ${hex(queueKey)}`;
  if (remote !== undefined) {
    text += ` addr ${hex(remote.address)} rkey ${hex(remote.rkey)} len ${remote.length}`;
  }
  if (ack !== undefined) text += describeAck(ack, opcodeName.endsWith("_ACK"));
  for (const [name, value] of Object.entries(atomic ?? {})) text += ` ${name} ${value}`;
  if (decoded.immediate !== undefined) text += ` imm ${hex(decoded.immediate)}`;
  if (decoded.invalidateKey !== undefined) text += ` invalidate ${hex(decoded.invalidateKey)}`;
  if (payloadLength) text += ` payload ${payloadLength}`;
  if (decoded.solicited) text += " solicited";
  return decoded.ackRequest ? `${text} ack-req` : text;
}

/** The line that `rdmakit sniff` prints for a packet, in local time and without a newline. */
export function formatPacket(packet: Packet): string {
  const decoded = decodePacket(packet);
  const { protocol, content, source, vlan, problem } = decoded;
  let line = timeOfDay(packet);
  if (source !== undefined) line += ` ${source} > ${decoded.destination}`;
  if (decoded.tunnel !== undefined) line += ` in ${decoded.tunnel}`;
  if (vlan !== undefined) line += ` vlan ${vlan}`;
  if (protocol !== "other") line += ` ${PROTOCOLS[protocol]}`;
  else if (content !== undefined) line += ` ${content}`;
  line += decoded.opcode === undefined ? ` length ${wireLengths(packet).length}` : describeTransport(decoded);
  for (const mark of decoded.congestion ?? []) line += ` ${MARKS[mark]}`;
  return problem === undefined ? line : `${line} [${problem.kind}: ${problem.detail}]`;
}

/** @internal The line of `rdmakit sniff --json`. 64-bit values are hexadecimal strings. */
export function formatPacketAsJson(packet: Packet): string {
  const time = `${dateOf(packet).toISOString().slice(0, -4)}${pad(packet.nanoseconds, 9)}Z`;
  const { length, captured } = wireLengths(packet);
  const record = { time, length, capturedLength: captured, ...decodePacket(packet) };
  return JSON.stringify(record, (_, value: unknown) => typeof value === "bigint" ? hex(value) : value);
}
