// What a server knows: its publications, and the notices that wait for its program. No I/O.
import type { IpAddress } from "../../cm/mod.ts";
import { describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { Inbox } from "../../util/inbox.ts";
import { type Answer, type Fields, READ_ONLY, type Refusal, STALE, transferError } from "./format.ts";
import { type KeyHolder, Publication } from "./publication.ts";
import type { Registration } from "./registration.ts";

/** What a client sent behind a write. */
export interface Notice {
  /** The name that it wrote to. */
  name: string;
  /** The notice itself, which is yours to keep. */
  bytes: Uint8Array<ArrayBuffer>;
  /** The client's end of the rail that brought it. */
  remoteAddr: IpAddress;
}

const MAX_UNREAD = 1024;
/** The clients whose last notice is remembered. */
const MAX_CLIENTS = 65_536;

/** @internal */
export class Catalog {
  readonly notices: Inbox<Notice> = new Inbox();
  /** Those that are being withdrawn are still here. */
  readonly byId: Map<string, Publication> = new Map();
  readonly #byName = new Map<string, Publication>();
  readonly #byKey = new Map<string, Publication>();
  /** The number of each client's last notice, the longest silent first. */
  readonly #sequences = new Map<string, number>();

  publish(name: string, write: boolean, register: () => Registration): Publication {
    if (this.#byName.get(name)?.isOpen) {
      throw transferError("EEXIST", `${describe(name)} is published already. Withdraw that first`);
    }
    const onClose = (): void => {
      if (!this.byId.delete(publication.id)) return;
      if (this.#byName.get(name) === publication) this.#byName.delete(name);
      for (const key of publication.registration.keys) this.#byKey.delete(key);
    };
    const publication = new Publication(name, register(), { write, onClose });
    this.#claimKeys(publication);
    this.#byName.set(name, publication);
    this.byId.set(publication.id, publication);
    return publication;
  }

  open(name: string): Answer<"open"> | Refusal {
    const found = this.#byName.get(name);
    if (!found?.isOpen) return { code: "ENOENT", reason: "the server has published no such name" };
    return { publication: found.id, length: found.length, write: found.writable };
  }

  lend(id: string, holder: KeyHolder): Answer<"key"> | Refusal {
    const publication = this.byId.get(id);
    if (publication === undefined) return STALE;
    try {
      const region = publication.lend(holder);
      this.#claimKeys(publication);
      return { region };
    } catch (error) {
      if (error instanceof RdmaError) return { code: error.code, reason: error.message };
      // The memory behind it has been closed.
      publication.close();
      return STALE;
    }
  }

  takeNotice(fields: Fields<"notice">, notice: Omit<Notice, "name">): Answer<"notice"> | Refusal {
    const { publication, client, sequence } = fields;
    const sequences = this.#sequences;
    const target = this.byId.get(publication);
    if (sequence <= (sequences.get(client) ?? 0)) return {};
    if (target === undefined) return STALE;
    if (!target.writable) return READ_ONLY;
    if (this.notices.size >= MAX_UNREAD) return { code: "EAGAIN", reason: "too many notices are unread" };
    sequences.delete(client);
    sequences.set(client, sequence);
    if (sequences.size > MAX_CLIENTS) sequences.delete(sequences.keys().next().value as string);
    this.notices.push({ name: target.name, ...notice });
    return {};
  }

  /** Memory that was closed while published lost its key behind our back, and clients may still hold that. */
  #claimKeys(publication: Publication): void {
    for (const key of publication.registration.keys) {
      const former = this.#byKey.get(key);
      if (former !== publication) former?.close();
      this.#byKey.set(key, publication);
    }
  }
}
