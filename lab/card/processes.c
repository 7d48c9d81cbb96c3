// How a process joins the card, and how the others learn that it has died.
#include "card.h"
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>

#define LOCK_SPIN 10000 // nanoseconds

struct card *card;
char *device_pages;
int devices;
uint32_t self;
struct traits traits;

uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// The path of a file in the card's folder, which is empty if there is no such folder.
const char *in_folder(const char *path, char *buffer, size_t size) {
  const char *folder = getenv("RDMAKIT_LAB_CARD");
  return folder != NULL && (size_t)snprintf(buffer, size, "%s%s", folder, path) < size ? buffer : "";
}

int count_devices(void) { return access("/dev/infiniband/uverbs1", F_OK) == 0 ? 2 : 1; }

// A device's link is cut while the card's folder has a file cut/DEVICE. Looking takes a system call, so the data path
// goes by what was seen last.
void read_links(void) {
  static const char *const files[MAX_DEVICES] = {"/cut/" DEVICE_NAME "_0", "/cut/" DEVICE_NAME "_1"};
  char path[PATH_MAX];
  for (int device = 0; device < devices; device++) {
    card->is_cut[device] = access(in_folder(files[device], path, sizeof path), F_OK) == 0;
  }
}

// An errno alone would not tell the user that a real card could have done it.
int unsupported(const char *what) {
  static const char *last;
  if (what != last) fprintf(stderr, "rdmakit: The simulated card does not support %s\n", what);
  last = what;
  return EOPNOTSUPP;
}

static void init_robust(pthread_mutex_t *mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex, &attributes);
}

// The holder is mostly a peer that is finishing a request. Sleeping for that long would add a wake-up to the reply.
void lock_card(void) {
  int error = pthread_mutex_trylock(&card->lock);
  for (uint64_t end = error == EBUSY ? now() + LOCK_SPIN : 0; error == EBUSY && now() < end;) {
    error = pthread_mutex_trylock(&card->lock);
  }
  if (error == EBUSY) error = pthread_mutex_lock(&card->lock);
  if (error == EOWNERDEAD) pthread_mutex_consistent(&card->lock);
}

void unlock_card(void) { pthread_mutex_unlock(&card->lock); }

bool is_alive(uint32_t process) {
  if (process == self) return true;
  pthread_mutex_t *life = &card->processes[process].life;
  int error = pthread_mutex_trylock(life);
  if (error == EBUSY) return true;
  if (error == EOWNERDEAD) pthread_mutex_consistent(life);
  pthread_mutex_unlock(life);
  return false;
}

// Does what the kernel does when a process ends with a device open.
void bury_the_dead(void) {
  for (uint32_t process = 1; process <= card->last_process; process++) {
    if (card->processes[process].pid == 0 || is_alive(process)) continue;
    destroy_all(process, 0);
    memset(&card->processes[process], 0, sizeof(struct process));
  }
}

// As with a real card, what the parent opened is of no use to the child.
static void forget_parent(void) {
  self = 0;
  forget_pipes();
}

// The file of the card's state, which also serves as a device. It starts with the pages that a provider maps from
// one, because UCX and libfabric would undo a hook on mmap.
int open_state(void) {
  char path[PATH_MAX];
  return syscall(SYS_openat, AT_FDCWD, in_folder("/state", path, sizeof path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static int map_card(void) {
  const char *executes = getenv("RDMAKIT_LAB_CARD_EXECUTES");
  const char *launcher = getenv("RDMAKIT_LAB_LAUNCHER");
  devices = count_devices();
  executes_at_poll = executes != NULL && strcmp(executes, "poll") == 0;
  const char *named = getenv("RDMAKIT_LAB_CARD_TRAITS") ?: "";
  traits = (struct traits){
    strstr(named, "no-guid"), strstr(named, "pinning"), strstr(named, "busy-clock"), strstr(named, "real-time-clock"),
    strstr(named, "sends-only"),
  };
  // Under Yama, this lets the launcher's other descendants reach our memory.
  if (launcher != NULL) prctl(PR_SET_PTRACER, atol(launcher));

  int fd = open_state();
  if (fd < 0) return errno;
  flock(fd, LOCK_EX);
  bool first = lseek(fd, 0, SEEK_END) == 0;
  size_t start = size_of_device_pages(), size = start + sizeof *card;
  device_pages = ftruncate(fd, size) ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  int error = device_pages == MAP_FAILED ? errno : 0;
  if (!error) {
    card = (struct card *)(device_pages + start);
    if (first) init_robust(&card->lock), power_on();
    pthread_atfork(NULL, NULL, forget_parent);
  }
  flock(fd, LOCK_UN);
  close(fd);
  return error;
}

static void *live(void *started) {
  pthread_setname_np(pthread_self(), "simulated-card");
  pthread_mutex_lock(&card->processes[self].life);
  sem_post(started);
  run_background();
  return NULL;
}

static int start_background(void) {
  static sem_t started;
  sem_init(&started, 0, 0);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, live, &started);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  while (!error && sem_wait(&started) != 0) continue;
  return error;
}

static int join(void) {
  read_links();
  bury_the_dead();
  uint32_t vacant = 1;
  while (vacant < MAX_PROCESSES && card->processes[vacant].pid != 0) vacant++;
  if (vacant == MAX_PROCESSES) return unsupported("more than 255 processes at once");
  init_robust(&card->processes[vacant].life);
  card->processes[vacant].pid = getpid();
  if (card->last_process < vacant) card->last_process = vacant;
  self = vacant;
  int error = start_background();
  if (error) self = 0;
  return error;
}

int attach(void) {
  static pthread_mutex_t once = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&once);
  int error = card == NULL ? map_card() : 0;
  if (!error && self == 0) {
    lock_card();
    error = join();
    unlock_card();
  }
  pthread_mutex_unlock(&once);
  return error;
}
