#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for pipe2 and addchdir_np */
#include "os/process.h"

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/text.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t id; /* 0 once it has been waited for */
    int pipe;
} Child;

/* What programs print is parsed, so it must not be translated. */
static char *const *plain_environment(Region *region) {
    Strings variables = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, "LC_ALL=", 7) != 0) LIST_PUSH(region, variables, *variable);
    LIST_PUSH(region, variables, "LC_ALL=C");
    LIST_PUSH(region, variables, NULL);
    return (char *const *)variables.items;
}

/* Returns an errno, or 0. */
static int start(Region *region, Child *child, const char *const *arguments, const char *folder) {
    char *const *environment = plain_environment(region);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    child->pipe = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    pid_t id;
    int cause =
        posix_spawnp(&id, arguments[0], &actions, NULL, (char *const *)arguments, environment);
    if (!cause) child->id = id;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return cause;
}

static int wait_for(Child *child) {
    int status = 0;
    while (waitpid(child->id, &status, 0) < 0 && errno == EINTR) continue;
    child->id = 0;
    return status;
}

static void release(void *object) {
    Child *child = object;
    if (child->pipe >= 0) close(child->pipe);
    if (!child->id) return;
    kill(child->id, SIGKILL);
    wait_for(child);
}

/* False if the output has not ended by the deadline. */
static bool read_output(const Child *child, double deadline, Text *output) {
    char piece[1 << 14];
    for (double left; (left = deadline - clock_seconds()) > 0;) {
        struct pollfd line = {child->pipe, POLLIN, 0};
        if (poll(&line, 1, (int)(MIN(left, 60) * 1000) + 1) <= 0) continue;
        ssize_t count = read(child->pipe, piece, sizeof piece);
        if (count > 0) text_append(output, piece, (size_t)count);
        if (count == 0 || (count < 0 && errno != EINTR)) return true;
    }
    return false;
}

Process process_run(Region *region, const char *const *arguments, const char *folder,
                    double seconds) {
    Region *scope = region_child(region);
    Child *child = NEW(scope, Child);
    child->pipe = -1;
    region_defer(scope, release, child);
    Text output = text_new(region);
    ProcessEnd end = PROCESS_TIMED_OUT;
    int cause = start(scope, child, arguments, folder);
    if (cause) {
        text_add(&output, strerror(cause));
        end = cause == ENOENT ? PROCESS_MISSING : PROCESS_FAILED;
    } else if (read_output(child, clock_seconds() + seconds, &output)) {
        end = wait_for(child) ? PROCESS_FAILED : PROCESS_SUCCEEDED;
    }
    region_free(scope);
    return (Process){end, output.data};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *temporary_folder(Region *region, Error *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char *path = region_format(region, "%s/ingot-XXXXXX", parent);
    if (!mkdtemp(path)) {
        error_set(
            error,
            "%s: cannot make a folder there: %s\n  set TMPDIR to a folder that you can write to",
            parent, strerror(errno));
        return NULL;
    }
    region_defer(region, remove_folder, path);
    return path;
}
