// The card's tables. Every object starts with a `struct object`.
#include "card.h"

#define FIRST_INDEX 2 // no handle may be 0, nor MLX5_INVALID_LKEY

void *slot(enum kind kind, uint32_t index) { return (char *)card + tables[kind].offset + index * tables[kind].stride; }

// A descriptor counts its children as users. Slot 0, which nothing occupies, stands for no parent.
void set_parent(struct object *object, handle parent) {
  card->descriptors[index_of(object->parent)].object.users--;
  card->descriptors[index_of(parent)].object.users++;
  object->parent = parent;
}

// A zeroed object of this process, or NULL if the table is full.
void *create(enum kind kind, handle parent) {
  uint32_t index = card->slots[kind].first_free ?: card->slots[kind].end ?: FIRST_INDEX;
  if (index == MAX_OBJECTS) return NULL;
  struct object *object = slot(kind, index);
  card->slots[kind].first_free = object->next_free;
  if (card->slots[kind].end <= index) card->slots[kind].end = index + 1;
  uint8_t uses = object->handle + 1;
  memset(object, 0, tables[kind].stride);
  *object = (struct object){.handle = index << 8 | uses, .process = self};
  set_parent(object, parent);
  return object;
}

void *find(enum kind kind, handle handle) {
  if (index_of(handle) >= MAX_OBJECTS) return NULL;
  struct object *object = slot(kind, index_of(handle));
  return object->process != 0 && object->handle == handle ? object : NULL;
}

void *find_in(const struct descriptor *parent, enum kind kind, handle handle) {
  struct object *object = find(kind, handle);
  return object != NULL && object->parent == parent->object.handle ? object : NULL;
}

void *next_object(enum kind kind, const void *previous) {
  uint32_t index = previous == NULL ? FIRST_INDEX : index_of(((const struct object *)previous)->handle) + 1;
  for (; index < card->slots[kind].end; index++) {
    struct object *object = slot(kind, index);
    if (object->process != 0) return object;
  }
  return NULL;
}

void destroy(enum kind kind, void *doomed) {
  struct object *object = doomed;
  release(kind, doomed);
  if (kind == MR) unmap_dmabuf(doomed);
  unpin(kind, object);
  set_parent(object, 0);
  object->process = 0;
  object->next_free = card->slots[kind].first_free;
  card->slots[kind].first_free = index_of(object->handle);
}

// Destroys what a process made through one descriptor, or with 0 all that it has.
void destroy_all(uint32_t process, handle parent) {
  for (enum kind kind = 0; kind < KINDS; kind++) {
    EACH(kind, struct object, object) {
      if (object->process == process && (parent == 0 || object->parent == parent)) destroy(kind, object);
    }
  }
}
