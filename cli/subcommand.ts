// Commander, made to take other tools' spellings and to drop nothing in silence.

import { Command, type ErrorOptions, type Option, type ParseOptionsResult } from "commander";
import { note } from "./output.ts";
import { COMMON, SPELLINGS, type Spellings } from "./spellings.ts";

/** What a word processor makes of an option's hyphens. */
const DASHES = /^[\u2010-\u2015\u2212]+-?/;

/** Letter case counts only in a short flag. */
function normalize(flag: string): string {
  return flag.startsWith("--") ? flag.toLowerCase().replaceAll("_", "-") : flag;
}

function lists(flags: string | undefined, flag: string): boolean {
  return flags?.split(" ").includes(flag) ?? false;
}

/** A command that rewrites its words into its own flags before commander parses them. */
export class Subcommand extends Command {
  #passesThrough = false;

  override passThroughOptions(passThrough = true): this {
    this.#passesThrough = passThrough;
    return super.passThroughOptions(passThrough);
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    // Among other words, -h may be another tool's flag.
    if (args.length === 1 && args[0] === "-h") return super.parseOptions(args);
    const rest = [...args];
    const words: string[] = [];
    const given = new Map<string, string>();
    while (rest.length > 0 && rest[0] !== "--") {
      const typed = rest.shift()!;
      const [flag, attached] = this.#split(typed);
      const option = this.#lookUp(flag);
      if (typeof option === "string") this.error(`unknown option '${flag}'. ${option}`);
      if (option === undefined) {
        this.#refuseAbbreviation(flag);
        words.push(typed);
        if (this.#passesThrough || flag === "--help" || flag === "-h") break;
      } else if (option !== null && (option.required || (option.optional && attached !== undefined))) {
        const value = this.#checkValue(flag, option, attached ?? rest.shift());
        words.push(`${option.long}=${value}`);
        this.#checkRepeat(given, option, `${flag} ${value}`);
      } else {
        if (attached !== undefined && flag.startsWith("--")) this.error(`${flag} takes no value`);
        if (attached !== undefined) rest.unshift(`-${attached}`);
        if (option === null) continue;
        words.push(option.long!);
        this.#checkRepeat(given, option, option.long!);
      }
    }
    return super.parseOptions([...words, ...rest]);
  }

  override error(message: string, options?: ErrorOptions): never {
    if (options?.code === "commander.excessArguments") {
      const extra = this.args[this.registeredArguments.length];
      message = [`too many arguments for '${this.name()}', from '${extra}' on`, this.#spellings.excess]
        .filter(Boolean).join(". ");
    } else if (options?.code === "commander.unknownOption" && !message.includes("Did you mean")) {
      message += `. "rdmakit ${this.name()} --help" lists the options`;
    }
    return super.error(message, options);
  }

  get #spellings(): Spellings {
    return SPELLINGS[this.name()] ?? {};
  }

  #own(flag: string): Option | undefined {
    return this.options.find(({ short, long }) => flag === short || flag === long);
  }

  /** Our option, or null for a flag that is needless, or advice for one that is refused. */
  #lookUp(typed: string): Option | null | string | undefined {
    const flag = normalize(typed);
    const own = this.#own(flag);
    if (own !== undefined) return own;
    for (const { same = {}, needless, advice = {} } of [this.#spellings, COMMON]) {
      if (lists(needless, flag)) return null;
      const ours = Object.keys(same).find((name) => lists(same[name], flag));
      if (ours !== undefined) return this.#own(ours);
      const text = Object.entries(advice).find(([flags]) => lists(flags, flag))?.[1];
      // Common advice helps only a command that has the option that it names.
      if (text !== undefined && (advice !== COMMON.advice || this.#own(/--\w+/.exec(text)![0]))) return text;
    }
    return undefined;
  }

  /** getopt takes any start of a long flag, so its users may not know that theirs goes on. */
  #refuseAbbreviation(flag: string): void {
    const { same = {}, needless = "", advice = {} } = this.#spellings;
    const theirs = [...Object.values(same), needless, ...Object.keys(advice)].join(" ").split(" ");
    const [whole, other] = theirs.filter((each) => flag.length > 4 && each.startsWith(normalize(flag)));
    if (whole === undefined || other !== undefined) return;
    const meaning = this.#lookUp(whole);
    this.error(
      `unknown option '${flag}'. ${typeof meaning === "string" ? meaning : `Write it in full: ${whole}`}`,
    );
  }

  /** A word's first flag, and what is attached to that. */
  #split(typed: string): [flag: string, attached?: string] {
    const word = typed.replace(DASHES, "-");
    const [, name, value] = /^--?([^=]{2,})(?:=(.*))?$/s.exec(word) ?? [];
    // Otherwise -device would be -d with the value "evice".
    if (name !== undefined && (word.startsWith("--") || this.#lookUp(`--${name}`) !== undefined)) {
      return [`--${name}`, value];
    }
    if (!word.startsWith("-") || (word !== typed && word.length > 2)) return [typed];
    return [word.slice(0, 2), word.slice(2).replace(/^=/, "") || undefined];
  }

  #checkValue(flag: string, option: Option, value = ""): string {
    const clash = this.#spellings.clashes?.[flag];
    if (clash?.value.test(value)) {
      if (clash.valid) note(clash.advice);
      else this.error(clash.advice);
    }
    if (value === "") this.error(`option '${option.flags}' argument missing`);
    if (/^--[a-z]/i.test(value) || this.#lookUp(value.split("=")[0]) !== undefined) {
      this.error(`option '${option.flags}' argument missing: ${value} is another option`);
    }
    return option.argChoices?.find((choice) => choice.toLowerCase() === value.trim().toLowerCase()) ?? value;
  }

  /** Refuses a second value, unless the help says that the option "may be repeated". */
  #checkRepeat(given: Map<string, string>, option: Option, words: string): void {
    const name = option.attributeName();
    const earlier = given.get(name);
    given.set(name, words);
    if (earlier === undefined || option.variadic || option.description.includes("may be repeated")) return;
    if (earlier.replace(/^\S+ /, "") === words.replace(/^\S+ /, "")) return;
    this.error(`"${earlier}" and "${words}" are both given. Choose one`);
  }
}
