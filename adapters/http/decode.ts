// The content codings of a response.
import process from "node:process";
import { Duplex } from "node:stream";
import { ignore } from "../../util/waiter.ts";
import { failure } from "./client-connection.ts";

type Decoder = ReadableWritablePair<Uint8Array, Uint8Array>;

// On Deno each of these takes a cut stream for a whole one in the other's format.
const unzip = (): Decoder =>
  Duplex.toWeb(process.getBuiltinModule("node:zlib").createUnzip()) as unknown as Decoder;
const brotli = (): Decoder => new DecompressionStream("brotli" as CompressionFormat) as Decoder;

const DECODERS = new Map([["gzip", unzip], ["x-gzip", unzip], ["deflate", unzip], ["br", brotli]]);
const MAX_CODINGS = 5;

/** @internal What undoes a Content-Encoding, in order. If a coding is unknown, the body stays as it is. */
export function decodersFor(encoding: string): (() => Decoder)[] | undefined {
  const decoders = encoding.toLowerCase().split(",").map((name) => DECODERS.get(name.trim())).reverse();
  return decoders.length <= MAX_CODINGS && decoders.every((decoder) => decoder !== undefined)
    ? decoders
    : undefined;
}

/** @internal It fails as `source` does, or with a TypeError if the bytes are not what their coding says. */
export function decode(
  source: ReadableStream<Uint8Array>,
  decoders: (() => Decoder)[],
): ReadableStream<Uint8Array> {
  let empty = true;
  let cut: { error: unknown } | undefined;
  const input = source.getReader();
  const encoded = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { value } = await input.read().catch((error) => {
        cut = { error };
        throw error;
      });
      if (value === undefined) return controller.close();
      empty = false;
      controller.enqueue(value);
    },
  });
  const output = decoders.reduce((stream, decoder) => stream.pipeThrough(decoder()), encoded).getReader();
  return new ReadableStream({
    async pull(controller) {
      const { value } = await output.read().catch((error) => {
        input.cancel().catch(ignore);
        if (cut === undefined && empty) return { value: undefined };
        throw cut === undefined ? failure(error) : cut.error;
      });
      if (value === undefined) controller.close();
      else controller.enqueue(new Uint8Array(value));
    },
    cancel: (reason) => void Promise.allSettled([input.cancel(reason), output.cancel(reason)]),
  });
}

/** How each coding starts. Brotli has no such bytes, and both runtimes decode it. */
const SIGNATURES = new Map<string | undefined, (first: number, second: number) => boolean>([
  ["gzip", (first, second) => first === 0x1f && second === 0x8b],
  ["deflate", (first, second) => (first & 0x8f) === 8 && (256 * first + second) % 31 === 0],
  ["zstd", (first, second) => first === 0x28 && second === 0xb5],
  ["br", () => false],
]);

/**
 * @internal A response of the runtime's own `fetch`, as a handler must pass it on. That `fetch` may have decoded the
 * body, but keeps the headers of the encoded one, and tells only the runtime's own server.
 */
export async function withTrueEncoding(response: Response): Promise<Response> {
  const isEncoded = SIGNATURES.get(response.headers.get("content-encoding")?.toLowerCase());
  if (isEncoded === undefined || response.body === null) return response;
  const [start, body] = response.body.tee();
  const reader = start.getReader();
  const bytes: number[] = [];
  while (bytes.length < 2) {
    const { value } = await reader.read();
    if (value === undefined) break;
    bytes.push(...value.subarray(0, 2));
  }
  reader.cancel().catch(ignore);
  const passed = new Response(body, {
    status: response.status,
    statusText: response.statusText,
    headers: [...response.headers],
  });
  if (!isEncoded(bytes[0], bytes[1])) dropEncoding(passed.headers);
  return passed;
}

/** @internal These describe bytes that the reader of a decoded body never sees. */
export function dropEncoding(headers: Headers): void {
  headers.delete("content-encoding");
  headers.delete("content-length");
}
