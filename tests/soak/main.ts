// The fault campaign. `npm run soak` starts this on both of two lab hosts.

import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { Command, InvalidArgumentError, Option } from "commander";
import { hostIndex, runtime } from "../support/environment.ts";
import { Campaign, meet } from "./campaign.ts";
import { FAULT_NAMES, type FaultName } from "./faults.ts";
import { assertNoGrowth, describeGrowth } from "./growth.ts";
import { Random } from "./random.ts";

interface Options {
  seed?: number;
  passes: number;
  fault: FaultName[];
  leakCheck: boolean;
}

const EARLY_CYCLES = 400;
const ALL_CYCLES = 2000;

function upTo(max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${max}.`);
  };
}

const options = new Command("npm run soak --")
  .option("--seed <n>", "repeats the plan of an earlier run", upTo(2 ** 32 - 1))
  .option("--passes <n>", "how often each fault hits each host", upTo(100), 1)
  .addOption(new Option("--fault <names...>", "only these faults").choices(FAULT_NAMES).default(FAULT_NAMES))
  .option("--no-leak-check", "leaves out the connect-and-close cycles")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse().opts<Options>();

function say(line: string): void {
  console.log(`${(performance.now() / 1000).toFixed(0).padStart(4)} s  ${line}`);
}

async function injectFaults(campaign: Campaign, random: Random): Promise<void> {
  const hits = options.fault.flatMap((fault) => [0, 1].map((victim) => ({ fault, victim })));
  for (let pass = 0; pass < options.passes; pass++) {
    for (const hit of random.shuffle(hits)) {
      const round = { ...hit, seed: random.word(), duration: random.between(1500, 3000) };
      try {
        say(await campaign.round(round));
      } catch (cause) {
        throw new Error(`The round ${JSON.stringify(round)} failed`, { cause });
      }
    }
  }
  await campaign.retire();
}

async function checkLeaks(campaign: Campaign, random: Random): Promise<void> {
  const cycles = ALL_CYCLES - EARLY_CYCLES;
  const before = await campaign.cycles(EARLY_CYCLES, random.word());
  const span = { before, after: await campaign.cycles(cycles, random.word()), cycles };
  say(`From ${EARLY_CYCLES} to ${ALL_CYCLES} connect-and-close cycles:`);
  for (const line of describeGrowth(span)) say(`  ${line}`);
  assertNoGrowth(span);
  await campaign.retire();
}

const campaign = new Campaign();
const proposed = options.seed ?? randomInt(2 ** 32);
const answered = await meet("seed", proposed);
const seed = hostIndex === 0 ? proposed : answered;
const random = new Random(seed);
say(`Seed ${seed}, on ${runtime}`);
try {
  await injectFaults(campaign, random.fork());
  if (options.leakCheck) await checkLeaks(campaign, random.fork());
  say(`Passed with seed ${seed}`);
} catch (error) {
  console.error(error);
  say(`FAILED with seed ${seed}`);
  // The other host stops waiting when it sees this file.
  writeFileSync(
    join(process.env.RDMAKIT_TEST_PAIR ?? process.env.RDMAKIT_LAB_RESULTS!, `ended.${hostIndex}`),
    "",
  );
  process.exit(1);
}
