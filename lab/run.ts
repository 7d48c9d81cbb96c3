import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { bootImage } from "./boot-image.ts";
import { Host, type LabOutput } from "./host.ts";
import { findKernel } from "./kernel.ts";
import { runNatively } from "./native.ts";
import { isSimulated } from "./network.ts";
import type { System } from "./platform.ts";
import { type Activity, requireProgram, SYSTEM_PATH } from "../tools/common/programs.ts";
import { cableSocket, chooseAccelerator, guestCommand, type Hardware, requireQemu } from "./qemu.ts";
import { siwModule } from "./siw.ts";

/** What a lab can give its command. */
export const PROVIDERS = ["rxe", "siw", "mlx5", "efa"] as const;

/** Options of {@linkcode runLab}, which the command has checked. */
export interface LabOptions {
  /**
   * `"rxe"`, the default, is Soft-RoCE in virtual machines, and `"siw"` is Soft-iWARP. `"mlx5"` is a simulated
   * ConnectX and `"efa"` a simulated AWS EFA, on one host and with none of the options of a virtual machine.
   */
  provider?: typeof PROVIDERS[number];
  /** How many hosts run the command, from 1 (the default) to {@linkcode MAX_HOSTS}. */
  hosts?: number;
  /** Devices per host, each on an interface and a network of its own: 1 (the default) or 2. */
  cards?: number;
  /** Processors per host. By default the hosts share this machine's, and get at most 4 each. */
  cpus?: number;
  /** Bytes of memory per host: 2 GiB by default. */
  memory?: number;
  /** A `.deb` file, a `linux-image` package's name, a `boot/vmlinuz-VERSION` file, or a folder with one. */
  kernel?: string;
  /** @internal Another system to boot, emulated, in place of this machine's files. */
  system?: System;
  /** By default, KVM where it works and emulation elsewhere. */
  accelerator?: "auto" | "kvm" | "tcg";
  /** Milliseconds that the command may run, not counting the boot. 30 minutes by default; 0 for no limit. */
  timeout?: number;
  /** The folder that the guests may write to. By default a temporary one, kept if they use it. */
  results?: string;
  /** The command's working folder. By default the caller's. */
  cwd?: string;
  /** Variables for the command, beside the few that it inherits. */
  env?: Record<string, string>;
  /** Stops the guests, and then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Takes the command's output. No more is delivered until a returned promise settles. */
  onOutput?(output: LabOutput): void | Promise<void>;
  /** Told about each step before the command starts, and given undefined when it does. */
  onProgress?(message: string | undefined): void;
}

/** @internal The options, with the defaults that every provider shares. */
export type SettledOptions = LabOptions & Required<Pick<LabOptions, "timeout" | "env" | "results">>;

/** How a run ended. */
export interface LabResult {
  /** The first exit code other than 0 on any host, else 124 if time ran out, else 0. */
  exitCode: number;
  /** Whether the time limit ended the run. */
  timedOut: boolean;
  /** The hosts on which the command was still running when the lab stopped. */
  unfinished: number[];
  /** The results folder, unless it was a temporary one that stayed empty. */
  results?: string;
}

/** The most hosts in one lab. */
export const MAX_HOSTS = 16;

const BOOT_LIMIT = 180_000;
/** How long the others may go on after one host has failed. They are often waiting for it. */
const FAILURE_GRACE = 15_000;
const POLL_INTERVAL = 40;
const SETTINGS = ["RDMAKIT_SECRET", "RDMAKIT_TRANSPORT", "RDMAKIT_RUNTIME", "RDMAKIT_DEBUG"];
const INHERITED = ["LANG", "LC_ALL", "TZ", "NO_COLOR", "CI", "XDG_CACHE_HOME", "DENO_DIR", ...SETTINGS];

/**
 * Runs a command on each of some throw-away virtual machines that have an RDMA device and this machine's files, or
 * natively on a simulated card.
 */
export async function runLab(command: readonly string[], options: LabOptions = {}): Promise<LabResult> {
  const { provider = "rxe", timeout = 30 * 60_000 } = options;
  const results = resolve(options.results ?? mkdtempSync(join(tmpdir(), "rdmakit-results-")));
  mkdirSync(results, { recursive: true });
  let outcome: LabResult;
  try {
    const settled = { ...options, timeout, results, env: environment(options) };
    outcome = await (isSimulated(provider)
      ? runNatively(command, { ...settled, provider })
      : runInGuests(command, settled));
  } finally {
    if (options.results === undefined && readdirSync(results).length === 0) {
      rmSync(results, { recursive: true });
    }
  }
  return existsSync(results) ? { ...outcome, results } : outcome;
}

