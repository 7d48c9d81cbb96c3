// What the `rdmakit bench` command uses. None of it is part of the library's public surface.
export { DEFAULT_TESTS, TESTS, type Transport, TRANSPORTS } from "./catalogue.ts";
export { DEFAULT_PORT } from "./control.ts";
export { type Job, LIMITS, SettingsError } from "./job.ts";
export { PERFTEST_PORT, planRun } from "./perftest/plan.ts";
export { type PerftestOptions, PerftestSession } from "./perftest/session.ts";
export { ANY_CARD, planJobs, SWEEP } from "./plan.ts";
export { plot } from "./plot.ts";
export { caveat, type Comparison, describeReport, type Report, type Result } from "./result.ts";
export { serve } from "./server.ts";
export { type BenchSession, openSession, PACE, type RunOptions } from "./session.ts";
export { PATIENCE_MS } from "./trials/watchdog.ts";
