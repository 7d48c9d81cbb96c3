// The locked-memory limit, for a card with the trait "pinning". It counts what the kernel's ib_umem_get would pin:
// every page that a region or a ring touches, once for each of them, and the pages of the doorbell records.
#include "card.h"
#include <sys/resource.h>

#define RECORD_SIZE 64

static uint64_t pages_of(uint64_t start, uint64_t length) {
  uint64_t page = getpagesize();
  return (start % page + length + page - 1) / page;
}

// Charges an object's memory to this process, in place of what it had. Gives an errno if that does not fit.
int pin(struct object *object, uint64_t start, uint64_t length) {
  struct rlimit limit;
  if (!traits.pinning || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return 0;
  if (limit.rlim_cur == 0) return EPERM;
  struct process *process = &card->processes[self];
  uint64_t pages = pages_of(start, length), total = process->pinned_pages - object->pinned_pages + pages;
  if (total + pages_of(0, process->queues * RECORD_SIZE) > limit.rlim_cur / getpagesize()) return ENOMEM;
  process->pinned_pages = total;
  object->pinned_pages = pages;
  return 0;
}

static bool has_record(enum kind kind) { return kind == QP || kind == CQ || kind == SRQ; }

void unpin(enum kind kind, const struct object *object) {
  card->processes[object->process].pinned_pages -= object->pinned_pages;
  card->processes[object->process].queues -= has_record(kind);
}

// Like create, for an object with pinned memory. It sets errno if it gives NULL.
void *create_pinned(enum kind kind, handle parent, uint64_t start, uint64_t length) {
  struct object *object = create(kind, parent);
  card->processes[self].queues += object != NULL && has_record(kind);
  errno = object == NULL ? ENOMEM : pin(object, start, length);
  if (errno == 0) return object;
  if (object != NULL) destroy(kind, object);
  return NULL;
}
