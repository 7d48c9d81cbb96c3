// One process of the `start-up` test: prints the milliseconds until the first line, and until a device is open.
// It imports nothing beforehand, since loading even node:process is a good part of the cost on Deno.
const baseline = performance.now();
const { openDevice } = await import("../../mod.ts");
openDevice().close();
console.log(JSON.stringify([{ value: performance.now() }, { value: baseline }]));

export {};
