// The names that a client has open, and the keys to them that each rail holds. No I/O.
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { Control } from "./control.ts";
import type { Answer, Refusal } from "./format.ts";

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
  refusal?: Refusal;
  /** Resolves when the server has answered or the rail has ended. */
  settled: Promise<void>;
}

/** @internal The keys of one life of a rail. */
export class Keys {
  readonly #control: Pick<Control, "ask">;
  readonly #onAnswer: (name: OpenName) => void;
  readonly #keys = new Map<OpenName, Key>();

  constructor(control: Pick<Control, "ask">, onAnswer: (name: OpenName) => void) {
    this.#control = control;
    this.#onAnswer = onAnswer;
  }

  /** Asks for the key at its first use. */
  get(name: OpenName): Key {
    return this.#keys.get(name) ?? this.#ask(name);
  }

  /** Gives a key up. No work request that uses it may be in flight. */
  release(name: OpenName): void {
    if (this.#keys.delete(name)) this.#control.ask("release", { publications: [name.publication] });
  }

  #ask(name: OpenName): Key {
    const key: Key = {
      settled: this.#control.ask("key", { publication: name.publication }).then((answer) => {
        if (answer === null) return;
        if ("code" in answer) key.refusal = answer;
        else key.region = answer.region;
        this.#onAnswer(name);
      }),
    };
    this.#keys.set(name, key);
    return key;
  }
}
