// Which attributes each change of state needs and allows. The kernel answers every mistake with a bare EINVAL.
import type { AttributeName, QueuePairState } from "./attributes.ts";
import type { QueuePairType } from "./creation.ts";

type ByType = Partial<Record<QueuePairType, AttributeName[]>>;

interface Transition {
  needs?: ByType;
  allows?: ByType;
}

const UC_PATH: AttributeName[] = ["path", "mtu", "remoteQpNumber", "receivePsn"];
const RC_RETRIES: AttributeName[] = ["ackTimeout", "retryCount", "rnrRetryCount", "readDepth"];
const MIGRATION: AttributeName[] = ["access", "alternatePath", "migrationState"];
const PLACE: ByType = {
  rc: ["pkeyIndex", "port", "access"],
  uc: ["pkeyIndex", "port", "access"],
  ud: ["pkeyIndex", "port", "queueKey"],
};
const RUNNING: ByType = {
  rc: [...MIGRATION, "minRnrTimer"],
  uc: MIGRATION,
  ud: ["queueKey"],
  raw: ["rateLimit"],
};
const NOTIFY: AttributeName[] = ["notifyDrained"];

const TRANSITIONS: Partial<Record<`${QueuePairState} ${QueuePairState}`, Transition>> = {
  "reset init": { needs: { ...PLACE, raw: ["port"] } },
  "init init": { allows: PLACE },
  "init rtr": {
    needs: { rc: [...UC_PATH, "responderDepth", "minRnrTimer"], uc: UC_PATH },
    allows: {
      rc: ["alternatePath", "access", "pkeyIndex"],
      uc: ["alternatePath", "access", "pkeyIndex"],
      ud: ["pkeyIndex", "queueKey"],
    },
  },
  "rtr rts": { needs: { rc: ["sendPsn", ...RC_RETRIES], uc: ["sendPsn"], ud: ["sendPsn"] }, allows: RUNNING },
  "rts rts": { allows: RUNNING },
  "rts sqd": { allows: { rc: NOTIFY, uc: NOTIFY, ud: NOTIFY } },
  "sqd rts": { allows: { ...RUNNING, raw: [] } },
  "sqd sqd": {
    allows: {
      rc: [...MIGRATION, ...RC_RETRIES, "port", "path", "responderDepth", "pkeyIndex", "minRnrTimer"],
      uc: [...MIGRATION, "path", "pkeyIndex"],
      ud: ["pkeyIndex", "queueKey"],
    },
  },
  "sqe rts": { allows: { uc: ["access"], ud: ["queueKey"] } },
};

/** @internal Throws a TypeError that names the missing and the forbidden attributes of a change. */
export function checkTransition(
  type: QueuePairType,
  { from, to }: { from: QueuePairState; to: QueuePairState },
  given: AttributeName[],
): void {
  const always = to === "reset" || (to === "error" && from !== "reset");
  const transition = always ? {} : TRANSITIONS[`${from} ${to}`];
  const action = `Cannot move this ${type.toUpperCase()} queue pair from ${from} to ${to}`;
  if (transition === undefined) throw new TypeError(`${action}. The way up is reset, init, rtr, rts`);
  const like = type === "srd" ? "ud" : type;
  const needs = transition.needs?.[like] ?? [];
  const allows = ["state", ...needs, ...transition.allows?.[like] ?? []];
  if (type === "srd" && from === "rtr" && to === "rts") allows.push("rnrRetryCount");
  const faults = Object.entries({
    missing: needs.filter((name) => !given.includes(name)),
    forbidden: given.filter((name) => !allows.includes(name)),
  }).filter(([, names]) => names.length > 0);
  if (faults.length === 0) return;
  throw new TypeError(
    `${action}: ${faults.map(([fault, names]) => `${fault} ${names.join(", ")}`).join("; ")}`,
  );
}
