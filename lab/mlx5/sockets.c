// The functions of libc through which a program would look for the card's addresses, or use them.
#include "card.h"
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/un.h>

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
    if (*in_folder(ibacm.sun_path, ours.sun_path, sizeof ours.sun_path) == 0) return errno = ENOENT, -1;
    return REAL(connect)(fd, (struct sockaddr *)&ours, sizeof ours);
  }
  struct sockaddr_in6 copy;
  return REAL(connect)(fd, on_loopback(address.__sockaddr__, size, &copy), size);
}

ssize_t sendto(int fd, const void *bytes, size_t length, int flags, __CONST_SOCKADDR_ARG address, socklen_t size) {
  struct sockaddr_in6 copy;
  return REAL(sendto)(fd, bytes, length, flags, on_loopback(address.__sockaddr__, size, &copy), size);
}
