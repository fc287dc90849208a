#include "formats/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 256 * 1024 };

emb_status emb_input_open(emb_input *in, emb_job *job, const char *path)
{
    bool is_standard = emb_path_is_standard(path);
    *in = (emb_input){.job = job, .name = is_standard ? "standard input" : path};
    int fd =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return emb_fail_errno(job->error, in->name, "open");
    struct stat facts;
    if (fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode))
        in->file_bytes = (uint64_t)facts.st_size;
    in->stream = gzdopen(fd, "r");
    if (!in->stream) {
        close(fd);
        return emb_fail(job->error, EMB_OOM, "%s: no memory to read it", in->name);
    }
    gzbuffer(in->stream, READ_BYTES / 4);
    return EMB_OK;
}

void emb_input_close(emb_input *in)
{
    if (in->stream)
        gzclose(in->stream);
    free(in->buffer);
    *in = (emb_input){0};
}

static emb_status read_more(emb_input *in)
{
    emb_error *error = in->job->error;
    size_t kept = in->end - in->at;
    if (in->buffer)
        memmove(in->buffer, in->buffer + in->at, kept);
    in->at = 0;
    in->end = kept;
    if (in->room < kept + READ_BYTES) {
        char *larger = realloc(in->buffer, 2 * (kept + READ_BYTES));
        if (!larger)
            return emb_fail(error, EMB_OOM, "%s: no memory to read it", in->name);
        in->buffer = larger;
        in->room = 2 * (kept + READ_BYTES);
    }
    int got = gzread(in->stream, in->buffer + kept, READ_BYTES);
    int code;
    gzerror(in->stream, &code);
    if (code == Z_ERRNO)
        return emb_fail_errno(error, in->name, "read");
    if (got < 0 || code != Z_OK)
        return emb_fail(error, EMB_ERR, "%s: offset %" PRId64 ": the gzip data is %s", in->name,
                        (int64_t)gzoffset(in->stream),
                        code == Z_BUF_ERROR ? "truncated" : "damaged");
    in->end += (size_t)got;
    in->drained = got < READ_BYTES;
    if (strcmp(in->name, emb_job_source(in->job)) != 0)
        return EMB_OK;
    return emb_job_progress(in->job, in->file_bytes ? (uint64_t)gzoffset(in->stream) : in->offset,
                            in->file_bytes);
}

emb_status emb_input_peek(emb_input *in, size_t least, emb_bytes *next)
{
    while (!in->buffer || (in->end - in->at < least && !in->drained))
        EMB_TRY(read_more(in));
    *next = (emb_bytes){in->buffer + in->at, in->end - in->at};
    return EMB_OK;
}

/* The first line end decides, so that a stray CR within a word does not split its line. */
static const char *find_line_end(emb_input *in, emb_bytes text)
{
    if (in->line_end)
        return memchr(text.data, in->line_end, text.size);
    const char *feed = memchr(text.data, '\n', text.size);
    if (feed || (!in->drained && text.size < EMB_MAX_LINE_BYTES)) {
        in->line_end = feed ? '\n' : 0;
        return feed;
    }
    in->line_end = '\r';
    return memchr(text.data, '\r', text.size);
}

emb_status emb_input_line(emb_input *in, emb_bytes *line)
{
    emb_bytes text = {0};
    const char *end;
    do {
        EMB_TRY(emb_input_peek(in, text.size + 1, &text));
        end = find_line_end(in, text);
    } while (!end && !in->drained && text.size <= EMB_MAX_LINE_BYTES);
    *line = (emb_bytes){text.size ? text.data : NULL, end ? (size_t)(end - text.data) : text.size};
    if (!line->data)
        return EMB_OK;
    in->line++;
    in->unended = !end;
    emb_input_skip(in, line->size + (end != NULL));
    if (memchr(line->data, '\0', line->size))
        return emb_input_fail(in, "expected UTF-8 text, got NUL bytes, as UTF-16, spreadsheets "
                                  "and other binary files have");
    if (line->size > EMB_MAX_LINE_BYTES)
        return emb_input_fail(in, "expected a line of at most %zu bytes", EMB_MAX_LINE_BYTES);
    if (in->line == 1 && line->size >= 3 && memcmp(line->data, "\xef\xbb\xbf", 3) == 0)
        *line = (emb_bytes){line->data + 3, line->size - 3};
    line->size -= line->size && line->data[line->size - 1] == '\r';
    return EMB_OK;
}

emb_status emb_input_blame(const emb_input *in, uint64_t line)
{
    return emb_error_prefix(in->job->error, "%s: line %" PRIu64, in->name, line);
}
