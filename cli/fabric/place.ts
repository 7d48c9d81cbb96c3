// Which rank this process is, of how many, and where rank 0 runs: from the options, or else from the launcher.
import { hostname, networkInterfaces } from "node:os";
import { LIMITS } from "../../tools/fabric/format.ts";
import { type OwnHost, readLaunch, type Setting } from "../../tools/fabric/launcher.ts";
import { type Address, integerBetween, parseAddress, UsageError } from "../options.ts";

/** A process's place in the job. Rank 0 need not be told where it runs. */
export interface Place {
  rank: number;
  size: number;
  firstHost?: Address;
}

export const parseRank: (text: string) => number = integerBetween(0, LIMITS.ranks - 1);

export const parseRanks: (text: string) => number = integerBetween(2, LIMITS.ranks);

function parseSetting<T>(setting: Setting | undefined, parse: (text: string) => T): T | undefined {
  try {
    return setting && parse(setting.text);
  } catch (error) {
    throw new UsageError(
      `The launcher's ${setting?.name} gives "${setting?.text}". ${(error as Error).message}`,
    );
  }
}

function ownHost(): OwnHost {
  const addresses = Object.values(networkInterfaces()).flat().flatMap((entry) => entry?.address ?? []);
  return { name: hostname(), addresses };
}

/** Fills in what the options leave out, and tells `warn` where they contradict the launcher. */
export function findPlace(
  given: Partial<Place>,
  variables: Record<string, string | undefined>,
  { warn, own = ownHost() }: { warn(message: string): void; own?: OwnHost },
): Place {
  const launch = readLaunch(variables);
  const rank = given.rank ?? parseSetting(launch.rank, parseRank);
  const size = given.size ?? parseSetting(launch.size, parseRanks);
  const firstHost = given.firstHost ?? parseSetting(launch.firstHost, parseAddress);
  if (rank === undefined || size === undefined) {
    throw new UsageError(
      `Nothing gives ${rank === undefined ? "this process's rank" : "the number of ranks"}. ${launch.advice}`,
    );
  }
  for (const [name, value] of [["rank", rank], ["size", size]] as const) {
    const setting = launch[name];
    const meaning = name === "size" ? ", the number of ranks," : "";
    if (setting === undefined || Number(setting.text) === value) continue;
    warn(`--${name}${meaning} is ${value} and overrides the launcher's ${setting.name} of ${setting.text}`);
  }
  if (rank >= size) throw new UsageError(`Ranks count from 0, so a job of ${size} has no rank ${rank}`);
  if (firstHost === undefined && rank > 0) {
    throw new UsageError(`Nothing gives the host of rank 0. ${launch.advice}`);
  }
  // Waiting would end in healthy ranks being named as missing.
  if (rank === 0 && (given.firstHost ?? given.rank) === undefined && launch.isFirstHost?.(own) === false) {
    throw new UsageError(
      `The other ranks would not find rank 0, which runs on ${own.name}. ${launch.advice}`,
    );
  }
  return { rank, size, firstHost };
}
