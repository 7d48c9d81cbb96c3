// When the card runs.
//
// A doorbell is a store to memory, which nothing can intercept cheaply. But a provider holds a spin lock around
// each post and each poll, so this file supplies the spin locks. Bit 0 of one says that it is held, the next two bits
// what it guards, and the rest whose it is. A background thread does what no call sets off.
#include "card.h"
#include <linux/futex.h>

#define HELD 1

// Nanoseconds between the background thread's rounds. It keeps out of the way of a program that is being timed.
#define SHORT_TICK 100000 // while requests wait for it
#define LONG_TICK 1000000 // while the program depends on it for the events of late armings
#define NAP 20000000      // after IDLE_TICKS with no work. It still looks for those, dead processes and cut links
#define IDLE_TICKS 20

bool executes_at_poll;

// The locks that this thread made last, the newest first. libmlx5 makes a queue's just before it creates it.
static __thread __attribute__((tls_model("initial-exec"))) pthread_spinlock_t *newest_locks[2];

void claim_spin_lock(int age, enum spin_lock_use use, handle owner) { *newest_locks[age] = owner << 3 | use << 1; }

// libefa makes a queue's just after. These are the words that this thread's next two start with.
static __thread __attribute__((tls_model("initial-exec"))) int next_locks[2];

void claim_next_spin_lock(int skipped, enum spin_lock_use use, handle owner) { next_locks[skipped] = owner << 3 | use << 1; }

static void add(struct set *set, handle member) {
  uint64_t *word = &set->bits[index_of(member) / 64], bit = 1ull << index_of(member) % 64;
  set->size += !(*word & bit);
  *word |= bit;
}

static void wake(struct process *process) {
  if (!process->asleep) return;
  process->asleep = false;
  syscall(SYS_futex, &process->asleep, FUTEX_WAKE, 1);
}

void schedule(struct qp *qp) {
  add(&card->processes[qp->object.process].busy_qps, qp->object.handle);
  wake(&card->processes[qp->object.process]);
}

// Nearly all programs poll after arming and never need the thread, so in figures they do not pay for waking it.
void watch(struct cq *cq) {
  add(&card->processes[cq->object.process].watched_cqs, cq->object.handle);
  if (executes_at_poll) wake(&card->processes[cq->object.process]);
}

// Visits each member, and keeps those that need another visit. Gives whether it raised a late arming's event.
static bool sweep(struct set *set, enum kind kind) {
  bool raised = false;
  for (uint32_t word = 0; set->size > 0 && word * 64 < card->slots[kind].end; word++) {
    for (uint64_t rest = set->bits[word]; rest != 0; rest &= rest - 1) {
      void *member = slot(kind, word * 64 + __builtin_ctzll(rest));
      bool is_ours = ((struct object *)member)->process == self;
      if (is_ours && (kind == QP ? run_qp(member) : check_arming(member, &raised))) continue;
      set->bits[word] &= ~(rest & -rest);
      set->size--;
    }
  }
  return raised;
}

void run_busy_qps(void) { sweep(&card->processes[self].busy_qps, QP); }

void run_background(void) {
  struct process *process = &card->processes[self];
  uint64_t next_burial = 0;
  for (unsigned idle = 0;;) {
    lock_card();
    bool has_work = process->busy_qps.size > 0 || (executes_at_poll && process->watched_cqs.size > 0);
    run_busy_qps();
    has_work |= sweep(&process->watched_cqs, CQ);
    idle = has_work ? 0 : idle + 1;
    if (now() >= next_burial) {
      read_links();
      close_idle_pipes();
      bury_the_dead();
      next_burial = now() + NAP;
    }
    bool naps = idle >= IDLE_TICKS;
    process->asleep = naps;
    long pause = naps ? NAP : executes_at_poll || process->busy_qps.size > 0 ? SHORT_TICK : LONG_TICK;
    unlock_card();
    syscall(SYS_futex, &process->asleep, FUTEX_WAIT, naps, &(struct timespec){.tv_nsec = pause});
  }
}

#pragma GCC visibility push(default)

int pthread_spin_init(pthread_spinlock_t *lock, int shared) {
  (void)shared;
  newest_locks[1] = newest_locks[0];
  newest_locks[0] = lock;
  *lock = next_locks[0];
  next_locks[0] = next_locks[1];
  return next_locks[1] = 0;
}

int pthread_spin_trylock(pthread_spinlock_t *lock) {
  return __atomic_fetch_or(lock, HELD, __ATOMIC_ACQUIRE) & HELD ? EBUSY : 0;
}

int pthread_spin_lock(pthread_spinlock_t *lock) {
  if ((*lock >> 1 & 3) == POLL_LOCK && self != 0) {
    polling(*lock >> 3);
    if (executes_at_poll && card->processes[self].busy_qps.size > 0) {
      lock_card();
      run_busy_qps();
      unlock_card();
    }
  }
  while (__atomic_fetch_or(lock, HELD, __ATOMIC_ACQUIRE) & HELD) sched_yield();
  return 0;
}

int pthread_spin_unlock(pthread_spinlock_t *lock) {
  int word = *lock & ~HELD;
  __atomic_store_n(lock, word, __ATOMIC_RELEASE);
  enum spin_lock_use use = word >> 1 & 3;
  if ((use == SEND_LOCK || use == RECEIVE_LOCK) && self != 0) posted(use, word >> 3);
  return 0;
}
