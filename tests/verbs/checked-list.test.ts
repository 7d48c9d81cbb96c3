// CheckedList patches requests by a short path and a general one. Both must leave what a plain model says they should.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { ibv_send_wr, ibv_sge } from "../../ffi/mod.ts";
import { CheckedList } from "../../verbs/work-request/checked-list.ts";
import { invalidateAll } from "../../verbs/work-request/validation-cache.ts";
import { RemoteRegion } from "../../verbs/mod.ts";

const COUNT = 2;
const MAX_LENGTH = 2 ** 30;
const nothing = () => {};

/** Numbers around the places where a word overflows. */
const near = (...centres: number[]) =>
  fc.tuple(fc.constantFrom(...centres), fc.constantFrom(-64, -8, -1, 0, 0, 0, 1, 8, 64)).map(([a, b]) =>
    a + b
  );
const offsets = fc.oneof(
  { weight: 6, arbitrary: near(64, 64, 4096) },
  { weight: 2, arbitrary: near(0, 2 ** 31, 2 ** 32) },
  fc.constantFrom(NaN, 0.5, Infinity),
);
const lengths = fc.oneof(
  { weight: 6, arbitrary: fc.constant(8) },
  { weight: 3, arbitrary: near(64, 4096) },
  fc.constantFrom(0, 0, 64, 2 ** 30 + 1, 2 ** 31, 2 ** 32 + 8, -1, 0.5),
);
const sizes = near(128, 4096, 2 ** 31, 2 ** 33);
const addresses = near(2 ** 40, 2 ** 40 - 4096, 2 ** 40 + 2 ** 31);

const setUps = fc.record({
  regions: fc.array(fc.record({ address: addresses, length: sizes }), {
    minLength: 1,
    maxLength: 3,
    size: "xsmall",
  }),
  remote: fc.record({
    address: addresses,
    top: fc.constantFrom(0n, 2n ** 63n - 2n ** 40n, 2n ** 63n),
    length: sizes,
  }),
  alignment: fc.constantFrom(1, 1, 8),
});
const patches = fc.record({
  kind: fc.constantFrom("local", "local", "remote", "remote", "id", "revoke"),
  index: fc.nat(COUNT - 1),
  segment: fc.nat(2),
  offset: offsets,
  length: lengths,
});

const isCount = (value: number) => Number.isSafeInteger(value) && value >= 0;

test("every sequence of patches leaves the requests that a plain model gives, and only those can be posted", () => {
  fc.assert(
    fc.property(setUps, fc.array(patches, { maxLength: 30, size: "max" }), (setUp, steps) => {
      const regions = setUp.regions.map((region, i) => ({
        ...region,
        lkey: 2 ** 31 + i,
        assertOpen: nothing,
        assertUsable: nothing,
      }));
      const address = setUp.remote.top + BigInt(setUp.remote.address);
      const { alignment } = setUp;
      const remote = new RemoteRegion({ address, rkey: 1, length: setUp.remote.length });
      const queue = { owner: { assertOpen: nothing } };
      const rules = {
        minLength: 0,
        maxLength: MAX_LENGTH,
        alignment,
        remote,
        refuse: () => new RangeError(),
      };
      const sges = regions.map((region) => ({ region, offset: 0, length: 8 }));
      const list = new CheckedList(queue as never, COUNT, { sges: sges as never, rules });
      const model = Array.from(
        { length: COUNT },
        () => ({ id: 0, remote: 0, spans: regions.map(() => [0, 8]) }),
      );

      for (const { kind, index, offset, length, ...step } of steps) {
        const segment = step.segment % regions.length;
        const entry = model[index];
        const at = list.at(index);
        const attempt = (valid: boolean, patch: () => void, update: () => void) => {
          if (!valid) return assert.throws(patch, RangeError);
          patch();
          update();
        };
        if (kind === "revoke") invalidateAll();
        if (kind === "id") attempt(isCount(offset), () => list.setId(at, offset), () => entry.id = offset);
        if (kind === "remote") {
          attempt(
            isCount(offset) && offset <= remote.length,
            () => list.setRemote(at, offset),
            () => entry.remote = offset,
          );
        }
        if (kind === "local") {
          attempt(
            isCount(offset) && isCount(length) && offset + length <= regions[segment].length,
            () =>
              regions.length === 1
                ? list.setLocal(at, offset, length)
                : list.setSegment(at, segment, offset, length),
            () => entry.spans[segment] = [offset, length],
          );
        }

        const postable = model.every((entry) => {
          const total = entry.spans.reduce((sum, [, length]) => sum + length, 0);
          return total <= MAX_LENGTH && entry.remote + total <= remote.length &&
            (address + BigInt(entry.remote)) % BigInt(alignment) === 0n;
        });
        if (!postable) {
          assert.equal(list.validated, null);
          assert.throws(() => list.validate(COUNT), RangeError);
          continue;
        }
        list.validate(COUNT);
        let next = list.address;
        for (const entry of model) {
          const request = ibv_send_wr.at(next);
          const found = Array.from(
            { length: request.num_sge },
            (_, i) => ibv_sge.at(request.sg_list + i * ibv_sge.size),
          );
          const wanted = entry.spans.map((
            [offset, length],
            i,
          ) => [BigInt(regions[i].address + offset), length, regions[i].lkey]);
          assert.deepEqual(
            found.map(({ addr, length, lkey }) => [addr, length, lkey]),
            wanted.filter(([, length]) => length !== 0),
          );
          assert.deepEqual([request.wr_id, request.wr.rdma.remote_addr], [
            BigInt(entry.id),
            address + BigInt(entry.remote),
          ]);
          next = request.next;
        }
        assert.equal(next, 0);
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});
