// base/system.h for Linux and macOS.
#ifndef _WIN32
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <iconv.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"
#include "base/words.h"

#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>
#include <sys/sysctl.h>
#include <xlocale.h>

#define environ (*_NSGetEnviron())

const SystemFacts SYSTEM = {"apple-macos", "/", "", ":", "", ".dylib", "-shared", "TMPDIR"};

const char *system_program_path(Context *ctx) {
  char path[PATH_MAX];
  return _NSGetExecutablePath(path, &(uint32_t){PATH_MAX}) ? NULL : system_real_path(ctx, path);
}

int64_t system_cache_bytes(int level) {
  int64_t bytes = 0;
  sysctlbyname(level == 1 ? "hw.l1dcachesize" : "hw.l2cachesize", &bytes, &(size_t){8}, NULL, 0);
  return bytes;
}

static bool open_channel(int ends[2]) {
  return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
         fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 && fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}
#else
extern char **environ;

const SystemFacts SYSTEM = {"linux-gnu", "/", "", ":", "", ".so", "-shared -Wl,-Bsymbolic -pthread",
                            "TMPDIR"};

const char *system_program_path(Context *ctx) { return system_real_path(ctx, "/proc/self/exe"); }

int64_t system_cache_bytes(int level) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  const long bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : 0;
#else
  return 0 * level; // musl does not tell
#endif
}

// Unlike pipe(), this sets close-on-exec before another thread's child can inherit an end.
static bool open_channel(int ends[2]) {
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}
#endif

// Files

FileStatus system_status(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return (FileStatus){.kind = FILE_MISSING};
  const mode_t mode = status.st_mode;
  return (FileStatus){.kind = S_ISREG(mode)    ? FILE_REGULAR
                              : S_ISDIR(mode)  ? FILE_FOLDER
                              : S_ISFIFO(mode) ? FILE_PIPE
                                               : FILE_DEVICE,
                      .bytes = status.st_size,
                      .changed = status.st_mtime,
                      .is_private = status.st_uid == geteuid() && !(mode & (S_IWGRP | S_IWOTH)),
                      .is_program = S_ISREG(mode) && access(path, X_OK) == 0};
}

int system_open(const char *path, OpenMode mode) {
  static const int flags[] = {O_RDONLY, O_WRONLY, O_WRONLY | O_CREAT | O_EXCL};
  return open(path, flags[mode] | O_CLOEXEC, 0666);
}

int64_t system_size(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool system_remove(const char *path) { return unlink(path) == 0; }
bool system_replace(const char *path, const char *replaced) { return rename(path, replaced) == 0; }
bool system_link(const char *existing, const char *path) { return symlink(existing, path) == 0; }
void system_touch(const char *path) { utimensat(AT_FDCWD, path, NULL, 0); }

const char *system_real_path(Context *ctx, const char *path) {
  char real[PATH_MAX];
  return realpath(path, real) ? format(ctx, "%s", real) : NULL;
}

const char *system_absolute_path(Context *ctx, const char *path) {
  char here[PATH_MAX];
  return path[0] == '/' ? path : getcwd(here, sizeof here) ? path_join(ctx, here, path) : NULL;
}

// Folders

bool system_make_folder(const char *path, bool is_private) {
  return mkdir(path, is_private ? 0700 : 0777) == 0;
}

bool system_make_unique_folder(char *pattern) { return mkdtemp(pattern) != NULL; }

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  remove(path);
  return 0;
}

