// The options that every protocol takes. It spreads these shapes into its own, and passes them down with `pick`.
export { BINDING, type Binding, keepAlive, TARGET, type Target } from "../../connection/target.ts";
