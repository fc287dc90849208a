/* Files and folders, with reads and writes that finish or fail. Every error begins with the
 * path. What these calls create is private to its owner. */
#ifndef EMB_FORMATS_FILE_H
#define EMB_FORMATS_FILE_H

#include <limits.h>
#include <sys/uio.h>

#include "base/error.h"

/* A path that was cut short to fit here is still too long for the kernel, which refuses it. */
typedef struct emb_path {
    char text[PATH_MAX + 1];
} emb_path;

emb_path emb_path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "PATH: cannot ACTION: " and what errno says. */
#define emb_fail_errno(error, path, action)                                                        \
    emb_fail((error), EMB_IO, "%s: cannot %s: %m", (path), (action))

/* All zeros is a closed file. */
typedef struct emb_file {
    char *path;
    int fd;
    uint64_t bytes; /* when it was opened */
} emb_file;

/* Opens a regular file with the flags of open(2). On an error, `file` is closed. */
emb_status emb_file_open(emb_file *file, const char *path, int flags, emb_error *error);
void emb_file_close(emb_file *file);

emb_status emb_file_read(const emb_file *file, uint64_t offset, void *out, size_t bytes,
                         emb_error *error);
emb_status emb_file_write(const emb_file *file, uint64_t offset, emb_bytes data, emb_error *error);

/* Uses up `pieces`. */
emb_status emb_file_write_pieces(const emb_file *file, uint64_t offset, struct iovec *pieces,
                                 size_t count, emb_error *error);

/* Sets disk space aside, where the file system can, and leaves the file's size alone. */
emb_status emb_file_reserve(const emb_file *file, uint64_t offset, uint64_t bytes,
                            emb_error *error);

/* Makes the contents durable. After an error they may be lost, whatever a second call says. */
emb_status emb_file_sync(const emb_file *file, emb_error *error);

bool emb_path_exists(const char *path);

/* Whether two paths lead to one file, or would once it is made. */
bool emb_path_is_same(const char *one, const char *other);

/* Whether it stands for standard input or output. */
static inline bool emb_path_is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool emb_path_is_gzip(const char *path);

/* Counts the names in a folder that match `pattern`, and shows each to `visit`, if any. */
size_t emb_folder_find(const char *path, const char *pattern,
                       void (*visit)(void *context, const char *name), void *context);

/* Reads a whole file, which the caller frees. One that is too large gives EMB_OOM. */
emb_status emb_path_get(const char *path, size_t most_bytes, emb_bytes *data, emb_error *error);

/* Makes or overwrites a file, and syncs its contents. */
emb_status emb_path_put(const char *path, emb_bytes data, emb_error *error);

/* Syncs a file, or the names in a folder. */
emb_status emb_path_sync(const char *path, emb_error *error);

/* Syncs the whole file system that holds `path`, which for very many files is much the faster.
 * It can miss an error, so follow it with emb_path_check_written on each file that matters. */
emb_status emb_path_sync_all(const char *path, emb_error *error);
emb_status emb_path_check_written(const char *path, emb_error *error);

/* Syncs the folder that holds `path`. */
emb_status emb_path_sync_name(const char *path, emb_error *error);

/* Renames within one folder, durably. After an error, either name may be the one that lasts. */
emb_status emb_path_publish(const char *temporary, const char *path, emb_error *error);

/* Removes a file, or a folder and all in it, if it is there. Follows no link. */
emb_status emb_path_remove(const char *path, emb_error *error);

#endif
