import { allocateMemory, openDevice } from "../../mod.ts";
import type { Setting, Trial } from "./trial.ts";

/** Opens one end of the register test. The client registers and deregisters the same memory, and the server rests. */
export function openRegistration({ job, role, card, owned }: Setting): Trial {
  const resting: Trial = { offer: {}, bytes: () => new Uint8Array(0) };
  if (role === "server") return resting;
  const memory = owned.use(allocateMemory(job.size));
  const pd = owned.use(openDevice(card.device)).createProtectionDomain();
  return {
    ...resting,
    run({ count }, stamps): void {
      for (let i = 0; i < count; i++) {
        stamps[i] = performance.now();
        pd.register(memory, { remoteRead: true, remoteWrite: true }).close();
      }
    },
  };
}
