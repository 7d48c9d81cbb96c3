import type { Activity } from "../../tools/common/programs.ts";
import type { Run } from "../native.ts";
import type { Job } from "../plan.ts";

/** One part of `npm run test:platforms`. */
export interface Step {
  about: string;
  /** The Debian packages that it needs, beyond those of `npm test`. */
  packages?: string[];
  /** Its test files or folders. Their names say where they run, as always. */
  tests: string[];
  /** Keeps to these groups. */
  groups?: string[];
  /** Fetches or builds what the tests need, once, with the lab's `cached`. */
  prepare?(activity: Activity): Promise<Pick<Run, "env">>;
  /** Takes the place of the usual runner. */
  run?(jobs: Job[], run: Run): Promise<void>;
}
