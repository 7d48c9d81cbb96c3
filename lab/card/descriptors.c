// The descriptors that the kernel would give out, and the events that programs read from them.
//
// A channel is a pipe that holds whole events, so reading and polling it need no help. Another process raises an
// event by opening the pipe under /proc. System calls are made directly, so that no thread is cancelled while it
// holds the card's lock.
#include "card.h"
#include <stdio.h>
#include <sys/ioctl.h>

#define MAX_FD (1 << 20)
#define KEPT_PIPES 64

static handle by_fd[MAX_FD];

// Other processes' pipes that were used lately, since opening one takes longer than a card's whole event.
static struct kept_pipe { uint64_t serial; int fd; bool used; } kept_pipes[KEPT_PIPES];

// For reading and writing, so that it never ends: a reader that is blocked when the channel closes stays so.
static int open_pipe(uint32_t process, int fd, int flags) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", card->processes[process].pid, fd);
  return syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | flags);
}

// Gives NULL, and sets errno, if it cannot.
struct descriptor *open_descriptor(enum role role) {
  int fd = -1, card_end = -1, ends[2];
  if (role == VERBS_DEVICE) {
    fd = open_state();
  } else if (pipe2(ends, O_CLOEXEC) == 0) {
    syscall(SYS_close, ends[1]);
    fd = open_pipe(self, ends[0], 0);
    syscall(SYS_close, ends[0]);
    if (fd >= 0) card_end = open_pipe(self, fd, O_NONBLOCK);
  }
  if (fd < 0) return NULL;
  bool opened = fd < MAX_FD && (role == VERBS_DEVICE || card_end >= 0);
  struct descriptor *descriptor = opened ? create(DESCRIPTOR, 0) : NULL;
  if (descriptor == NULL) {
    syscall(SYS_close, fd);
    if (card_end >= 0) syscall(SYS_close, card_end);
    errno = EMFILE;
    return NULL;
  }
  descriptor->serial = ++card->last_serial;
  descriptor->role = role;
  descriptor->fd = fd;
  descriptor->card_end = card_end;
  by_fd[fd] = descriptor->object.handle;
  return descriptor;
}

// It needs no lock, since every write and close of the program comes through here.
struct descriptor *descriptor_of(int fd) {
  if (self == 0 || fd < 0 || fd >= MAX_FD || by_fd[fd] == 0) return NULL;
  struct descriptor *descriptor = find(DESCRIPTOR, by_fd[fd]);
  return descriptor != NULL && descriptor->object.process == self ? descriptor : NULL;
}

void close_descriptor(struct descriptor *descriptor) {
  by_fd[descriptor->fd] = 0;
  if (descriptor->object.users > 0) destroy_all(self, descriptor->object.handle);
  if (descriptor->card_end >= 0) syscall(SYS_close, descriptor->card_end);
  destroy(DESCRIPTOR, descriptor);
}

static bool append(int pipe, const void *event, size_t size) {
  while (syscall(SYS_write, pipe, event, size) < 0) {
    if (errno != EAGAIN || fcntl(pipe, F_SETPIPE_SZ, 2 * fcntl(pipe, F_GETPIPE_SZ)) < 0) {
      unsupported("so many unread events on one channel: one was lost");
      return false;
    }
  }
  return true;
}

static void close_pipe(struct kept_pipe *pipe) {
  if (pipe->serial != 0) syscall(SYS_close, pipe->fd);
  pipe->serial = 0;
}

void forget_pipes(void) { memset(kept_pipes, 0, sizeof kept_pipes); }

// Closes those that have not been used since the last call.
void close_idle_pipes(void) {
  for (struct kept_pipe *pipe = kept_pipes; pipe < kept_pipes + KEPT_PIPES; pipe++) {
    if (!pipe->used) close_pipe(pipe);
    pipe->used = false;
  }
}

static bool append_elsewhere(const struct descriptor *channel, const void *event, size_t size) {
  struct kept_pipe *pipe = &kept_pipes[index_of(channel->object.handle) % KEPT_PIPES];
  if (pipe->serial != channel->serial) {
    close_pipe(pipe);
    pipe->fd = open_pipe(channel->object.process, channel->card_end, O_NONBLOCK);
    if (pipe->fd < 0 && errno == EMFILE) unsupported("raising an event with no descriptor to spare: one was lost");
    if (pipe->fd < 0) return false;
    pipe->serial = channel->serial;
  }
  pipe->used = true;
  bool appended = append(pipe->fd, event, size);
  // Tests count their descriptors.
  if (executes_at_poll) close_pipe(pipe);
  return appended;
}

// Every kind of event starts with its source's user handle. Gives whether the channel has taken it.
bool raise_event(struct event_source *source, const void *event, size_t size) {
  struct descriptor *channel = find(DESCRIPTOR, source->channel);
  if (channel == NULL || !is_alive(channel->object.process)) return false;
  source->in_doubt++;
  bool taken = channel->object.process == self ? append(channel->card_end, event, size)
                                               : append_elsewhere(channel, event, size);
  source->raised += taken;
  source->in_doubt--;
  return taken;
}

void raise_async(struct event_source *source, enum ibv_event_type type) {
  struct ib_uverbs_async_event_desc event = {.element = source->user_handle, .event_type = type};
  raise_event(source, &event, sizeof event);
}

// Takes a source's unread events out of its channel, and gives their count. The caller frees `*withdrawn`.
size_t withdraw_events(struct event_source *source, size_t size, void **withdrawn) {
  struct descriptor *channel = find(DESCRIPTOR, source->channel);
  int unread = 0;
  if (channel != NULL && source->raised > 0) ioctl(channel->card_end, FIONREAD, &unread);
  // The source's events gather in the first half, and the others in the second, where all are read.
  char *ours = *withdrawn = unread > 0 ? malloc(2 * unread) : NULL;
  if (ours == NULL) return 0;
  char *others = ours + unread;
  ssize_t length = syscall(SYS_read, channel->card_end, others, unread);
  size_t count = 0, kept = 0;
  for (char *event = others; event < others + length; event += size) {
    bool is_ours = memcmp(event, &source->user_handle, sizeof source->user_handle) == 0;
    memmove(is_ours ? ours + size * count++ : others + size * kept++, event, size);
  }
  if (kept > 0) append(channel->card_end, others, size * kept);
  source->raised -= count;
  return count;
}

// Discards a source's unread events, and gives the count of those that were read.
uint32_t settle_events(struct event_source *source, size_t size) {
  void *withdrawn;
  withdraw_events(source, size, &withdrawn);
  free(withdrawn);
  return source->raised;
}
