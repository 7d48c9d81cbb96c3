// The functions of libc through which rdma-core would reach the kernel. Other uses of them pass through.
#undef _FORTIFY_SOURCE
#include "card.h"
#include <dirent.h>
#include <limits.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define CM_NODE "/dev/infiniband/rdma_cm"

static int fail(int error) {
  errno = error;
  return -1;
}

static bool starts_with(const char *volatile path, const char *start) {
  return path != NULL && strncmp(path, start, strlen(start)) == 0;
}

// The kernel's files for RDMA are those in the card's folder, whatever devices the machine has.
static const char *redirect(const char *path, char buffer[PATH_MAX]) {
  bool is_ours = starts_with(path, "/sys/class/infiniband") || starts_with(path, "/sys/class/misc/rdma_cm") ||
                 starts_with(path, "/dev/infiniband") || starts_with(path, "/run/ibacm");
  return is_ours ? in_folder(path, buffer, PATH_MAX) : path;
}

static bool is_node(const char *path) {
  return (starts_with(path, CM_NODE) || starts_with(path, "/dev/infiniband/uverbs")) && access(path, F_OK) == 0;
}

static int open_node(const char *path) {
  int error = attach();
  if (error) return fail(error);
  lock_card();
  struct descriptor *descriptor = open_descriptor(strcmp(path, CM_NODE) == 0 ? CM_CHANNEL : VERBS_DEVICE);
  if (descriptor != NULL) descriptor->device = starts_with(path, "/dev/infiniband/uverbs1");
  unlock_card();
  return descriptor == NULL ? -1 : descriptor->fd;
}

#pragma GCC visibility push(default)

int open(const char *path, int flags, ...) {
  if (is_node(path)) return open_node(path);
  va_list rest;
  va_start(rest, flags);
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  char buffer[PATH_MAX];
  return REAL(open)(redirect(path, buffer), flags, mode);
}

DIR *opendir(const char *path) {
  char buffer[PATH_MAX];
  return REAL(opendir)(redirect(path, buffer));
}

int access(const char *path, int mode) {
  char buffer[PATH_MAX];
  return REAL(access)(redirect(path, buffer), mode);
}

// A node passes for /dev/null, which is the character device that sysfs names.
int stat(const char *path, struct stat *status) {
  char buffer[PATH_MAX];
  return REAL(stat)(is_node(path) ? "/dev/null" : redirect(path, buffer), status);
}

int fstat(int fd, struct stat *status) {
  struct descriptor *descriptor = descriptor_of(fd);
  return descriptor != NULL && descriptor->role != EVENT_CHANNEL ? stat("/dev/null", status) : REAL(fstat)(fd, status);
}

// A library that was built against a glibc before 2.33, as conda-forge's are, asks in this way.
int __xstat(int version, const char *path, struct stat *status) { return (void)version, stat(path, status); }
int __fxstat(int version, int fd, struct stat *status) { return (void)version, fstat(fd, status); }

ssize_t write(int fd, const void *bytes, size_t length) {
  struct descriptor *descriptor = descriptor_of(fd);
  if (descriptor == NULL || descriptor->role == EVENT_CHANNEL) return REAL(write)(fd, bytes, length);
  int error = (descriptor->role == VERBS_DEVICE ? verbs_command : cm_command)(descriptor, bytes, length);
  return error ? fail(error) : (ssize_t)length;
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  struct descriptor *descriptor = descriptor_of(fd);
  if (descriptor == NULL || descriptor->role != VERBS_DEVICE) return REAL(ioctl)(fd, request, argument);
  int error = verbs_ioctl(descriptor, request, argument);
  return error ? fail(error) : 0;
}

int close(int fd) {
  struct descriptor *descriptor = descriptor_of(fd);
  // The child of a vfork shares our memory, but closes only its own copy.
  if (descriptor != NULL && getpid() == card->processes[self].pid) {
    lock_card();
    close_descriptor(descriptor);
    unlock_card();
  }
  return REAL(close)(fd);
}

// If the machine's own RDMA core answered, libibverbs would list its devices and never look in SYSFS_PATH.
int socket(int domain, int type, int protocol) {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA) return fail(EPROTONOSUPPORT);
  return REAL(socket)(domain, type, protocol);
}
