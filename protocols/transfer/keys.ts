// The names that a client has open, and the keys to them that each rail holds. No I/O.
import type { RdmaError } from "../../util/error.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { Control } from "./control.ts";
import { type Answer, MAX_IDS, protocolError, refusalError } from "./format.ts";

/** @internal A publication as a client knows it. */
export interface OpenName extends Answer<"open"> {
  readonly name: string;
  handles: number;
  calls: number;
  /** The server has withdrawn it, so it takes no new calls. */
  stale: boolean;
}

/** @internal Whether a key has come, is on its way, or was refused. */
export interface Key {
  region?: RemoteRegion;
  refusal?: RdmaError;
  /** Resolves to false if the rail ends before the server has answered. */
  answered: Promise<boolean>;
}

/** @internal The keys of one life of a rail. What no call waits for takes one request at a time, and holds up none. */
export class Keys {
  readonly #control: Pick<Control, "ask">;
  readonly #onAnswer: (name: OpenName, key: Key) => void;
  readonly #keys = new Map<OpenName, Key>();
  readonly #unreturned = new Set<string>();
  #returning = false;

  constructor(control: Pick<Control, "ask">, onAnswer: (name: OpenName, key: Key) => void) {
    this.#control = control;
    this.#onAnswer = onAnswer;
  }

  /** Asks for the key at its first use. */
  get(name: OpenName): Key {
    return this.#keys.get(name) ?? this.#ask(name);
  }

  /** Fetches keys ahead of their calls, which then need nothing of the server's program. */
  async fetch(names: Iterable<OpenName>): Promise<void> {
    for (const name of names) if (!await this.get(name).answered) return;
  }

  /** Gives a key up. No work request that uses it may be in flight. */
  release(name: OpenName): void {
    if (!this.#keys.delete(name)) return;
    this.#unreturned.add(name.publication);
    if (!this.#returning) this.#return();
  }

  /** So that the next call asks again. */
  forgetRefusal(name: OpenName): void {
    if (this.#keys.get(name)?.refusal !== undefined) this.#keys.delete(name);
  }

  #ask(name: OpenName): Key {
    // The release would come after this request, and take the new key with it.
    this.#unreturned.delete(name.publication);
    const key: Key = {
      answered: this.#control.ask("key", { publication: name.publication }).then((answer) => {
        if (answer === null) return false;
        if ("code" in answer) key.refusal = refusalError(name.name, answer);
        else if (answer.region.length === name.length) key.region = answer.region;
        else key.refusal = protocolError("gave a key for memory of another length");
        this.#onAnswer(name, key);
        return true;
      }),
    };
    this.#keys.set(name, key);
    return key;
  }

  async #return(): Promise<void> {
    this.#returning = true;
    while (this.#unreturned.size > 0) {
      const publications = [...this.#unreturned.values().take(MAX_IDS)];
      for (const publication of publications) this.#unreturned.delete(publication);
      if (await this.#control.ask("release", { publications }) === null) return;
    }
    this.#returning = false;
  }
}