async function runInGuests(command: readonly string[], options: SettledOptions): Promise<LabResult> {
  const { hosts: count = 1, cards = 1, signal, env, results, system } = options;
  const { arch, root } = system ?? { arch: process.arch, root: "/" };
  const accelerator = system ? "tcg" : options.accelerator ?? "auto";
  const activity: Activity = { signal, progress: (message) => options.onProgress?.(message) };
  requireQemu(arch);
  const rdma = system ? "/usr/bin/rdma" : requireProgram("rdma", "iproute2");
  const kernel = await findKernel(system?.boot ?? options.kernel, activity);
  const image = await bootImage(kernel, activity, system);
  const provider = options.provider === "siw" ? "siw" : "rxe";
  const module = provider === "siw" ? await siwModule(kernel, activity) : undefined;
  const hardware: Hardware = {
    arch,
    accelerator: accelerator === "auto" ? await chooseAccelerator(image, activity) : accelerator,
    cpus: options.cpus ?? shareOfProcessors(count),
    memory: options.memory ?? 2 * 2 ** 30,
  };
  const cwd = resolve(options.cwd ?? ".");
  const plan = { hosts: count, cards, provider, kernel, module, rdma, command, cwd, env } as const;

  const folder = mkdtempSync(join(tmpdir(), "rdmakit-lab-"));
  const hosts: Host[] = [];
  try {
    const how = hardware.accelerator === "kvm" ? "KVM" : "emulated";
    activity.progress(
      `Booting ${count === 1 ? "1 host" : `${count} hosts`} (Linux ${kernel.version}, ${how})`,
    );
    for (let host = 0; host < count; host++) {
      // QEMU tries a cable only once, so host 0 must be listening first.
      if (host > 0) await boot(hosts, () => existsSync(join(folder, cableSocket(host, cards - 1))), signal);
      const words = guestCommand(image, hardware, { host, hosts: count, cards, root, results });
      hosts.push(new Host({ ...plan, host }, words, folder));
    }
    await boot(hosts, (host) => host.ready, signal);
    options.onProgress?.(undefined);
    writeFileSync(join(folder, "go"), "");
    return await supervise(hosts, options);
  } finally {
    await Promise.all(hosts.map((host) => host.stop()));
    rmSync(folder, { recursive: true, force: true });
  }
}

function environment(options: LabOptions): Record<string, string> {
  const path = new Set([...(process.env.PATH ?? "").split(":").filter(Boolean), ...SYSTEM_PATH]);
  const variables: Record<string, string> = { PATH: [...path].join(":"), HOME: homedir() };
  for (const name of INHERITED) {
    const value = process.env[name];
    if (value !== undefined) variables[name] = value;
  }
  // An update check can only fail in a guest, and costs time.
  return { ...variables, DENO_NO_UPDATE_CHECK: "1", ...options.env };
}

/** @internal The processors that each of so many guests gets by default. */
export function shareOfProcessors(guests: number): number {
  return Math.max(1, Math.min(4, Math.floor(availableParallelism() / guests)));
}

/** Waits until every host has reached some point of its boot. */
async function boot(hosts: Host[], reached: (host: Host) => boolean, signal?: AbortSignal): Promise<void> {
  const deadline = performance.now() + BOOT_LIMIT * Math.ceil(hosts.length / availableParallelism());
  while (true) {
    await sleep(POLL_INTERVAL);
    signal?.throwIfAborted();
    const dead = hosts.find((host) => !host.running);
    if (dead !== undefined) throw new Error(`Lab host ${dead.index} did not start: ${dead.diagnosis}`);
    const late = hosts.find((host) => !reached(host));
    if (late === undefined) return;
    if (performance.now() > deadline) {
      throw new Error(`Lab host ${late.index} took too long to start: ${late.diagnosis}`);
    }
  }
}

async function supervise(hosts: Host[], options: SettledOptions): Promise<LabResult> {
  const { timeout, signal, onOutput = () => {} } = options;
  const limit = timeout > 0 ? performance.now() + timeout : Infinity;
  const unfinished = new Set(hosts);
  let exitCode = 0;
  let graceEnd = Infinity;
  let overdue = false;
  while (unfinished.size > 0 && !overdue) {
    await sleep(POLL_INTERVAL);
    // Judged before the hosts are, so that a slow reader of the output cannot make a finished one look late.
    overdue = performance.now() > Math.min(limit, graceEnd);
    for (const host of unfinished) {
      signal?.throwIfAborted();
      const { exitCode: code, running } = host;
      await host.forward(onOutput);
      if (code === undefined) {
        if (running) continue;
        throw new Error(`Lab host ${host.index} stopped before the command ended: ${host.diagnosis}`);
      }
      unfinished.delete(host);
      if (code !== 0 && exitCode === 0) [exitCode, graceEnd] = [code, performance.now() + FAILURE_GRACE];
    }
  }
  const timedOut = unfinished.size > 0 && limit <= graceEnd;
  return {
    exitCode: exitCode || (timedOut ? 124 : 0),
    timedOut,
    unfinished: [...unfinished].map((host) => host.index),
  };
}
