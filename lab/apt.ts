// Fetches and unpacks Debian's packages. Nothing is installed.

import { readdirSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type Activity, capture, requireProgram } from "../tools/common/programs.ts";

/** What apt knows of the package that it would install. */
export interface DebianPackage {
  name: string;
  version: string;
  /** Of its file, in bytes. */
  size: number;
  /** The names in its `Depends` field. */
  depends: string[];
}

/** Looks up `NAME` or `NAME=VERSION` in apt's lists. */
export async function lookUp(request: string, { signal }: Activity): Promise<DebianPackage> {
  const args = ["show", "--no-all-versions", request];
  const record = String(await capture(requireProgram("apt-cache", "apt"), args, { signal }));
  const field = (name: string): string => new RegExp(`^${name}: (.*)`, "m").exec(record)?.[1] ?? "";
  if (field("Package") === "") throw new Error(`apt does not know ${request}`);
  return {
    name: field("Package"),
    version: field("Version"),
    size: Number(field("Size")),
    depends: field("Depends").split(/[,|]/).map((entry) => entry.trim().split(" ")[0]),
  };
}

/** Downloads packages into a new folder, and gives their files in the same order. */
export async function download(
  packages: DebianPackage[],
  folder: string,
  { progress, signal }: Activity,
): Promise<string[]> {
  await mkdir(folder);
  const total = megabytes(packages.map(({ size }) => size));
  function report(): void {
    const files = readdirSync(folder).map((name) => statSync(join(folder, name), { throwIfNoEntry: false }));
    const done = megabytes(files.map((status) => status?.size ?? 0));
    progress(`Downloading ${packages[0].name}: ${done} of ${total} MB`);
  }
  report();
  const timer = setInterval(report, 1000);
  const requests = packages.map(({ name, version }) => `${name}=${version}`);
  await capture(requireProgram("apt-get", "apt"), ["download", ...requests], { cwd: folder, signal })
    .finally(() => clearInterval(timer));
  return packages.map(({ name }) => {
    const file = readdirSync(folder).find((entry) => entry.startsWith(`${name}_`));
    if (file === undefined) throw new Error(`apt did not fetch ${name}`);
    return join(folder, file);
  });
}

function megabytes(sizes: number[]): number {
  return Math.round(sizes.reduce((sum, size) => sum + size, 0) / 1e6);
}

/** Lays a package's files out under `folder`. */
export async function extract(file: string, folder: string, signal?: AbortSignal): Promise<void> {
  await capture(requireProgram("dpkg-deb", "dpkg"), ["-x", file, folder], { signal });
}
