// The secret that admits a peer. No flag takes it, since every user of a host can read the command lines.

import { closeSync, openSync, readSync } from "node:fs";
import process from "node:process";
import { type SharedOptions, UsageError } from "./options.ts";

const MAX_BYTES = 4096;
const REMEDY = 'Make one with "openssl rand -hex 16"';

/** Reads one byte past the limit at most, since the file may be a pipe or a device with no end. */
function readStart(path: string): Uint8Array {
  const bytes = new Uint8Array(MAX_BYTES + 1);
  const fd = openSync(path, "r");
  try {
    let length = 0;
    while (true) {
      const count = readSync(fd, bytes, length, bytes.length - length, null);
      length += count;
      if (count === 0 || length === bytes.length) return bytes.subarray(0, length);
    }
  } finally {
    closeSync(fd);
  }
}

function readFile(path: string): string {
  let bytes: Uint8Array;
  try {
    bytes = readStart(path);
  } catch (cause) {
    throw new UsageError(`Cannot read the secret in ${path}: ${(cause as Error).message}`, { cause });
  }
  if (bytes.length > MAX_BYTES) throw new UsageError(`${path} is too long for a secret. ${REMEDY}`);
  return new TextDecoder().decode(bytes);
}

/** The secret in `--secret-file`, or else in `RDMAKIT_SECRET`. Blank lines and the space around a line do not count. */
export function readSecret({ secretFile }: SharedOptions): string | undefined {
  const text = secretFile === undefined ? process.env.RDMAKIT_SECRET : readFile(secretFile);
  if (text === undefined) return undefined;
  const source = secretFile ?? "RDMAKIT_SECRET";
  if (/[\0\ufffd]/.test(text)) throw new UsageError(`The secret in ${source} is not UTF-8 text. ${REMEDY}`);
  const secret = text.split(/[\r\n]/).map((line) => line.trim()).filter(Boolean).join("\n");
  // A script's unset variable must not open a server to everybody.
  if (secret === "") throw new UsageError(`The secret in ${source} is empty. ${REMEDY}`);
  return secret;
}
