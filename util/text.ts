/** @internal Puts `mark` in place of each character that could steer a terminal, or that XML does not allow. */
export function printable(text: string, mark = "?"): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, mark);
}

/** The length of the longest sequence of letters that both have in the same order. */
function commonLength(a: string, b: string): number {
  let row = new Array<number>(b.length + 1).fill(0);
  for (const letter of a) {
    const next = [0];
    for (let i = 0; i < b.length; i++) {
      next.push(letter === b[i] ? row[i] + 1 : Math.max(row[i + 1], next[i]));
    }
    row = next;
  }
  return row[b.length];
}

/** @internal The one of `names` that is most like `name`, if any is much like it. */
export function nearestName(name: string, names: readonly string[]): string | undefined {
  const given = name.slice(0, 64).toLowerCase();
  let nearest: string | undefined;
  let best = 0.6;
  for (const candidate of names) {
    const lower = candidate.toLowerCase();
    // "host" is nearer to "hostname" than to "tos".
    const bonus = given.length > 2 && lower.startsWith(given) ? 0.3 : 0;
    const likeness = 2 * commonLength(given, lower) / (given.length + lower.length) + bonus;
    if (likeness > best) [nearest, best] = [candidate, likeness];
  }
  return nearest;
}
