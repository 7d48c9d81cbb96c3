// The functions of libc through which rdma-core would reach the kernel. Other uses of them pass through.
#undef _FORTIFY_SOURCE
#include "card.h"
#include <dirent.h>
#include <dlfcn.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/un.h>

#define CM_NODE "/dev/infiniband/rdma_cm"

#define REAL(name) ({                                \
  static typeof(&name) real;                         \
  if (real == NULL) real = dlsym(RTLD_NEXT, #name);  \
  real;                                              \
})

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

// The lab's addresses are on no interface, yet programs meet over TCP before they use the card. Loopback stands
// in, which also keeps that traffic from a real host with such an address.
static const struct sockaddr *on_loopback(const struct sockaddr *address, socklen_t size, struct sockaddr_in6 *copy) {
  if (address == NULL || size < sizeof(struct sockaddr_in) || size > sizeof(struct sockaddr_storage)) return address;
  *copy = (struct sockaddr_in6){0};
  memcpy(copy, address, size < sizeof *copy ? size : sizeof *copy);
  if (gid_index_of(copy) < 0) return address;
  in_addr_t loopback = htonl(INADDR_LOOPBACK);
  if (copy->sin6_family == AF_INET) ((struct sockaddr_in *)copy)->sin_addr.s_addr = loopback;
  else if (IN6_IS_ADDR_V4MAPPED(&copy->sin6_addr)) copy->sin6_addr.s6_addr32[3] = loopback;
  else copy->sin6_addr = in6addr_loopback;
  return (struct sockaddr *)copy;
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

// libfabric looks here for a device's address, and passes over "lo". The entries go last, since only the list's head
// is ever freed.
int getifaddrs(struct ifaddrs **list) {
  static struct sockaddr_in addresses[MAX_DEVICES], mask;
  static struct ifaddrs entries[MAX_DEVICES];
  int result = REAL(getifaddrs)(list);
  if (result != 0 || *list == NULL) return result;
  struct ifaddrs *last = *list;
  while (last->ifa_next != NULL) last = last->ifa_next;
  mask = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(0xffffff00)}};
  for (int device = 0, count = count_devices(); device < count; device++) {
    addresses[device] = (struct sockaddr_in){AF_INET, .sin_addr = {gids[device * GIDS + IPV4_GID].s6_addr32[3]}};
    entries[device] = (struct ifaddrs){
      .ifa_next = device + 1 < count ? &entries[device + 1] : NULL, .ifa_name = device == 0 ? "lo:0" : "lo:1",
      .ifa_flags = IFF_UP | IFF_RUNNING, .ifa_addr = (void *)&addresses[device], .ifa_netmask = (void *)&mask,
    };
  }
  last->ifa_next = entries;
  return 0;
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  struct sockaddr_in6 copy;
  return REAL(bind)(fd, on_loopback(address.__sockaddr__, size, &copy), size);
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  // librdmacm would ask a real address daemon about the simulated card's routes. It gets the socket of that name
  // in the card's folder, which is there only if a test has opened it.
  static const struct sockaddr_un ibacm = {AF_UNIX, "/run/ibacm.sock"};
  if (size == sizeof ibacm && address.__sockaddr__->sa_family == AF_UNIX &&
      strncmp(address.__sockaddr_un__->sun_path, ibacm.sun_path, sizeof ibacm.sun_path) == 0) {
    struct sockaddr_un ours = {AF_UNIX, ""};
    if (*in_folder(ibacm.sun_path, ours.sun_path, sizeof ours.sun_path) == 0) return fail(ENOENT);
    return REAL(connect)(fd, (struct sockaddr *)&ours, sizeof ours);
  }
  struct sockaddr_in6 copy;
  return REAL(connect)(fd, on_loopback(address.__sockaddr__, size, &copy), size);
}

ssize_t sendto(int fd, const void *bytes, size_t length, int flags, __CONST_SOCKADDR_ARG address, socklen_t size) {
  struct sockaddr_in6 copy;
  return REAL(sendto)(fd, bytes, length, flags, on_loopback(address.__sockaddr__, size, &copy), size);
}
