// Memory regions, and the card's access to the memory of any process.
#include "card.h"

// What registering is reported to take on real cards, in nanoseconds.
#define COST_OF_CALL 20000
#define COST_OF_MIB 25000

// Makes a registration last that long, unless this card is for tests and not for figures. Call it without the lock.
void charge_registration(uint64_t since, uint64_t length) {
  uint64_t end = since + COST_OF_CALL + (length >> 10) * COST_OF_MIB / 1024;
  while (!executes_at_poll && now() < end) continue;
}

// Takes the lock off meanwhile, since a real card goes on working while memory is pinned.
static int check_registration(uint64_t start, uint64_t length, uint32_t access) {
  if (access & IBV_ACCESS_ON_DEMAND) return unsupported("on-demand paging");
  bool writable = access & IBV_ACCESS_LOCAL_WRITE;
  if (!writable && (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))) return EINVAL;
  if (length == 0 || start + length < start) return EINVAL;
  uint64_t since = now(), offset = start % getpagesize();
  unlock_card();
  // This faults the pages in and checks their protection, as pinning does. Linux has it from 5.14.
  int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  bool faulty = madvise(NULL, 0, advice) == 0 && madvise(pointer(start - offset), length + offset, advice) != 0;
  if (!faulty) charge_registration(since, length);
  lock_card();
  return faulty ? EFAULT : 0;
}

int register_memory(struct command *command) {
  const struct ib_uverbs_reg_mr *in = command->in;
  int error = check_registration(in->start, in->length, in->access_flags);
  if (error) return error;
  struct object *pd = find_in(command->device, PD, in->pd_handle);
  if (pd == NULL || (in->start - in->hca_va) % getpagesize() != 0) return EINVAL;
  struct mr *mr = create_pinned(MR, pd->parent, in->start, in->length);
  if (mr == NULL) return errno;
  *mr = (struct mr){mr->object, pd->handle, in->access_flags, in->start, in->length, in->hca_va, false};
  pd->users++;
  handle key = mr->object.handle;
  *(struct ib_uverbs_reg_mr_resp *)command->out = (struct ib_uverbs_reg_mr_resp){key, key, key};
  return 0;
}

int reregister_memory(struct command *command) {
  const struct ib_uverbs_rereg_mr *in = command->in;
  struct mr *mr = find_in(command->device, MR, in->mr_handle);
  if (mr == NULL || mr->is_dmabuf) return EINVAL;
  struct mr next = *mr;
  if (in->flags & IBV_REREG_MR_CHANGE_PD) next.pd = in->pd_handle;
  if (in->flags & IBV_REREG_MR_CHANGE_ACCESS) next.access = in->access_flags;
  if (in->flags & IBV_REREG_MR_CHANGE_TRANSLATION) next.start = in->start, next.length = in->length, next.iova = in->hca_va;
  int error = check_registration(next.start, next.length, next.access);
  if (error) return error;
  struct object *pd = find_in(command->device, PD, next.pd);
  error = pd == NULL || find(MR, in->mr_handle) != mr ? EINVAL : pin(&mr->object, next.start, next.length);
  if (error) return error;
  next.object = mr->object;
  card->pds[index_of(mr->pd)].users--;
  pd->users++;
  *mr = next;
  struct ib_uverbs_rereg_mr_resp *out = command->out;
  out->lkey = out->rkey = mr->object.handle;
  return 0;
}

int deregister_memory(struct command *command) {
  struct mr *mr = find_in(command->device, MR, ((const struct ib_uverbs_dereg_mr *)command->in)->mr_handle);
  if (mr == NULL) return EINVAL;
  card->pds[index_of(mr->pd)].users--;
  destroy(MR, mr);
  return 0;
}

void add_buffer(struct buffers *buffers, const void *start, uint64_t length) {
  buffers->pieces[buffers->count++] = (struct iovec){(void *)start, length};
  buffers->length += length;
}

// Adds the memory that a key and an address name, if the key allows that access to it.
bool add_registered(struct buffers *buffers, handle pd, uint32_t key, uint64_t address, uint64_t length, uint32_t access) {
  if (length == 0) return true;
  const struct mr *mr = find(MR, key);
  if (mr == NULL || mr->pd != pd || (mr->access & access) != access) return false;
  uint64_t offset = address - mr->iova;
  if (offset > mr->length || length > mr->length - offset) return false;
  add_buffer(buffers, pointer(mr->start + offset), length);
  return true;
}

bool reach(uint32_t process, const struct iovec *ours, int our_count, const struct iovec *theirs,
           int their_count, size_t length, bool outward) {
  // A dead process's id may have gone to another.
  if (!is_alive(process)) return false;
  ssize_t moved = (outward ? process_vm_writev : process_vm_readv)(card->processes[process].pid, ours, our_count,
                                                                   theirs, their_count, 0);
  if (moved < 0 && (errno == EPERM || errno == ENOSYS)) unsupported("two processes where process_vm_writev is forbidden");
  return moved == (ssize_t)length;
}

// Copies between two lists of the same total length, one in this process and one in `process`.
bool transfer(uint32_t process, const struct buffers *ours, const struct buffers *theirs, bool outward) {
  if (process != self) return reach(process, ours->pieces, ours->count, theirs->pieces, theirs->count, ours->length, outward);
  const struct iovec *from = (outward ? ours : theirs)->pieces, *to = (outward ? theirs : ours)->pieces;
  for (size_t left = ours->length, read = 0, written = 0; left > 0;) {
    size_t step = from->iov_len - read < to->iov_len - written ? from->iov_len - read : to->iov_len - written;
    memmove((char *)to->iov_base + written, (char *)from->iov_base + read, step);
    left -= step;
    if ((read += step) == from->iov_len) from++, read = 0;
    if ((written += step) == to->iov_len) to++, written = 0;
  }
  return true;
}
