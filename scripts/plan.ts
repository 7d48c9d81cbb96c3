// Decides which test file runs where, and with what command.

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { STAND_IN } from "./fixtures.ts";
import { ROOT, type Runtime, RUNTIMES, tool } from "./tasks.ts";

/** Where a file runs. `mlx5` and `efa` are the simulated cards, and a pair is two lab hosts. */
export type Place = "host" | "standin" | "mlx5" | "efa" | "card" | keyof typeof LABS;

/** The places that are guests, and the lab that each boots. */
const LABS = {
  lab: { provider: "rxe", hosts: 1, cards: 1 },
  siw: { provider: "siw", hosts: 1, cards: 1 },
  pair: { provider: "rxe", hosts: 2, cards: 1 },
  rails: { provider: "rxe", hosts: 2, cards: 2 },
  siwpair: { provider: "siw", hosts: 2, cards: 2 },
} as const;

/** The lab that a place boots, if it does. */
export function labOf(place: Place): typeof LABS[keyof typeof LABS] | undefined {
  return LABS[place as keyof typeof LABS];
}

/** One test file on one runtime in one place. It gets a process of its own. */
export interface Job {
  file: string;
  group: string;
  runtime: Runtime;
  /** The runtime on the second host of a pair. */
  second?: Runtime;
  place: Place;
}

/** What the user narrowed the run to. */
export interface Selection {
  runtime?: Runtime;
  on?: string;
  filter?: string;
  device?: string;
  /** Whether guests run all that they can, on both runtimes. */
  whole?: boolean;
  /** Seconds for each file. */
  timeout: number;
}

/** The words that a file's name may have before `.test.ts`, in running order: what disturbs a host comes last. */
const GROUPS: Record<string, Place> = {
  host: "host",
  package: "host",
  standin: "standin",
  mlx5: "mlx5",
  mlx5rails: "mlx5",
  efa: "efa",
  lab: "lab",
  disruptive: "lab",
  siw: "siw",
  pair: "pair",
  rails: "rails",
  siwpair: "siwpair",
};
/** Groups in which one run meets both runtimes. The tests of `package` start them, and a pair has one on each host. */
const ONCE = ["package", "pair", "rails", "siwpair"];
/** To stay within fifteen minutes, a plain `npm test` gives each file of these groups one runtime, in turn. */
const IN_TURN = ["lab", "disruptive", "siw"];
/** Those that start many processes get Bun, which in a guest starts in half of Deno's time. */
const MANY_PROCESSES = /^tests\/(bench\/|rsockets\/peers|cm\/cm\.siw|connection\/(networks|reuse-port))/;
/** And it leaves these out: a group, or one folder's files in it. */
const TOO_SLOW = ["rails", "siwpair", "pair tests/bench", "siw tests/net", "siw tests/http"];

function testFiles(path: string): string[] {
  if (!existsSync(path)) throw new Error(`There is no ${relative(ROOT, path)}`);
  if (!statSync(path).isDirectory()) return [relative(ROOT, path)];
  const names = readdirSync(path, { recursive: true, encoding: "utf8" });
  // Those of npm run test:platforms need its set-up.
  return names.filter((name) => name.endsWith(".test.ts") && !name.startsWith("platforms/")).sort().map((
    name,
  ) => relative(ROOT, join(path, name)));
}

/** Where a file's name says that it runs. */
function groupsOf(file: string): string[] {
  const groups = basename(file).split(".").slice(1, -2);
  const stray = groups.find((group) => !Object.hasOwn(GROUPS, group));
  if (stray !== undefined) {
    throw new Error(`${file} names "${stray}", not one of ${Object.keys(GROUPS).join(", ")}`);
  }
  return groups.length > 0 ? groups : [file.startsWith("tests/package/") ? "package" : "host"];
}

/** The jobs for some files or folders; for every test if there are none. */
export function planJobs(paths: string[], { runtime, on, device, whole }: Selection): Job[] {
  const files = new Set(
    (paths.length > 0 ? paths : ["tests"]).flatMap((path) => testFiles(resolve(ROOT, path))),
  );
  const runtimes = runtime === undefined ? RUNTIMES : [runtime];
  const only = device === undefined ? on : "lab";
  const short = paths.length === 0 && only === undefined && !whole;
  const inOneGuest = [...files].filter((file) => groupsOf(file).some((group) => IN_TURN.includes(group)));

  function runtimesOf(group: string, file: string): readonly Runtime[] {
    if (short && [group, `${group} ${dirname(file)}`].some((part) => TOO_SLOW.includes(part))) return [];
    if (ONCE.includes(group)) return runtimes.slice(0, 1);
    if (!short || !IN_TURN.includes(group)) return runtimes;
    if (MANY_PROCESSES.test(file)) return runtimes.slice(-1);
    // A file that runs on both providers meets one runtime on each.
    return [runtimes[(inOneGuest.indexOf(file) + Number(group === "siw")) % runtimes.length]];
  }

  const groups = only === "mlx5" ? ["mlx5", "mlx5rails"] : [only];
  const jobs = Object.keys(GROUPS).filter((group) => only === undefined || groups.includes(group)).flatMap((
    group,
  ) =>
    [...files].filter((file) => groupsOf(file).includes(group)).flatMap((file) =>
      runtimesOf(group, file).map((runtime) => ({
        file,
        group,
        runtime,
        ...(labOf(GROUPS[group])?.hosts === 2 && { second: runtimes.at(-1) }),
        place: device === undefined ? GROUPS[group] : "card",
      }))
    )
  );
  if (jobs.length > 0) return jobs;
  throw new Error(device ? "Only lab tests may run on a card" : "No tests found");
}

/** The command that runs a job and writes a JUnit file to `report`. */
export function jobCommand({ file, runtime }: Job, { filter, timeout }: Selection, report: string): string[] {
  if (runtime === "deno") {
    const flags = ["-A", "--no-check", "--v8-flags=--expose-gc", `--junit-path=${report}`];
    return [tool("deno"), "test", ...flags, ...(filter ? [`--filter=${filter}`] : []), file];
  }
  const flags = [`--timeout=${timeout * 1000}`, "--reporter=junit", `--reporter-outfile=${report}`];
  flags.push("--preload=./scripts/skip-reasons.ts");
  const pattern = filter?.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (pattern) flags.push(`--test-name-pattern=${pattern}`, "--pass-with-no-tests");
  return [tool("bun"), "test", ...flags, `./${file}`];
}

/** The variables from which tests/support/environment.ts learns where it is. */
export function jobVariables({ place }: Job, { device, whole }: Selection): Record<string, string> {
  return {
    NO_COLOR: "1",
    RDMAKIT_TEST_PLACE: labOf(place) ? "lab" : place,
    ...(place === "standin" && { LD_LIBRARY_PATH: STAND_IN }),
    ...(whole && { RDMAKIT_TEST_WHOLE: "1" }),
    ...(place === "card" && { RDMAKIT_TEST_DEVICE: device }),
  };
}
