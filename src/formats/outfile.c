#include "formats/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

enum { BUFFER_BYTES = 256 * 1024 };

/* A link keeps pointing at the result. The temporary name is hidden from every pattern. */
static emb_path choose_names(emb_outfile *out, const char *path)
{
    if (!realpath(path, out->target.text))
        out->target = emb_path_of("%s", path);
    emb_path folder = out->target;
    return emb_path_of("%s/.embstore-%d-%" PRIx64 "-%p.tmp", dirname(folder.text), getpid(),
                       emb_clock_unix_us(), (void *)out);
}

static int open_descriptor(emb_outfile *out, const char *path)
{
    if (emb_path_is_standard(path))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    if (exists && !S_ISREG(facts.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    emb_path temporary = choose_names(out, path);
    int fd = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  exists ? facts.st_mode & ACCESSPERMS : DEFFILEMODE);
    if (fd >= 0)
        out->temporary = temporary;
    return fd;
}

emb_status emb_outfile_open(emb_outfile *out, const char *path, emb_error *error)
{
    *out = (emb_outfile){0};
    char *name = strdup(emb_path_is_standard(path) ? "standard output" : path);
    int fd = name ? open_descriptor(out, path) : -1;
    if (fd < 0) {
        free(name);
        return emb_fail_errno(error, path, "create");
    }
    out->file = (emb_file){name, fd, 0};
    /* Digits hardly repeat, so a higher level costs much time and gains little. */
    out->stream = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), emb_path_is_gzip(path) ? "w1" : "wT");
    if (!out->stream)
        return emb_fail_errno(error, path, "create");
    gzbuffer(out->stream, BUFFER_BYTES);
    return EMB_OK;
}

emb_status emb_outfile_open_folder(emb_outfile *out, const char *path, emb_error *error)
{
    *out = (emb_outfile){0};
    struct stat facts;
    if (stat(path, &facts) == 0 &&
        (!S_ISDIR(facts.st_mode) || emb_folder_find(path, "*", NULL, NULL) > 0))
        return emb_fail(error, EMB_IO, "%s: exists, and is no empty folder; it was left alone",
                        path);
    emb_path temporary = choose_names(out, path);
    if (mkdir(temporary.text, ACCESSPERMS) != 0)
        return emb_fail_errno(error, path, "create");
    out->temporary = temporary;
    return EMB_OK;
}

emb_status emb_outfile_put(emb_outfile *out, emb_bytes data, emb_error *error)
{
    if (data.size && gzfwrite(data.data, 1, data.size, out->stream) != data.size)
        return emb_fail_errno(error, out->file.path, "write");
    return EMB_OK;
}

emb_status emb_outfile_flush(emb_outfile *out, emb_error *error)
{
    if (!out->stream)
        return EMB_OK;
    int result = gzclose(out->stream);
    out->stream = NULL;
    if (result != Z_OK)
        return emb_fail_errno(error, out->file.path, "write");
    return *out->temporary.text ? emb_file_sync(&out->file, error) : EMB_OK;
}

emb_status emb_outfile_publish(emb_outfile *out, emb_error *error)
{
    EMB_TRY(emb_outfile_flush(out, error));
    if (!*out->temporary.text)
        return EMB_OK;
    return emb_path_publish(out->temporary.text, out->target.text, error);
}

void emb_outfile_close(emb_outfile *out)
{
    emb_error ignored;
    if (out->stream)
        gzclose(out->stream);
    emb_file_close(&out->file);
    if (*out->temporary.text)
        (void)emb_path_remove(out->temporary.text, &ignored);
    *out = (emb_outfile){0};
}

emb_status emb_outfile_spool(const emb_outfile *out, FILE **spool, emb_error *error)
{
    emb_path path = emb_path_of("%s.spool", out->temporary.text);
    *spool = *out->temporary.text ? fopen(path.text, "w+xe") : tmpfile();
    if (!*spool || (*out->temporary.text && unlink(path.text) != 0))
        return emb_fail_errno(error, "a temporary file", "create");
    return EMB_OK;
}
