// Runs test files in one boot of the lab. A shell script drives them, because a runtime is slow to start there.

import { existsSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { type LabOutput, runLab } from "../lab/mod.ts";
import { shellQuote } from "../tools/common/programs.ts";
import type { Run } from "./native.ts";
import { type Job, jobCommand, jobVariables, labOf, type Selection } from "./plan.ts";
import type { Attempt } from "./report.ts";
import { ROOT, stopSignal, warmDenoCache } from "./tasks.ts";

/** Ends each job's output, followed by its exit code. */
const MARK = "rdmakit-job-ended";
/** Where a system that cannot see this machine's files gets what Deno has transpiled. */
const OWN_DENO_CACHE = "/var/cache/deno";

function jobScript(job: Job, index: number, selection: Selection): string {
  const variables = Object.entries(jobVariables(job, selection)).map(([name, value]) => `${name}=${value}`);
  const [first, second] = [job.runtime, job.second ?? job.runtime].map((runtime) =>
    jobCommand({ ...job, runtime }, selection, "/run/report.xml").map(shellQuote).join(" ")
  );
  // timeout(1) leads a process group, which holds whatever the test leaves behind.
  return `export ${variables.map(shellQuote).join(" ")} RDMAKIT_TEST_PAIR="$RDMAKIT_LAB_RESULTS/${index}"
mkdir -p "$RDMAKIT_TEST_PAIR"
if [ "$RDMAKIT_LAB_HOST" = 0 ]; then set -- ${first}; else set -- ${second}; fi
timeout -k 5 ${selection.timeout} "$@" 2>&1 &
wait $! 2> /dev/null
code=$?
kill -9 -$! 2> /dev/null
[ -e /run/report.xml ] && mv /run/report.xml "$RDMAKIT_TEST_PAIR/report.$RDMAKIT_LAB_HOST" 2> /dev/null
: > "$RDMAKIT_TEST_PAIR/ended.$RDMAKIT_LAB_HOST"
echo "${MARK} $code"
${
    job.second !== undefined
      ? `until [ -e "$RDMAKIT_TEST_PAIR/ended.$((1 - RDMAKIT_LAB_HOST))" ]; do sleep 0.2; done`
      : ""
  }
`;
}

/** What tests start as processes. Transpiling them in a guest would take many times as long. */
function childScripts(): string[] {
  const folders = ["examples", "tests/support", "tests/soak"].filter((folder) =>
    existsSync(join(ROOT, folder))
  );
  return folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder)).filter((name) => name.endsWith(".ts") && !name.startsWith("package_"))
      .map((name) => `${folder}/${name}`)
  );
}

/** The RDMAKIT_TEST_ variables with which a developer tunes tests. */
function testVariables(): Record<string, string> {
  const names = Object.keys(process.env).filter((name) => /^RDMAKIT_TEST_(?!DEVICE$)/.test(name));
  return Object.fromEntries(names.map((name) => [name, process.env[name] ?? ""]));
}

/** Runs jobs that all have the same place. A lab that fails, fails every job that is left. */
export async function runInLab(
  jobs: Job[],
  { selection, report, folder, env: given, system }: Run,
  cpus?: number,
): Promise<void> {
  const lab = jobs.length === 0 ? undefined : labOf(jobs[0].place);
  if (lab === undefined) return;
  const { hosts, provider } = lab;
  const results = mkdtempSync(join(folder, "lab-"));
  const denoCache = system && join(system.root, OWN_DENO_CACHE);
  warmDenoCache(jobs.filter(({ runtime }) => runtime === "deno").map(({ file }) => file), denoCache);
  warmDenoCache(["cli/main.ts", "bench/worker.ts", ...childScripts()], denoCache);
  const script = jobs.map((job, index) => jobScript(job, index, selection)).join("");
  writeFileSync(join(results, "jobs.sh"), script);
  const env: Record<string, string> = {
    ...testVariables(),
    ...given,
    ...(system && { DENO_DIR: OWN_DENO_CACHE }),
  };
  const guests = Array.from({ length: hosts }, () => ({
    decoder: new TextDecoder(),
    rest: "",
    output: "",
    attempts: [] as Attempt[],
  }));
  let done = 0;
  let start = performance.now();

  function lap(): number {
    const previous = start;
    start = performance.now();
    return start - previous;
  }

  function onOutput({ host, bytes }: LabOutput): void {
    const guest = guests[host];
    const lines = (guest.rest + guest.decoder.decode(bytes, { stream: true })).split("\n");
    guest.rest = lines.pop() ?? "";
    for (const line of lines) {
      const [text, code] = line.split(`${MARK} `);
      guest.output += `${text}\n`;
      if (report.live) console.log(hosts > 1 ? `[${host}] ${text}` : text);
      if (code === undefined) continue;
      const problem = code === "124" ? `stopped after ${selection.timeout} s` : `exit code ${code}`;
      guest.attempts.push({
        problem: code === "0" ? undefined : problem,
        output: guest.output,
        report: join(results, String(guest.attempts.length), `report.${host}`),
      });
      guest.output = "";
      if (guests.some(({ attempts }) => attempts.length <= done)) continue;
      report.addJob(jobs[done], guests.map(({ attempts }) => attempts[done]), lap());
      done++;
    }
  }

  let problem = "the lab ended early";
  try {
    await runLab(["sh", "-c", '. "$RDMAKIT_LAB_RESULTS/jobs.sh"'], {
      ...lab,
      cpus,
      results,
      system,
      cwd: ROOT,
      env,
      kernel: env.RDMAKIT_TEST_KERNEL,
      memory: 4 * 2 ** 30,
      timeout: jobs.length * (selection.timeout + 30) * 1000,
      signal: stopSignal(),
      onOutput,
      onProgress(message: string | undefined): void {
        if (message === undefined) report.addStep(`boot of ${hosts} ${provider} host(s)`, undefined, lap());
        else if (!message.startsWith("Booting")) console.error(message);
      },
    });
  } catch (error) {
    stopSignal().throwIfAborted();
    problem = (error as Error).message;
  }
  for (const job of jobs.slice(done)) {
    const attempts = guests.map((guest) => ({ problem, output: guest.output + guest.rest, report: "" }));
    report.addJob(job, attempts, lap());
    for (const guest of guests) guest.output = guest.rest = "";
  }
}
