/* One reading or writing of a file: what the user asked for, and how to tell them of it. */
#ifndef EMB_FORMATS_JOB_H
#define EMB_FORMATS_JOB_H

#include "formats/outfile.h"

/* What the user may say about a file. */
typedef enum emb_hint {
    EMB_HINT_TENSOR,
    EMB_HINT_IDS,
    EMB_HINT_VOCAB,
    EMB_HINT_WORD_IDS,
    EMB_HINT_DIM,
    EMB_HINT_HEADER,
    EMB_HINT_SKIP,
    EMB_HINT_ID_COLUMN,
    EMB_HINT_DECIMAL,
    EMB_HINT_SHARDS,
    EMB_HINT_MATCH,
    EMB_HINT_RAW_DTYPE,
    EMB_HINT_COUNT
} emb_hint;

#define EMB_HINT(NAME) (1U << EMB_HINT_##NAME)

typedef struct emb_hint_info {
    const char *name;  /* the flag, without its dashes */
    const char *value; /* as the help shows it; NULL for a flag that takes none */
    const char *summary;
} emb_hint_info;

extern const emb_hint_info emb_hints[EMB_HINT_COUNT];

/* Every call that is given a job leaves its error there, as does a sink. */
typedef struct emb_job emb_job;
struct emb_job {
    const char *path; /* "-" for standard input or output */
    const char *table;
    const char *hints[EMB_HINT_COUNT]; /* NULL where not given */
    emb_dtype text_dtype;              /* what numbers in text are read as; never q8 */
    emb_outfile *words;                /* if set, a reader writes each row's word there */
    /* Both may be NULL. `total` is 0 if unknown. An error from `progress` ends the job. */
    emb_status (*progress)(emb_job *job, uint64_t done, uint64_t total);
    void (*note)(emb_job *job, const char *text);
    emb_error *error;
};

static inline emb_status emb_job_progress(emb_job *job, uint64_t done, uint64_t total)
{
    return job->progress ? job->progress(job, done, total) : EMB_OK;
}

/* Tells the user something that is no error. */
void emb_job_note(emb_job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Says how many rows a later one overwrote, if any. */
void emb_job_note_repeats(emb_job *job, uint64_t repeats);

/* The path, as a message about reading it should have it. */
const char *emb_job_source(const emb_job *job);

/* These leave the result alone if the hint was not given. A choice is 0 or 1. */
emb_status emb_job_integer(emb_job *job, emb_hint hint, int64_t min, int64_t max, int64_t *value);
emb_status emb_job_choice(emb_job *job, emb_hint hint, const char *first, const char *second,
                          int *choice);

#endif
