// Keeps a receive buffer from being posted again while a request still has its bytes, on any connection.

/** @internal What a request holds until it settles. */
export interface Loan {
  giveBack(): void;
}

class SlotLoan implements Loan {
  borrowers = 0;
  /** Set if the message has closed meanwhile. */
  repost: (() => void) | undefined;

  giveBack(): void {
    if (--this.borrowers > 0) return;
    const { repost } = this;
    this.repost = undefined;
    repost?.();
  }
}

const lenders = new WeakMap<ArrayBufferLike, Lender>();

/** @internal Counts the requests on each of the receive buffers that lie in one ArrayBuffer. */
export class Lender {
  private readonly loans: (SlotLoan | undefined)[] = [];
  declare private readonly size: number;

  private constructor(size: number) {
    this.size = size;
  }

  /** The lender of receive buffers of `size` bytes each. The connections of a pool share one. */
  static for(buffer: ArrayBufferLike, size: number): Lender {
    const lender = lenders.get(buffer) ?? new Lender(size);
    lenders.set(buffer, lender);
    return lender;
  }

  /** Undefined unless messages land in `buffer`. */
  static of(buffer: ArrayBufferLike): Lender | undefined {
    return lenders.get(buffer);
  }

  lend({ byteOffset }: ArrayBufferView): Loan {
    const loan = this.loans[byteOffset / this.size | 0] ??= new SlotLoan();
    loan.borrowers++;
    return loan;
  }

  isLent(slot: number): boolean {
    return (this.loans[slot]?.borrowers ?? 0) > 0;
  }

  /** Runs `repost` once the last request has let go of a buffer that is lent. */
  whenBack(slot: number, repost: () => void): void {
    (this.loans[slot] as SlotLoan).repost = repost;
  }
}

/** @internal Borrows the receive buffers that any of the views lie in. */
export function borrowMessages(views: readonly ArrayBufferView[]): Loan | undefined {
  const loans = views.flatMap((view) => Lender.of(view.buffer)?.lend(view) ?? []);
  return loans.length <= 1 ? loans[0] : { giveBack: () => loans.forEach((loan) => loan.giveBack()) };
}
