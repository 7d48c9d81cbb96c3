// When the card runs.
//
// A doorbell is a store to memory, which nothing can intercept cheaply. But libmlx5 holds a spin lock around each
// post and each poll, so this file supplies the spin locks. Bit 0 of one says that it is held, the next two bits
// what it guards, and the rest whose it is. A background thread does what no call sets off.
#include "card.h"
#include <linux/futex.h>

#define HELD 1

// Nanoseconds between the background thread's rounds. It keeps out of the way of a program that is being timed.
#define SHORT_TICK 100000 // while requests wait for it
#define LONG_TICK 1000000 // while it only looks for late armings
#define NAP 20000000      // after IDLE_TICKS with no work. It still looks for dead processes and cut links
#define IDLE_TICKS 20

bool executes_at_poll;

// The locks that this thread made last, the newest first. libmlx5 makes a queue's just before it creates it.
static __thread __attribute__((tls_model("initial-exec"))) pthread_spinlock_t *newest_locks[2];

void claim_spin_lock(int age, enum spin_lock_use use, handle owner) { *newest_locks[age] = owner << 3 | use << 1; }

static void add(uint32_t owner, struct set *set, handle member) {
  uint64_t *word = &set->bits[index_of(member) / 64], bit = 1ull << index_of(member) % 64;
  if (*word & bit) return;
  *word |= bit;
  set->size++;
  uint32_t *asleep = &card->processes[owner].asleep;
  if (*asleep) {
    *asleep = false;
    syscall(SYS_futex, asleep, FUTEX_WAKE, 1);
  }
}

void schedule(struct qp *qp) {
  add(qp->object.process, &card->processes[qp->object.process].busy_qps, qp->object.handle);
}

void watch(struct cq *cq) {
  add(cq->object.process, &card->processes[cq->object.process].watched_cqs, cq->object.handle);
}

// Visits each member, and keeps those that need another visit.
static void sweep(struct set *set, enum kind kind) {
  for (uint32_t word = 0; set->size > 0 && word < MAX_OBJECTS / 64; word++) {
    for (uint64_t rest = set->bits[word]; rest != 0; rest &= rest - 1) {
      void *member = slot(kind, word * 64 + __builtin_ctzll(rest));
      if (((struct object *)member)->process == self && (kind == QP ? run_qp(member) : check_arming(member))) continue;
      set->bits[word] &= ~(rest & -rest);
      set->size--;
    }
  }
}

void run_busy_qps(void) { sweep(&card->processes[self].busy_qps, QP); }

void run_background(void) {
  struct process *process = &card->processes[self];
  uint64_t next_burial = 0;
  for (unsigned idle = 0;;) {
    lock_card();
    idle = process->busy_qps.size + process->watched_cqs.size > 0 ? 0 : idle + 1;
    run_busy_qps();
    sweep(&process->watched_cqs, CQ);
    if (now() >= next_burial) {
      read_links();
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

static void posted(enum spin_lock_use use, handle owner) {
  struct qp *qp = slot(QP, index_of(owner));
  // A receive needs the card only to be flushed.
  if (use == RECEIVE_LOCK && qp->attributes.qp_state != IBV_QPS_ERR) return;
  lock_card();
  if (qp->object.process == self && (executes_at_poll || run_qp(qp))) schedule(qp);
  unlock_card();
}

#pragma GCC visibility push(default)

int pthread_spin_init(pthread_spinlock_t *lock, int shared) {
  (void)shared;
  newest_locks[1] = newest_locks[0];
  newest_locks[0] = lock;
  return *lock = 0;
}

int pthread_spin_trylock(pthread_spinlock_t *lock) {
  return __atomic_fetch_or(lock, HELD, __ATOMIC_ACQUIRE) & HELD ? EBUSY : 0;
}

int pthread_spin_lock(pthread_spinlock_t *lock) {
  if (executes_at_poll && (*lock >> 1 & 3) == POLL_LOCK && self != 0 && card->processes[self].busy_qps.size > 0) {
    lock_card();
    run_busy_qps();
    unlock_card();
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
