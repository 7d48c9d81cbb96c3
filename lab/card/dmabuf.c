// Registering a dma-buf, the one command that exists only as an ioctl.
//
// Any file that can be mapped will do, such as a memfd. The card maps it where the program does not look. So, as
// with a GPU's memory, the region's address means nothing to the processor.
#include "card.h"
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/stat.h>

// Input of up to 8 bytes is in the attribute itself, and so is the address of an output.
#define ATTRIBUTE(name) attributes[UVERBS_ATTR_REG_DMABUF_MR_##name]->data

static int register_dmabuf(struct descriptor *device, struct ib_uverbs_attr **attributes) {
  struct object *pd = find_in(device, PD, ATTRIBUTE(PD_HANDLE));
  uint64_t offset = ATTRIBUTE(OFFSET), length = ATTRIBUTE(LENGTH), iova = ATTRIBUTE(IOVA), skip = offset % getpagesize();
  uint32_t access = ATTRIBUTE(ACCESS_FLAGS);
  int fd = ATTRIBUTE(FD);
  struct stat file;
  if (fstat(fd, &file) != 0) return errno;
  if (pd == NULL || !S_ISREG(file.st_mode) || iova % getpagesize() != skip || length == 0 ||
      offset > (uint64_t)file.st_size || length > file.st_size - offset) return EINVAL;
  int protection = PROT_READ | (access & IBV_ACCESS_LOCAL_WRITE ? PROT_WRITE : 0);
  char *pages = mmap(NULL, skip + length, protection, MAP_SHARED, fd, offset - skip);
  if (pages == MAP_FAILED) return errno;
  struct mr *mr = create(MR, pd->parent);
  if (mr == NULL) return munmap(pages, skip + length), ENOMEM;
  *mr = (struct mr){mr->object, pd->handle, access, (uintptr_t)pages + skip, length, iova, .is_dmabuf = true};
  pd->users++;
  ATTRIBUTE(HANDLE) = *(uint32_t *)pointer(ATTRIBUTE(RESP_LKEY)) = *(uint32_t *)pointer(ATTRIBUTE(RESP_RKEY)) = mr->object.handle;
  return 0;
}

void unmap_dmabuf(const struct mr *mr) {
  uint64_t skip = mr->start % getpagesize();
  if (mr->is_dmabuf && mr->object.process == self) munmap(pointer(mr->start - skip), skip + mr->length);
}

// Any other ioctl gets the answer of a kernel that has none, so that libibverbs writes its commands.
int verbs_ioctl(struct descriptor *device, unsigned long request, void *argument) {
  struct ib_uverbs_ioctl_hdr *header = argument;
  if (request != RDMA_VERBS_IOCTL || header->object_id != UVERBS_OBJECT_MR ||
      header->method_id != UVERBS_METHOD_REG_DMABUF_MR) return ENOTTY;
  enum { COUNT = UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY + 1 };
  struct ib_uverbs_attr *attributes[COUNT] = {0};
  for (int i = 0; i < header->num_attrs; i++) {
    if (header->attrs[i].attr_id < COUNT) attributes[header->attrs[i].attr_id] = &header->attrs[i];
  }
  for (int i = 0; i < COUNT; i++) {
    if (attributes[i] == NULL) return EINVAL;
  }
  lock_card();
  int error = register_dmabuf(device, attributes);
  unlock_card();
  if (!error) charge_registration(now(), ATTRIBUTE(LENGTH));
  return error;
}
