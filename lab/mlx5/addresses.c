// The devices' addresses. The first has fe80::5054:ff:fe00:1, 192.0.2.1 and fd00::1, and the second
// fe80::5054:ff:fe00:101, 198.51.100.1 and fd00:1::1. As on a real ConnectX, each address has a RoCE v1 GID and then
// a RoCE v2 one.
#include "card.h"
#include <netinet/ip.h>
#include <netinet/ip6.h>

#define LINK_LOCAL(device) {{{0xfe, 0x80, [8] = 0x50, 0x54, 0, 0xff, 0xfe, 0, device, 1}}}
#define IPV4(...) {{{[10] = 0xff, 0xff, __VA_ARGS__}}}
#define IPV6(device) {{{0xfd, [3] = device, [15] = 1}}}
#define TWICE(gid) gid, gid
#define TRANSPORT_HEADERS 24 // BTH, DETH and ICRC
#define UDP_HEADER 8
#define NEXT_HEADER_BTH 0x1b

const struct in6_addr gids[MAX_DEVICES * GIDS] = {
  TWICE(LINK_LOCAL(0)), TWICE(IPV4(192, 0, 2, 1)),    TWICE(IPV6(0)),
  TWICE(LINK_LOCAL(1)), TWICE(IPV4(198, 51, 100, 1)), TWICE(IPV6(1)),
};

static struct in6_addr as_gid(const struct sockaddr_in6 *address) {
  if (address->sin6_family == AF_INET6) return address->sin6_addr;
  struct in6_addr gid = IPV4(0);
  gid.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
  return gid;
}

static int find_gid(const void *gid) {
  int index = MAX_DEVICES * GIDS - 1;
  while (index >= 0 && memcmp(gid, &gids[index], sizeof gids[index]) != 0) index--;
  return index;
}

// The index in `gids` of an address's RoCE v2 GID, or -1 if it has none.
int gid_index_of(const struct sockaddr_in6 *address) {
  if (address->sin6_family != AF_INET && address->sin6_family != AF_INET6) return -1;
  struct in6_addr gid = as_gid(address);
  return find_gid(&gid);
}

bool is_wildcard(const struct sockaddr_in6 *address) {
  struct in6_addr gid = as_gid(address);
  return address->sin6_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&gid) : gid.s6_addr32[3] == INADDR_ANY;
}

bool is_loopback(const struct sockaddr_in6 *address) {
  struct in6_addr gid = as_gid(address);
  return IN6_IS_ADDR_V4MAPPED(&gid) ? gid.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&gid);
}

// Gives the errno with which the kernel would refuse a path, or fail to find the neighbour at its end.
int check_path(int device, bool global, uint8_t port, uint8_t source_index, const uint8_t *destination) {
  if (!global || port != 1) return EINVAL;
  if (source_index >= GIDS) return ENODATA;
  struct in6_addr gid;
  memcpy(&gid, destination, sizeof gid);
  if (IN6_IS_ADDR_MULTICAST(&gid)) return unsupported("multicast");
  if (IN6_IS_ADDR_V4MAPPED(&gid) != IN6_IS_ADDR_V4MAPPED(&gids[source_index])) return EINVAL;
  int index = find_gid(&gid);
  return index < 0 || index / GIDS != device ? ETIMEDOUT : 0;
}

static uint16_t checksum(const struct iphdr *header) {
  uint16_t words[sizeof *header / 2];
  memcpy(words, header, sizeof words);
  uint32_t sum = 0;
  for (size_t index = 0; index < sizeof *header / 2; index++) sum += words[index];
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

// The 40 bytes that come before a received datagram. With RoCE v2 over IPv4, the last 20 are an IP header.
enum packet_type write_routing_header(uint8_t header[40], int device, const struct mlx5_wqe_av *path, uint32_t length) {
  uint32_t word = be32toh(path->grh_gid_fl), source_index = (word >> 20 & 0xff) % GIDS;
  const struct in6_addr *source = &gids[device * GIDS + source_index];
  bool over_udp = source_index % 2 == 1;
  length = (length + 3) / 4 * 4 + TRANSPORT_HEADERS + (over_udp ? UDP_HEADER : 0);
  if (over_udp && IN6_IS_ADDR_V4MAPPED(source)) {
    struct iphdr ip = {
      .version = 4, .ihl = 5, .tos = path->tclass, .tot_len = htons(length + sizeof ip), .frag_off = htons(IP_DF),
      .ttl = path->hop_limit, .protocol = IPPROTO_UDP, .saddr = source->s6_addr32[3],
    };
    memcpy(&ip.daddr, path->rgid + 12, sizeof ip.daddr);
    ip.check = checksum(&ip);
    memset(header, 0, 20);
    memcpy(header + 20, &ip, sizeof ip);
    return ROCE_V2_IPV4;
  }
  struct ip6_hdr ip = {.ip6_src = *source};
  ip.ip6_flow = htonl(6u << 28 | path->tclass << 20 | (word & 0xfffff));
  ip.ip6_plen = htons(length);
  ip.ip6_nxt = over_udp ? IPPROTO_UDP : NEXT_HEADER_BTH;
  ip.ip6_hlim = path->hop_limit;
  memcpy(&ip.ip6_dst, path->rgid, sizeof ip.ip6_dst);
  memcpy(header, &ip, sizeof ip);
  return over_udp ? ROCE_V2_IPV6 : ROCE_V1;
}
