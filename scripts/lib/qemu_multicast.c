/* QEMU 7.2 does not implement IP_MULTICAST_IF. Fast DDS then sends nothing, and says nothing.
 * Report success, which leaves the choice of interface to the routing table. */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
  int result = syscall(SYS_setsockopt, fd, level, name, value, size);
  if (result < 0 && errno == ENOPROTOOPT && level == IPPROTO_IP && name == IP_MULTICAST_IF) return 0;
  return result;
}
