/**
 * Throw-away virtual machines with Soft-RoCE or Soft-iWARP, and simulated cards, behind `rdmakit lab`.
 *
 * @module
 */

export type { LabOutput } from "./host.ts";
export { isSimulated, MAX_CARDS } from "./network.ts";
export { type LabOptions, type LabResult, MAX_HOSTS, PROVIDERS, runLab } from "./run.ts";
export {
  type CardTrait,
  type SimulatedCard,
  simulatedCard,
  type SimulatedCardOptions,
} from "./simulated-card.ts";
