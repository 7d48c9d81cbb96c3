import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import fc from "fast-check";
import { Parser } from "../../adapters/http/parser.ts";

const SEEDED = { seed: 22, numRuns: 200 };

const fields = fc.array(
  fc.tuple(fc.stringMatching(/^x-[a-z]{1,5}$/), fc.stringMatching(/^[!-~\xa1-\xff]{0,9}$/)),
  {
    maxLength: 70,
    size: "max",
  },
);
const requests = fc.record({
  method: fc.constantFrom("POST", "PATCH", "QUERY"),
  target: fc.stringMatching(/^\/[a-z?%]{0,20}$/),
  fields,
  chunks: fc.array(fc.string({ minLength: 1 })),
  trailers: fc.option(fields),
});
const linesOf = (pairs) => `${pairs.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n`;

function framed({ fields, chunks, trailers }) {
  return [
    ...fields,
    trailers ? ["transfer-encoding", "chunked"] : ["content-length", `${chunks.join("").length}`],
  ];
}

function encode(request) {
  const { method, target, chunks, trailers } = request;
  const head = `${method} ${target} HTTP/1.1\r\n${linesOf(framed(request))}`;
  if (trailers === null) return head + chunks.join("");
  return `${head}${chunks.map((chunk) => `${chunk.length.toString(16)}\r\n${chunk}\r\n`).join("")}0\r\n${
    linesOf(trailers)
  }`;
}

/** Each piece is overwritten once it has been fed, as on a socket's ring. */
function parse(text, sizes) {
  const parser = new Parser("REQUEST", 16384);
  for (let at = 0, i = 0; at < text.length; at += sizes[i++ % sizes.length]) {
    const piece = Buffer.from(text.slice(at, at + sizes[i % sizes.length]), "latin1");
    parser.feed(piece);
    piece.fill(0);
  }
  const messages = parser.messages.clear().filter(({ complete }) => complete).map((message) => {
    const { method, target, fields } = message.head;
    return { method, target, fields, body: Buffer.from(message.body()).toString() };
  });
  return { messages, failed: parser.error !== undefined };
}

const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });

test("requests come out as they went in, wherever the stream is cut", () => {
  const property = fc.property(fc.array(requests, { maxLength: 3 }), sizes, (sent, sizes) => {
    const messages = sent.map((request) => {
      const { method, target, chunks } = request;
      return { method, target, fields: framed(request).flat(), body: chunks.join("") };
    });
    assert.deepEqual(parse(sent.map(encode).join(""), sizes), { messages, failed: false });
  });
  fc.assert(property, SEEDED);
});

test("a spoiled byte has the same effect wherever the stream is cut", () => {
  const byte = fc.constantFrom("\r", "\n", "\0", ":", "f", "\xff");
  const property = fc.property(requests, fc.nat(), byte, sizes, (request, place, byte, sizes) => {
    const text = encode(request);
    const at = place % text.length;
    const spoiled = text.slice(0, at) + byte + text.slice(at + 1);
    assert.deepEqual(parse(spoiled, sizes), parse(spoiled, [spoiled.length]));
  });
  fc.assert(property, SEEDED);
});
