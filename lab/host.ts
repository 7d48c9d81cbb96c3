import { closeSync, existsSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bootScript, commandScript, type GuestPlan } from "./guest.ts";
import { lastLine, type Program, startProgram } from "../tools/common/programs.ts";

/** A piece of what the command wrote. */
export interface LabOutput {
  /** Which host wrote it, from 0. */
  host: number;
  /** Where it wrote it. */
  stream: "stdout" | "stderr";
  /** The bytes, which may end in the middle of a line. */
  bytes: Uint8Array;
}

/** The launcher's view of one running guest, through the files that guest.ts describes. */
export class Host {
  readonly index: number;
  readonly #folder: string;
  readonly #qemu: Program;
  readonly #exited: Promise<unknown>;
  readonly #streams: [LabOutput["stream"], number][];
  readonly #buffer = new Uint8Array(1 << 16);
  /** QEMU's own standard error, once it has ended. */
  #complaints: string | undefined;

  constructor(plan: GuestPlan, qemuCommand: string[], folder: string) {
    this.index = plan.host;
    this.#folder = folder;
    writeFileSync(this.#path("boot"), bootScript(plan));
    writeFileSync(this.#path("command"), commandScript(plan));
    this.#streams = (["stdout", "stderr"] as const).map((name) => [name, openSync(this.#path(name), "w+")]);
    this.#qemu = startProgram(qemuCommand, { cwd: folder });
    this.#exited = this.#qemu.ended.then(({ stderr }) => stderr, String).then((text) =>
      this.#complaints = text
    );
  }

  /** Whether the devices are up and the guest waits for the file "go". */
  get ready(): boolean {
    return existsSync(this.#path("ready"));
  }

  /** The command's exit code, once it has ended and all of its output is there to be read. */
  get exitCode(): number | undefined {
    const text = this.#read("status");
    return text.endsWith("\n") ? Number(text) : undefined;
  }

  /** Whether the virtual machine still runs. */
  get running(): boolean {
    return this.#complaints === undefined;
  }

  /** The best one-line account of why the guest stopped or hangs. */
  get diagnosis(): string {
    const lines = this.#read("console").split(/\r?\n/).filter((line) => line.trim() !== "");
    const panic = lines.findIndex((line) => line.includes("Kernel panic"));
    // A script that fails makes the kernel panic, so its own words come just before.
    const account = panic < 0 ? lines.slice(-2) : lines.slice(Math.max(0, panic - 2), panic + 1);
    return account.join("; ") || lastLine(this.#complaints ?? "") || "it printed nothing";
  }

  /** Hands over the output that has arrived since the last call. */
  async forward(consume: (output: LabOutput) => void | Promise<void>): Promise<void> {
    for (const [stream, descriptor] of this.#streams) {
      let length: number;
      do {
        length = readSync(descriptor, this.#buffer, 0, this.#buffer.length, null);
        if (length > 0) await consume({ host: this.index, stream, bytes: this.#buffer.slice(0, length) });
      } while (length === this.#buffer.length);
    }
  }

  /** Ends the virtual machine and waits until its process is gone. */
  async stop(): Promise<void> {
    this.#qemu.kill();
    await this.#exited;
    for (const [, descriptor] of this.#streams.splice(0)) closeSync(descriptor);
  }

  #path(kind: string): string {
    return join(this.#folder, `${this.index}.${kind}`);
  }

  #read(kind: string): string {
    return existsSync(this.#path(kind)) ? readFileSync(this.#path(kind), "utf8") : "";
  }
}
