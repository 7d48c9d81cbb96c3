import { accessSync, constants } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import type { BootImage } from "./boot-image.ts";
import { cached, digest } from "./cache.ts";
import { type HostPosition, interfaceOf } from "./network.ts";
import { platform } from "./platform.ts";
import { type Activity, requireProgram, startProgram } from "../tools/common/programs.ts";

/** How guests' instructions run: on the processor itself, or emulated. */
export type Accelerator = "kvm" | "tcg";

/** The virtual hardware of one guest. */
export interface Hardware {
  arch: string;
  accelerator: Accelerator;
  cpus: number;
  /** In bytes. */
  memory: number;
}

/** Where a guest sits among the others. */
export interface Placement extends HostPosition {
  root: string;
  results: string;
}

const KVM_PROBE_LIMIT = 8000;

/** The path of a processor family's QEMU. */
export function requireQemu(arch: string): string {
  return requireProgram(platform(arch).qemu, platform(arch).qemuPackage);
}

function machineCommand(hardware: Hardware, kernel: string, host: number): string[] {
  const { machine, emulatedCpu, console } = platform(hardware.arch);
  const emulated = hardware.accelerator === "tcg";
  const parameters = [
    `console=${console} quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check`,
    `init_on_alloc=0 lab_host=${host}`,
    // The kernel would distrust the emulated TSC, and every reading of the clock would be a system call to the HPET.
    ...emulated ? ["tsc=reliable"] : [],
    // QEMU reuses a program's translated code only at the same address. This halves the start of a runtime.
    ...emulated ? ["norandmaps"] : [],
  ];
  return [
    [requireQemu(hardware.arch)],
    ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-machine", machine],
    ["-accel", emulated ? "tcg,thread=multi" : "kvm", "-cpu", emulated ? emulatedCpu : "host"],
    // With room for only one processor, QEMU 7.2 emulates no memory barriers, and a virtio queue can stall for good.
    ["-smp", `${hardware.cpus},maxcpus=${Math.max(2, hardware.cpus)}`],
    ["-m", `${Math.ceil(hardware.memory / 2 ** 20)}M`],
    ["-serial", `file:${host}.console`, "-kernel", kernel, "-append", parameters.join(" ")],
  ].flat();
}

/** The socket on which host 0 waits for the cable from a card of another host. */
export function cableSocket(host: number, card: number): string {
  return `${host}.${card}.cable`;
}

/** Guests are joined by Unix sockets alone, so they reach nothing else. Host 0 is the hub of three or more. */
function cardArguments({ host, hosts }: HostPosition, card: number): string[] {
  const cable = (id: string, to: number): string =>
    `stream,id=${id},server=${host === 0 ? "on" : "off"},addr.type=unix,addr.path=${cableSocket(to, card)}`;
  const wire = `wire${card}`;
  const backends: string[] = [];
  if (host > 0 || hosts === 2) {
    backends.push(cable(wire, Math.max(host, 1)));
  } else {
    backends.push(`hubport,id=${wire},hubid=${card}`);
    for (let to = 1; to < hosts; to++) {
      const id = `${wire}-${to}`;
      backends.push(cable(id, to), `hubport,id=port-${id},hubid=${card},netdev=${id}`);
    }
  }
  const device = `virtio-net-pci,netdev=${wire},mac=${interfaceOf(host, card).mac},romfile=`;
  return [...backends.flatMap((backend) => ["-netdev", backend]), "-device", device];
}

function networkArguments(position: HostPosition): string[] {
  if (position.hosts === 1) return ["-nic", "none"];
  return Array.from({ length: position.cards }, (_, card) => cardArguments(position, card)).flat();
}

/** QEMU's command line for one guest, to be run in the job folder, since a socket's path may only be 107 bytes. */
export function guestCommand(image: BootImage, hardware: Hardware, placement: Placement): string[] {
  const share = (tag: string, path: string, extra = ""): string[] => [
    "-virtfs",
    `local,path=${path.replaceAll(",", ",,")},mount_tag=${tag},security_model=none,multidevs=remap${extra}`,
  ];
  return [
    machineCommand(hardware, image.kernel, placement.host),
    ["-initrd", image.initramfs],
    share("host", placement.root, ",readonly=on"),
    share("job", "."),
    share("results", placement.results),
    networkArguments(placement),
  ].flat();
}

/**
 * KVM if a guest really runs on it. Some nested set-ups offer /dev/kvm and then never run an instruction, so
 * this boots a kernel with no root and looks for its panic. The verdict holds until the host restarts.
 */
export async function chooseAccelerator(image: BootImage, activity: Activity): Promise<Accelerator> {
  try {
    accessSync("/dev/kvm", constants.R_OK | constants.W_OK);
  } catch {
    return "tcg";
  }
  const boot = await readFile("/proc/sys/kernel/random/boot_id", "utf8").catch(() => "");
  const entry = await cached(`kvm-${digest(boot)}`, async (folder) => {
    activity.progress("Checking whether KVM works");
    const hardware: Hardware = { arch: process.arch, accelerator: "kvm", cpus: 1, memory: 512 * 2 ** 20 };
    const command = [...machineCommand(hardware, image.kernel, 0), "-nic", "none"];
    await startProgram(command, { cwd: folder, timeout: KVM_PROBE_LIMIT, signal: activity.signal }).ended;
    const log = await readFile(join(folder, "0.console"), "utf8").catch(() => "");
    await writeFile(join(folder, "verdict"), log.includes("Unable to mount root") ? "kvm" : "tcg");
  });
  return await readFile(join(entry, "verdict"), "utf8") === "kvm" ? "kvm" : "tcg";
}