void system_remove_folder(const char *path) {
  enum { OPEN_FOLDERS = 4 };
  nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void close_folder(void *folder) {
  if (*(DIR **)folder)
    closedir(*(DIR **)folder);
}

Strings system_list_folder(Context *ctx, const char *path) {
  Strings names = {0};
  DIR **folder = NEW(ctx, DIR *);
  Cleanup *closing = cleanup_add(ctx, close_folder, (void *)folder);
  *folder = opendir(path);
  for (const struct dirent *entry; *folder && (entry = readdir(*folder));)
    PUSH(ctx, &names, format(ctx, "%s", entry->d_name));
  cleanup_run(closing);
  return names;
}

const char *system_temporary_folder(Context *ctx) {
  const char *chosen = system_variable(ctx, SYSTEM.scratch_setting);
  return chosen && is_folder(chosen) ? chosen : "/tmp";
}

const char *system_cache_folder(Context *ctx) {
  const char *home = system_variable(ctx, "HOME");
  return home && home[0] == '/' ? path_join(ctx, home, ".cache") : NULL;
}

// Memory and code

void *system_map(int descriptor, size_t size) {
  void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return start == MAP_FAILED ? NULL : start;
}

void system_unmap(void *start, size_t size) { munmap(start, size); }
void system_drop_pages(void *start, size_t size) { madvise(start, size, MADV_DONTNEED); }

void *system_allocate_aligned(size_t alignment, size_t size) {
  void *memory;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

void system_free_aligned(void *memory) { free(memory); }

void *system_library_open(Context *ctx, const char *path, bool is_temporary, const char **problem) {
  (void)is_temporary;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    *problem = format(ctx, "%s", dlerror());
  return library;
}

void *system_library_symbol(void *library, const char *name) { return dlsym(library, name); }
void system_library_close(void *library) { dlclose(library); }

// This process

const char *const *system_start_program(int *count, char **arguments) {
  (void)count;
  signal(SIGXFSZ, SIG_IGN); // a file past its size limit is then a failed write, and is removed
  return (const char *const *)arguments;
}

const char *system_variable(Context *ctx, const char *name) {
  const char *value = getenv(name);
  return value && *value ? format(ctx, "%s", value) : NULL;
}

int system_process_id(void) { return getpid(); }

int64_t system_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

bool system_random(void *bytes, size_t size) { return getentropy(bytes, size) == 0; }

Bytes system_from_utf16(Context *ctx, Bytes text) {
  size_t room = (text.size / 2 + 1) * 3, unread = text.size;
  char *start = allocate(ctx, room, 1), *out = start, *in = (char *)text.data;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1)
    fail_as(ctx, FAILURE_SYSTEM, "cannot convert from UTF-16: %s", strerror(errno));
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread)
    fail(ctx, "the file is damaged or cut short: there is no UTF-16 character at byte %zu",
         text.size - unread);
  return (Bytes){(const uint8_t *)start, (size_t)(out - start)};
}

static void restore_locale(void *before) {
  if (*(locale_t *)before)
    freelocale(uselocale(*(locale_t *)before));
}

Cleanup *use_c_locale(Context *ctx) {
  locale_t *before = NEW(ctx, locale_t);
  Cleanup *restoring = cleanup_add(ctx, restore_locale, before);
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain)
    fail_as(ctx, FAILURE_MEMORY, "out of memory");
  *before = uselocale(plain);
  return restoring;
}

// They are blocked, so no handler is installed.
static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP};

static void release_interrupts(void *held) { pthread_sigmask(SIG_UNBLOCK, held, NULL); }

