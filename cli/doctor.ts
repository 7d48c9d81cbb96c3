import process from "node:process";
import type { Command } from "commander";
import { diagnose, type HostDiagnosis } from "../diagnostics/diagnose.ts";
import type { Finding } from "../diagnostics/finding.ts";
import {
  addExamples,
  addSharedOptions,
  durationUpTo,
  integerBetween,
  type SharedOptions,
} from "./options.ts";
import { plural, printJson } from "./output.ts";
import { formatReport, gatherReport } from "./report.ts";

interface Options extends SharedOptions {
  timeout?: number;
  report?: boolean;
}

const LABELS = { ok: "ok", warning: "warning", error: "ERROR" };
const INDENT = " ".repeat(9);

function formatFinding({ id, severity, message, remedies }: Finding): string {
  return `${LABELS[severity].padEnd(INDENT.length)}${message}${severity === "ok" ? "" : ` [${id}]`}\n` +
    remedies.map(({ command, note }) => `${INDENT}  $ ${command}${note ? `  # ${note}` : ""}\n`).join("");
}

function verdict({ ok, device, findings }: HostDiagnosis, gidIndex: number | undefined): string {
  if (findings.some(({ id }) => id === "no-such-device")) {
    return "Nothing was tested. Name a device and port that exist.";
  }
  if (!ok && device !== undefined && gidIndex !== undefined) {
    return `RDMA does not work on ${device} with GID ${gidIndex}.`;
  }
  if (!ok) return `RDMA does not work ${device === undefined ? "here" : `on ${device}`}.`;
  const count = findings.filter(({ severity }) => severity === "warning").length;
  const warnings = count === 0 ? "" : `, with ${plural(count, "warning")}`;
  const has = (wanted: Finding["id"]): boolean =>
    findings.some(({ id, devices }) => id === wanted && devices.some((name) => name === device));
  if (!has("transfer")) return `RDMA looks ready on ${device}${warnings}, but no transfer has proved it.`;
  if (!has("datagrams-only")) return `RDMA works on ${device}${warnings}.`;
  const [working, others] = has("no-reads")
    ? ["datagrams", "Transfers, calls"]
    : ["transfers, cp and datagrams", "Calls"];
  return `Only ${working} work on ${device}${warnings}. ${others}, net and http need transport: "auto".`;
}

async function run({ device, ibPort, gidIndex, timeout, json, report }: Options): Promise<void> {
  const diagnosis = await diagnose({ device, port: ibPort, gidIndex, timeout });
  if (!diagnosis.ok) process.exitCode = 1;
  const text = `${diagnosis.findings.map(formatFinding).join("")}\n${verdict(diagnosis, gidIndex)}\n`;
  const facts = report ? gatherReport() : undefined;
  if (json) printJson({ ...facts, ...diagnosis });
  else process.stdout.write(facts ? formatReport(facts, text) : text);
}

export function define(command: Command): void {
  command.description(
    "Check everything that RDMA needs, say how to mend what is missing, and end with a transfer from a card " +
      "to itself. It changes no setting. The exit code is 1 if RDMA does not work.",
  );
  addSharedOptions(command, "device", "gidIndex")
    .option("-i, --ib-port <n>", "port of the card (default: the first active one)", integerBetween(1, 255))
    .option("--timeout <time>", "limit on the transfer (default: 10s)", durationUpTo())
    .option("--report", "add what a bug report needs; it has the cards' addresses, but no host or user name");
  addSharedOptions(command, "json").action(run);
  addExamples(
    command,
    "rdmakit doctor",
    "rdmakit doctor --report > report.txt",
    "rdmakit doctor --device mlx5_1 --gid-index 3 --json",
  );
}
