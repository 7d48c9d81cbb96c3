// Tuned: a request checks that all it depends on is open once, not on every patch and post. That validation is cached
// here, and whatever could change the answer invalidates them all.

/** @internal */
export interface Validated {
  invalidate(): void;
}

/** Prepared requests have no `close`, so this bounds how many abandoned ones are kept from the collector. */
const CAPACITY = 8192;

const cache: Validated[] = [];

/** @internal Makes every request check its queue, regions and address handles before its next use. */
export function invalidateAll(): void {
  while (cache.length > 0) cache.pop()?.invalidate();
}

/** @internal */
export function cacheValidation(validated: Validated): void {
  if (cache.length === CAPACITY) invalidateAll();
  cache.push(validated);
}
