// A flag that would have no effect is a usage error, so each command with several modes says which flags each takes.

import type { Command } from "commander";

export interface Mode {
  /** Every long flag that it takes beside those that choose it, and the names of its arguments, with spaces between. */
  takes: string;
  /** Why it takes no others, for all of them or by flag. */
  why?: string | Record<string, string>;
}

/** Modes by the flags that choose them, such as `--perftest --listen` or `--provider=mlx5`. `""` needs no flag. */
export type Modes = Record<string, Mode>;

function wordsOf(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}

/** The long flags and the names of the arguments that the user typed. */
function givenWords(command: Command): string[] {
  const options = command.options.filter((each) =>
    command.getOptionValueSource(each.attributeName()) === "cli"
  );
  const operands = command.registeredArguments.slice(0, command.args.length);
  return [...options.map(({ long }) => long!), ...operands.map((operand) => operand.name())];
}

function holds(command: Command, condition: string): boolean {
  const [flag, wanted] = condition.split("=");
  const option = command.options.find(({ long }) => long === flag)!;
  const value = command.getOptionValue(option.attributeName());
  return wanted === undefined ? value !== undefined : value === wanted;
}

function takes([choice, mode]: [string, Mode], word: string): boolean {
  return wordsOf(`${choice} ${mode.takes}`).some((each) => each.split("=")[0] === word);
}

function check(command: Command, modes: [string, Mode][]): void {
  const chosen = modes.find(([choice]) => wordsOf(choice).every((condition) => holds(command, condition)))!;
  const stray = givenWords(command).find((word) => !takes(chosen, word));
  if (stray === undefined) return;
  const [choice, { why }] = chosen;
  const subject = stray.startsWith("-") ? stray : `a ${stray}`;
  const others = modes.filter((mode) => takes(mode, stray)).map(([other]) => other);
  const needed = others.filter((other) => !others.some((less) => less !== other && other.includes(less)));
  const fault = choice === ""
    ? `${subject} needs ${needed.join(" or ")}`
    : `${choice} does not take ${subject}`;
  const reason = typeof why === "string" ? why : why?.[stray];
  command.error([fault.replaceAll("=", " "), reason].filter(Boolean).join(": "));
}

/** Refuses whatever the first mode that fits does not take. The last mode must be `""`. */
export function addModes(command: Command, modes: Modes): Command {
  return command.hook("preAction", () => check(command, Object.entries(modes)));
}
