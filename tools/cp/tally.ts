/** What a copy has done so far. */
export interface Tally extends Disposable {
  readonly counts: { files: number; folders: number; links: number; bytes: number };
  total: number;
}
