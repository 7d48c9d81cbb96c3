/** What a copy has done so far. */
export class Tally {
  files = 0;
  folders = 0;
  links = 0;
  bytes = 0;
  /** The bytes that there are to copy. */
  total = 0;
}
