#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/interrupt.h"

extern char **environ;

enum { KEPT_OUTPUT_BYTES = 64 << 10, POLL_MILLISECONDS = 50 };

struct Process {
  Context *ctx;
  pid_t id; // also of its process group; 0 unless it is running
  int channel, start_error;
  Cleanup *ending;
};

static bool is_program(const char *path) { return is_file(path) && access(path, X_OK) == 0; }

const char *program_find(Context *ctx, const char *name) {
  if (strchr(name, '/'))
    return is_program(name) ? name : NULL;
  const char *folders = getenv("PATH");
  for (const char *at = folders ? folders : "/usr/bin:/bin"; *at; at += *at == ':') {
    size_t length = strcspn(at, ":");
    const char *path = path_join(ctx, length ? string_from(ctx, at, length) : ".", name);
    if (is_program(path))
      return path;
    at += length;
  }
  return NULL;
}

// A host that ignores SIGCHLD, or reaps every child itself, leaves no status to be had. The result
// is then that of success, and callers find out from the files that they expected.
static int reap(Process *process) {
  int status = 0;
  while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
    continue;
  process->id = 0;
  return status;
}

static void end_process(void *argument) {
  Process *process = argument;
  if (process->id) {
    kill(-process->id, SIGKILL);
    reap(process);
  }
  if (process->channel >= 0)
    close(process->channel);
}

static char *const *terminated(Context *ctx, Strings strings) {
  const char **vector = NEW_ARRAY(ctx, const char *, strings.count + 1);
  for (int i = 0; i < strings.count; i++)
    vector[i] = strings.items[i];
  return (char *const *)vector;
}

static char *const *environment_for(Context *ctx, const char *scratch) {
  Strings entries = {0};
  for (char **entry = environ; entry && *entry; entry++)
    if (!scratch || !starts_with(*entry, "TMPDIR="))
      PUSH(ctx, &entries, *entry);
  if (scratch)
    PUSH(ctx, &entries, format(ctx, "TMPDIR=%s", scratch));
  return terminated(ctx, entries);
}

// Returns an errno. A group of its own lets us end the child's children with it.
static int spawn(pid_t *id, char *const *arguments, char *const *environment, int channel) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  sigset_t none, restored;
  sigemptyset(&none);
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD); // a compiler's driver waits for children of its own
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_init(&files);
  bool ready =
      posix_spawn_file_actions_adddup2(&files, channel, STDOUT_FILENO) == 0 &&
      posix_spawn_file_actions_adddup2(&files, channel, STDERR_FILENO) == 0 &&
      posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0;
  int error =
      ready ? posix_spawnp(id, arguments[0], &files, &attributes, arguments, environment) : ENOMEM;
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  return error;
}

Process *process_start(Context *ctx, Strings arguments, const char *scratch) {
  char *const *vector = terminated(ctx, arguments);
  char *const *environment = environment_for(ctx, scratch);
  Process *process = NEW(ctx, Process);
  *process = (Process){.ctx = ctx, .channel = -1};
  process->ending = cleanup_add(ctx, end_process, process);
  // Unlike pipe(), this sets close-on-exec before another thread's child can inherit an end.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    fail_as(ctx, FAILURE_SYSTEM, "cannot start %s: %s", vector[0], strerror(errno));
  pid_t id = 0;
  process->channel = ends[0];
  process->start_error = spawn(&id, vector, environment, ends[1]);
  process->id = process->start_error ? 0 : id;
  close(ends[1]);
  return process;
}

static const char *read_until_closed(const Process *process) {
  Text printed = text_new(process->ctx);
  for (ssize_t got = 1; got != 0;) {
    fail_if_interrupted(process->ctx);
    struct pollfd channel = {.fd = process->channel, .events = POLLIN};
    if (poll(&channel, 1, POLL_MILLISECONDS) <= 0)
      continue;
    char chunk[4096];
    got = read(process->channel, chunk, sizeof chunk);
    if (got < 0 && errno != EINTR)
      break;
    if (got > 0 && printed.size < KEPT_OUTPUT_BYTES)
      text_append(&printed, chunk, (size_t)got);
  }
  return text_string(&printed);
}

ProcessResult process_wait(Process *process) {
  Context *ctx = process->ctx;
  ProcessResult result = {.start_error = process->start_error, .printed = ""};
  if (result.start_error) {
    result.ending = format(ctx, "could not be started: %s", strerror(result.start_error));
  } else {
    result.printed = read_until_closed(process);
    int status = reap(process);
    result.succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    result.ending = WIFEXITED(status) ? format(ctx, "exited with status %d", WEXITSTATUS(status))
                                      : format(ctx, "was killed by signal %d", WTERMSIG(status));
  }
  cleanup_run(process->ending);
  return result;
}

ProcessResult process_run(Context *ctx, Strings arguments, const char *scratch) {
  return process_wait(process_start(ctx, arguments, scratch));
}
