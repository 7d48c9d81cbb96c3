// npm run test:platforms: what is too slow to set up or run for every change, as named steps.

import { Argument, Command } from "commander";
import { addExamples } from "../cli/options.ts";
import { planJobs, type Selection } from "./plan.ts";
import { arm64 } from "./platforms/arm64.ts";
import { efa } from "./platforms/efa.ts";
import { fabricSteps } from "./platforms/fabric.ts";
import { newerLinux } from "./platforms/newer-linux.ts";
import type { Step } from "./platforms/step.ts";
import { valkey } from "./platforms/valkey.ts";
import { Report } from "./report.ts";
import { addSelection, exitWith, runJobs, withRun } from "./runner.ts";
import { installPackages } from "./setup.mjs";
import { stopSignal } from "./tasks.ts";

const STEPS: Record<string, Step> = {
  arm64,
  "linux-6.12": newerLinux,
  efa,
  hub: {
    about: "three Soft-iWARP hosts with two cards each",
    tests: ["tests/platforms/hub.test.ts"],
    run: (jobs, run) => runJobs(jobs.slice(0, 1), run),
  },
  perftest: {
    about: "every test and setting against stock perftest",
    tests: ["tests/platforms/perftest.lab.test.ts", "tests/platforms/perftest-sweep.lab.test.ts"],
  },
  valkey,
  ...fabricSteps,
};

interface Flags extends Selection {
  only?: string[];
  slow?: number;
}

function main(names: string[], { only, slow, ...selection }: Flags): Promise<number> {
  return withRun(selection, new Report(false, slow), async (run) => {
    for (const name of names.length > 0 ? names : Object.keys(STEPS)) {
      const step = STEPS[name];
      console.log(`${name}: ${step.about}`);
      const start = performance.now();
      try {
        installPackages(step.packages ?? []);
        const setting = await step.prepare?.({ signal: stopSignal(), progress: console.error });
        run.report.addStep(`set-up of ${name}`, undefined, performance.now() - start);
        const jobs = planJobs(only ?? step.tests, selection)
          .filter(({ group }) => step.groups?.includes(group) ?? true);
        await (step.run ?? runJobs)(jobs, { ...run, ...setting });
      } catch (error) {
        stopSignal().throwIfAborted();
        run.report.addStep(name, (error as Error).message, performance.now() - start);
      }
    }
  });
}

const program = addSelection(new Command("npm run test:platforms --"), 600)
  .addArgument(new Argument("[steps...]", "without any, all of them").choices(Object.keys(STEPS)))
  .option("--only <paths...>", "these test files or folders, in place of the step's own");
addExamples(program, "npm run test:platforms -- linux-6.12 --runtime bun --only tests/verbs");
await exitWith(program, main);
