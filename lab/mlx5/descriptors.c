// The descriptors that the kernel would give out, and the events that programs read from them.
//
// A channel is a pipe that holds whole events, so reading and polling it need no help. Another process raises an
// event by opening the pipe under /proc. System calls are made directly, so that no thread is cancelled while it
// holds the card's lock.
#include "card.h"
#include <stdio.h>
#include <sys/ioctl.h>

#define MAX_FD (1 << 20)

static handle by_fd[MAX_FD];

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
    fd = open_device_pages();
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
  if (descriptor->role != EVENT_CHANNEL) destroy_all(self, descriptor->object.handle);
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

// Every kind of event starts with its source's user handle.
void raise_event(struct event_source *source, const void *event, size_t size) {
  struct descriptor *channel = find(DESCRIPTOR, source->channel);
  if (channel == NULL || !is_alive(channel->object.process)) return;
  bool ours = channel->object.process == self;
  int pipe = ours ? channel->card_end : open_pipe(channel->object.process, channel->card_end, O_NONBLOCK);
  if (pipe < 0) {
    if (errno == EMFILE) unsupported("raising an event with no descriptor to spare: one was lost");
    return;
  }
  source->raised += append(pipe, event, size);
  if (!ours) syscall(SYS_close, pipe);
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
  char *events = *withdrawn = unread > 0 ? malloc(unread) : NULL;
  ssize_t length = events == NULL ? 0 : syscall(SYS_read, channel->card_end, events, unread);
  size_t count = 0;
  for (char *event = events; length > 0; event += size, length -= size) {
    if (memcmp(event, &source->user_handle, sizeof source->user_handle) == 0) memmove(events + size * count++, event, size);
    else append(channel->card_end, event, size);
  }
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
