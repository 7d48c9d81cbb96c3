// The options that every protocol takes. It spreads these shapes into its own, and passes them down with `pick`.
export type { Binding, Target } from "../../connection/target.ts";
/** @internal */
export { BINDING, keepAlive, TARGET } from "../../connection/target.ts";