static bool is_ignored(int number) {
  struct sigaction action;
  return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

Cleanup *interrupts_hold(Context *ctx) {
  sigset_t *held = NEW(ctx, sigset_t), before;
  sigemptyset(held);
  pthread_sigmask(SIG_BLOCK, NULL, &before);
  for (int i = 0; i < COUNT_OF(INTERRUPTS); i++)
    if (!sigismember(&before, INTERRUPTS[i]) && !is_ignored(INTERRUPTS[i]))
      sigaddset(held, INTERRUPTS[i]);
  Cleanup *cleanup = cleanup_add(ctx, release_interrupts, held);
  pthread_sigmask(SIG_BLOCK, held, NULL);
  return cleanup;
}

void fail_if_interrupted(Context *ctx) {
  sigset_t pending;
  sigpending(&pending);
  for (int i = 0; i < COUNT_OF(INTERRUPTS); i++)
    if (sigismember(&pending, INTERRUPTS[i]))
      fail_as(ctx, FAILURE_SYSTEM, "interrupted");
}

// Child processes

// Each child is a shell in a process group of its own. We never write to its standard input, so a
// `read` there returns only when this process has died.
struct Child {
  pid_t id;                   // also of its group; 0 unless it is running
  int printed[2], control[2]; // channels: our end, then the child's; -1 when closed
};

// A host that ignores SIGCHLD, or reaps every child itself, leaves us no status to wait for. So the
// shell sends the program's back.
static const char SUPERVISOR[] = "exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &\n"
                                 "\"$@\" </dev/null 3<&-; echo $? >&0\n"
                                 "exec 2>/dev/null; kill -KILL $!; wait";
// The second try is for what a compiler wrote as it was being ended.
static const char JANITOR[] = "read -r _; command -p rm -rf -- \"$1\" ||\n"
                              "{ command -p sleep 1; command -p rm -rf -- \"$1\"; }";

static void reap(Child *child) {
  while (waitpid(child->id, NULL, 0) < 0 && errno == EINTR)
    continue;
  child->id = 0;
}

static void close_end(int *end) {
  if (*end >= 0)
    close(*end);
  *end = -1;
}

static void end_child(void *argument) {
  Child *child = argument;
  if (child->id) {
    kill(-child->id, SIGKILL);
    reap(child);
  }
  for (int i = 0; i < 2; i++) {
    close_end(&child->printed[i]);
    close_end(&child->control[i]);
  }
}

static char *const *environment_with(Context *ctx, Strings settings) {
  Strings entries = {0};
  append_strings(ctx, &entries, settings);
  for (char **entry = environ; entry && *entry; entry++) {
    bool is_replaced = false;
    for (int i = 0; i < settings.count; i++)
      is_replaced |= strncmp(*entry, settings.items[i], strcspn(settings.items[i], "=") + 1) == 0;
    if (!is_replaced)
      PUSH(ctx, &entries, *entry);
  }
  PUSH(ctx, &entries, NULL);
  return (char *const *)entries.items;
}

// Returns an errno.
static int spawn(Child *child, char *const *arguments, char *const *environment) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  sigset_t none, restored;
  sigemptyset(&none);
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD); // the shell waits, and so does a compiler's driver
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_init(&files);
  bool ready = posix_spawn_file_actions_adddup2(&files, child->printed[1], STDOUT_FILENO) == 0 &&
               posix_spawn_file_actions_adddup2(&files, child->printed[1], STDERR_FILENO) == 0 &&
               posix_spawn_file_actions_adddup2(&files, child->control[1], STDIN_FILENO) == 0;
  pid_t id = 0;
  int error =
      ready ? posix_spawn(&id, arguments[0], &files, &attributes, arguments, environment) : ENOMEM;
  child->id = error ? 0 : id;
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  return error;
}

static Child *start_shell(Context *ctx, const char *script, Strings arguments, Strings settings,
                          Cleanup **ending) {
  Child *child = NEW(ctx, Child);
  *child = (Child){.printed = {-1, -1}, .control = {-1, -1}};
  *ending = cleanup_add(ctx, end_child, child);
  const char *start[] = {"/bin/sh", "-c", script, "sh"};
  Strings words = {0};
  append_strings(ctx, &words, (Strings){start, COUNT_OF(start), 0});
  append_strings(ctx, &words, arguments);
  PUSH(ctx, &words, NULL);
  char *const *environment = environment_with(ctx, settings);
  if (!open_channel(child->printed) || !open_channel(child->control))
    return NULL;
  const int error = spawn(child, (char *const *)words.items, environment);
  close_end(&child->printed[1]);
  close_end(&child->control[1]);
  errno = error;
  return error ? NULL : child;
}

Cleanup *remove_if_killed(Context *ctx, const char *path) {
  Cleanup *ending;
  start_shell(ctx, JANITOR, (Strings){&path, 1, 0}, (Strings){0}, &ending);
  return ending;
}

Child *system_spawn(Context *ctx, Strings arguments, Strings settings, Cleanup **ending) {
  return start_shell(ctx, SUPERVISOR, arguments, settings, ending);
}

int system_read_child(Child *child, char *bytes, int size) {
  enum { MILLISECONDS = 50 };
  if (poll(&(struct pollfd){.fd = child->printed[0], .events = POLLIN}, 1, MILLISECONDS) <= 0)
    return -1;
  const ssize_t got = read(child->printed[0], bytes, (size_t)size);
  return got < 0 && errno != EINTR ? 0 : (int)got;
}

const char *system_await_child(Context *ctx, Child *child) {
  enum {
    SIGNAL_STATUSES = 128,
    MOST_SIGNALS = 64
  }; // a fatal signal's number is added to the first
  char line[8] = "";
  const ssize_t got = recv(child->control[0], line, sizeof line - 1, MSG_DONTWAIT);
  int64_t status;
  if (got <= 0 || !parse_count(string_from(ctx, line, strcspn(line, "\n")), &status))
    return "was ended, and left no exit status";
  reap(child);
  if (status > SIGNAL_STATUSES && status <= SIGNAL_STATUSES + MOST_SIGNALS)
    return format(ctx, "was killed by signal %d", (int)status - SIGNAL_STATUSES);
  return status ? format(ctx, "exited with status %d", (int)status) : NULL;
}
#endif
