/* Preloaded into the server by the tests, to make its disk fail, stall or lose power. It acts on
 * paths under $SHIM_DATA, as the file $SHIM_HOME/control says; support/disk.py is the other half.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum call { WRITE, SYNC, RESERVE, RENAME, MKDIR, OPEN, TRUNCATE, REMOVE, READ };
enum action { COUNT, FAIL, KILL, HOLD };

static struct {
    _Atomic int64_t calls; /* a bit for each kind to act on */
    _Atomic int64_t action;
    _Atomic int64_t first, last; /* which of the matching calls, counted from 1 */
    _Atomic int64_t error;
    _Atomic int64_t matched;
    _Atomic int64_t keeps_durable;
    char path_part[64];
} * control;

static const char *data;
static const char *home;

__attribute__((constructor)) static void attach(void)
{
    char path[PATH_MAX];
    data = getenv("SHIM_DATA");
    home = getenv("SHIM_HOME");
    if (!data || !home)
        return;
    (void)snprintf(path, sizeof path, "%s/control", home);
    int fd = REAL(open)(path, O_RDWR);
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool is_data(const char *path)
{
    return control && strncmp(path, data, strlen(data)) == 0;
}

static const char *path_of(int fd, char path[PATH_MAX])
{
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return path;
}

static enum action action_for(enum call call, const char *path)
{
    if (!is_data(path) || !(control->calls >> call & 1) ||
        !strstr(path + strlen(data), control->path_part))
        return COUNT;
    int64_t number = ++control->matched;
    return number >= control->first && number <= control->last ? control->action : COUNT;
}

static bool carry_out(enum action action)
{
    if (action == KILL)
        (void)raise(SIGKILL);
    while (action == HOLD && control->action == HOLD)
        usleep(200);
    if (action == FAIL)
        errno = (int)control->error;
    return action == FAIL;
}

static bool fails(enum call call, const char *path)
{
    return carry_out(action_for(call, path));
}

static bool fails_on(enum call call, int fd)
{
    char path[PATH_MAX];
    return fails(call, path_of(fd, path));
}

/* Inode numbers get reused, so the time of birth is part of a file's identity. The tests
 * call this too. */
void identify(int folder, const char *name, char out[64]);
void identify(int folder, const char *name, char out[64])
{
    struct statx facts = {0};
    (void)statx(folder, name, AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &facts);
    (void)snprintf(out, 64, "%c%llu-%lld.%u", S_ISDIR(facts.stx_mode) ? 'd' : 'f',
                   (unsigned long long)facts.stx_ino, (long long)facts.stx_btime.tv_sec,
                   facts.stx_btime.tv_nsec);
}

static void copy_listing(int from, int to)
{
    DIR *folder = fdopendir(dup(from));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char identity[64];
        identify(from, entry->d_name, identity);
        if (entry->d_name[0] != '.')
            (void)dprintf(to, "%s %s\n", identity, entry->d_name);
    }
    if (folder)
        closedir(folder);
}

/* Keeps what a file or folder held when its sync began: no more than that is promised. */
static int sync_and_keep(int fd, int (*sync)(int))
{
    char path[PATH_MAX];
    if (fails(SYNC, path_of(fd, path)))
        return -1;
    if (!is_data(path) || !control->keeps_durable)
        return sync(fd);
    char identity[64];
    char draft[PATH_MAX];
    char kept[PATH_MAX];
    identify(fd, "", identity);
    (void)snprintf(draft, sizeof draft, "%s/draft-%d", home, gettid());
    (void)snprintf(kept, sizeof kept, "%s/%s", home, identity);
    int from = REAL(open)(path, O_RDONLY);
    int to = REAL(open)(draft, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    if (identity[0] == 'd')
        copy_listing(from, to);
    else
        (void)sendfile(to, from, NULL, (size_t)lseek(fd, 0, SEEK_END));
    close(from);
    close(to);
    REAL(rename)(draft, kept);
    if (strcmp(path, data) != 0)
        return 0;
    (void)snprintf(draft, sizeof draft, "%s/root", home);
    return symlink(identity, draft) == 0 || errno == EEXIST ? 0 : -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int fsync(int fd)
{
    return sync_and_keep(fd, REAL(fsync));
}

int fdatasync(int fd)
{
    return sync_and_keep(fd, REAL(fdatasync));
}

/* Of all that it syncs, only the files in this folder are noted. */
int syncfs(int fd)
{
    if (fails_on(SYNC, fd))
        return -1;
    int result = 0;
    DIR *folder = fdopendir(dup(fd));
    for (const struct dirent *entry; result == 0 && folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        int file = openat(fd, entry->d_name, O_RDONLY);
        result = fsync(file);
        close(file);
    }
    if (folder)
        closedir(folder);
    return result;
}

/* A write that is stopped gets part of the way first, unless it is to the first sector. */
ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t offset)
{
    char path[PATH_MAX];
    enum action action = action_for(WRITE, path_of(fd, path));
    if ((action == FAIL || action == KILL) && offset > 0) {
        struct iovec half = {pieces[0].iov_base, pieces[0].iov_len / 2};
        REAL(pwritev)(fd, count > 1 ? pieces : &half, count > 1 ? count - 1 : 1, offset);
    }
    return carry_out(action) ? -1 : REAL(pwritev)(fd, pieces, count, offset);
}

ssize_t pread(int fd, void *out, size_t bytes, off_t offset)
{
    return fails_on(READ, fd) ? -1 : REAL(pread)(fd, out, bytes, offset);
}

int fallocate(int fd, int mode, off_t offset, off_t bytes)
{
    return fails_on(RESERVE, fd) ? -1 : REAL(fallocate)(fd, mode, offset, bytes);
}

int ftruncate(int fd, off_t bytes)
{
    return fails_on(TRUNCATE, fd) ? -1 : REAL(ftruncate)(fd, bytes);
}

int rename(const char *from, const char *to)
{
    return fails(RENAME, to) ? -1 : REAL(rename)(from, to);
}

int mkdir(const char *path, mode_t mode)
{
    return fails(MKDIR, path) ? -1 : REAL(mkdir)(path, mode);
}

int remove(const char *path)
{
    return fails(REMOVE, path) ? -1 : REAL(remove)(path);
}

int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    return fails(OPEN, path) ? -1 : REAL(open)(path, flags, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
