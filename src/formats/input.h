/* A file read once from its start, by lines or by bytes. It may be gzipped, or standard input. */
#ifndef EMB_FORMATS_INPUT_H
#define EMB_FORMATS_INPUT_H

#include "formats/fields.h"
#include "formats/job.h"

/* Several times what the widest row takes. */
#define EMB_MAX_LINE_BYTES (16 * EMB_MIB)

typedef struct emb_input {
    emb_job *job;
    const char *name;
    struct gzFile_s *stream;
    uint64_t file_bytes; /* 0 if unknown */
    char *buffer;
    size_t at, end, room;
    bool drained;
    char line_end;   /* '\n', or '\r' in a file that has only those; 0 until it is known */
    uint64_t offset; /* of the next byte, after decompression */
    uint64_t line;   /* the number of the last line taken */
    bool unended;    /* that line had no line end */
} emb_input;

/* Close it after an error too. Progress is reported for the job's own path. */
emb_status emb_input_open(emb_input *in, emb_job *job, const char *path);
void emb_input_close(emb_input *in);

/* Shows what comes next: `least` bytes or more, or all that is left. This, like a line, lasts until
 * the next call. */
emb_status emb_input_peek(emb_input *in, size_t least, emb_bytes *next);

static inline void emb_input_skip(emb_input *in, size_t bytes)
{
    in->at += bytes;
    in->offset += bytes;
}

/* Takes a line of text, without its end or a byte order mark. At the end, `data` is NULL. */
emb_status emb_input_line(emb_input *in, emb_bytes *line);

/* Puts the file's name and a line's number before the job's error. */
emb_status emb_input_blame(const emb_input *in, uint64_t line);

/* Fails at the last line taken. */
#define emb_input_fail(in, ...)                                                                    \
    (emb_error_set((in)->job->error, EMB_ERR, __VA_ARGS__), emb_input_blame((in), (in)->line),     \
     EMB_ERR)

#endif
