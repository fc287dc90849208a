#include "formats/job.h"

#include <inttypes.h>
#include <stdarg.h>

#include "tensor/literal.h"

const emb_hint_info emb_hints[EMB_HINT_COUNT] = {
    [EMB_HINT_TENSOR] = {"tensor", "NAME", "which tensor or table, where FILE has several"},
    [EMB_HINT_IDS] = {"ids", "FILE.npy", "an id for each row, in place of the row numbers"},
    [EMB_HINT_VOCAB] = {"vocab", "FILE", "the words by id: import writes it, export reads it"},
    [EMB_HINT_WORD_IDS] = {"word-ids", NULL, "the words are the ids"},
    [EMB_HINT_DIM] = {"dim", "N", "the number of values in a row"},
    [EMB_HINT_HEADER] = {"header", "yes|no", "whether the first line is a header"},
    [EMB_HINT_SKIP] = {"skip", "N", "lines to ignore at the start"},
    [EMB_HINT_ID_COLUMN] = {"id-column", "NAME|N", "the column of ids; the first is 1"},
    [EMB_HINT_DECIMAL] = {"decimal", "point|comma", "what comes before a fraction"},
    [EMB_HINT_SHARDS] = {"shards", "N", "how many files to write; 1 unless given"},
    [EMB_HINT_MATCH] = {"match", "PATTERN", "the keys to read"},
    [EMB_HINT_RAW_DTYPE] = {"raw-dtype", "DTYPE", "the dtype of raw rows; f32 unless given"},
};

void emb_job_note(emb_job *job, const char *format, ...)
{
    char text[sizeof job->error->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (job->note)
        job->note(job, text);
}

void emb_job_note_repeats(emb_job *job, uint64_t repeats)
{
    if (repeats)
        emb_job_note(job, "%s: %" PRIu64 " duplicate id%s: the last row of each id wins",
                     emb_job_source(job), repeats, repeats == 1 ? "" : "s");
}

const char *emb_job_source(const emb_job *job)
{
    return emb_path_is_standard(job->path) ? "standard input" : job->path;
}

emb_status emb_job_integer(emb_job *job, emb_hint hint, int64_t min, int64_t max, int64_t *value)
{
    const char *text = job->hints[hint];
    if (text && emb_integer_parse(emb_bytes_of(text), min, max, value, job->error) != EMB_OK)
        return emb_error_prefix(job->error, "--%s", emb_hints[hint].name);
    return EMB_OK;
}

emb_status emb_job_choice(emb_job *job, emb_hint hint, const char *first, const char *second,
                          int *choice)
{
    if (!job->hints[hint])
        return EMB_OK;
    emb_bytes text = emb_bytes_of(job->hints[hint]);
    *choice = emb_bytes_is(text, second);
    if (!*choice && !emb_bytes_is(text, first))
        return emb_fail(job->error, EMB_ERR, "--%s: expected %s or %s, got %s",
                        emb_hints[hint].name, first, second, EMB_QUOTE(text));
    return EMB_OK;
}
