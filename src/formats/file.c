#include "formats/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

emb_path emb_path_of(const char *format, ...)
{
    emb_path path;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

emb_status emb_file_open(emb_file *file, const char *path, int flags, emb_error *error)
{
    *file = (emb_file){0};
    /* Opening a pipe would hang, so this is asked first. */
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return emb_fail(error, EMB_IO, "%s: expected a file, got a %s", path,
                        S_ISDIR(facts.st_mode) ? "folder" : "pipe or a device");
    int fd = TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (fd < 0)
        return emb_fail_errno(error, path, "open");
    emb_status status = fstat(fd, &facts) == 0 ? EMB_OK : emb_fail_errno(error, path, "examine");
    if (status == EMB_OK)
        *file = (emb_file){strdup(path), fd, (uint64_t)facts.st_size};
    if (status == EMB_OK && !file->path)
        status = emb_fail_errno(error, path, "open");
    if (status != EMB_OK)
        close(fd);
    return status;
}

void emb_file_close(emb_file *file)
{
    if (file->path)
        close(file->fd);
    free(file->path);
    *file = (emb_file){0};
}

emb_status emb_file_read(const emb_file *file, uint64_t offset, void *out, size_t bytes,
                         emb_error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(file->fd, (char *)out + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return emb_fail_errno(error, file->path, "read");
        if (got == 0)
            return emb_fail(error, EMB_IO, "%s: expected %" PRIu64 " bytes or more, got %" PRIu64,
                            file->path, offset + bytes, EMB_MIN(file->bytes, offset + done));
        done += (size_t)got;
    }
    return EMB_OK;
}

emb_status emb_file_write(const emb_file *file, uint64_t offset, emb_bytes data, emb_error *error)
{
    return emb_file_write_pieces(file, offset, &(struct iovec){(void *)data.data, data.size}, 1,
                                 error);
}

emb_status emb_file_write_pieces(const emb_file *file, uint64_t offset, struct iovec *pieces,
                                 size_t count, emb_error *error)
{
    while (count > 0) {
        ssize_t put = TEMP_FAILURE_RETRY(pwritev(file->fd, pieces, (int)count, (off_t)offset));
        if (put < 0)
            return emb_fail_errno(error, file->path, "write");
        size_t done = (size_t)put;
        offset += done;
        for (; count > 0 && done >= pieces->iov_len; pieces++, count--)
            done -= pieces->iov_len;
        if (count > 0)
            *pieces = (struct iovec){(char *)pieces->iov_base + done, pieces->iov_len - done};
    }
    return EMB_OK;
}

emb_status emb_file_reserve(const emb_file *file, uint64_t offset, uint64_t bytes, emb_error *error)
{
    int result =
        TEMP_FAILURE_RETRY(fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes));
    if (result != 0 && errno != EOPNOTSUPP)
        return emb_fail_errno(error, file->path, "reserve space");
    return EMB_OK;
}

emb_status emb_file_sync(const emb_file *file, emb_error *error)
{
    return fdatasync(file->fd) == 0 ? EMB_OK : emb_fail_errno(error, file->path, "sync");
}

bool emb_path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool is_one_entry(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool emb_path_is_same(const char *one, const char *other)
{
    emb_path first = emb_path_of("%s", one);
    emb_path second = emb_path_of("%s", other);
    return is_one_entry(one, other) || (strcmp(basename(first.text), basename(second.text)) == 0 &&
                                        is_one_entry(dirname(first.text), dirname(second.text)));
}

bool emb_path_is_gzip(const char *path)
{
    return fnmatch("*.gz", path, FNM_CASEFOLD) == 0;
}

size_t emb_folder_find(const char *path, const char *pattern,
                       void (*visit)(void *context, const char *name), void *context)
{
    size_t count = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) != 0)
            continue;
        count++;
        if (visit)
            visit(context, entry->d_name);
    }
    if (folder)
        closedir(folder);
    return count;
}

emb_status emb_path_get(const char *path, size_t most_bytes, emb_bytes *data, emb_error *error)
{
    emb_file file;
    EMB_TRY(emb_file_open(&file, path, O_RDONLY, error));
    char *memory = file.bytes <= most_bytes ? malloc(file.bytes + 1) : NULL;
    emb_status status =
        memory ? emb_file_read(&file, 0, memory, file.bytes, error)
               : emb_fail(error, EMB_OOM, "%s: too large, at %" PRIu64 " bytes", path, file.bytes);
    *data = (emb_bytes){memory, file.bytes};
    if (status != EMB_OK)
        free(memory);
    emb_file_close(&file);
    return status;
}

emb_status emb_path_put(const char *path, emb_bytes data, emb_error *error)
{
    emb_file file;
    EMB_TRY(emb_file_open(&file, path, O_WRONLY | O_CREAT | O_TRUNC, error));
    emb_status status = emb_file_write(&file, 0, data, error);
    if (status == EMB_OK)
        status = emb_file_sync(&file, error);
    emb_file_close(&file);
    return status;
}

static emb_status sync_by(int (*sync)(int fd), const char *path, emb_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return emb_fail_errno(error, path, "open");
    emb_status status = sync(fd) == 0 ? EMB_OK : emb_fail_errno(error, path, "sync");
    close(fd);
    return status;
}

emb_status emb_path_sync(const char *path, emb_error *error)
{
    return sync_by(fsync, path, error);
}

emb_status emb_path_sync_all(const char *path, emb_error *error)
{
    return sync_by(syncfs, path, error);
}

/* Reports a failed write as fsync does, but spares the disk a flush of its cache. */
static int await_writes(int fd)
{
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_AFTER);
}

emb_status emb_path_check_written(const char *path, emb_error *error)
{
    return sync_by(await_writes, path, error);
}

emb_status emb_path_sync_name(const char *path, emb_error *error)
{
    emb_path copy = emb_path_of("%s", path);
    return emb_path_sync(dirname(copy.text), error);
}

emb_status emb_path_publish(const char *temporary, const char *path, emb_error *error)
{
    if (rename(temporary, path) != 0)
        return emb_fail_errno(error, temporary, "rename");
    return emb_path_sync_name(path, error);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

emb_status emb_path_remove(const char *path, emb_error *error)
{
    enum { MOST_OPEN_FOLDERS = 2 };
    if (nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return emb_fail_errno(error, path, "remove");
    return EMB_OK;
}
