/* The formats that rows come in and go out in, each declared once.
 *
 * Rows flow from a reader into a sink, a piece at a time, so memory does not grow with the table.
 * A sink is a server, a table being loaded, or a format's writer. */
#ifndef EMB_FORMATS_FORMAT_H
#define EMB_FORMATS_FORMAT_H

#include "formats/outfile.h"
#include "store/query.h"
#include "tensor/convert.h"

#define EMB_UNKNOWN_ROWS UINT64_MAX

/* What is known of a table before its first row. */
typedef struct emb_head {
    emb_row_recipe recipe; /* INIT is NONE where the source has no room for it */
    bool has_seed;
    int64_t step;
    uint64_t rows; /* duplicates included; may be EMB_UNKNOWN_ROWS */
    /* Set if the pieces have all of this image's columns, not only ids and values. A writer
     * needs it until it has finished. */
    const emb_outline *image;
} emb_head;

typedef struct emb_options_text {
    char text[EMB_SPEC_TEXT_BYTES];
} emb_options_text;

/* The options of EMB.CREATE that make such a table in `dtype`. */
emb_options_text emb_head_options(const emb_head *head, emb_dtype dtype);

emb_status emb_head_of_image(const emb_outline *image, emb_head *head, emb_error *error);

/* How many rows make a piece, so that they are still in the cache when the sink gets them. */
static inline size_t emb_rows_per_piece(size_t row_bytes)
{
    return EMB_MAX(512 * EMB_KIB / EMB_MAX(row_bytes, 1), 1);
}

/* `begin` comes once, then `rows` any number of times. A piece lasts only for the call, and its
 * values are unchecked. An error ends the reading. */
typedef struct emb_row_sink emb_row_sink;
struct emb_row_sink {
    emb_status (*begin)(emb_row_sink *sink, const emb_head *head);
    emb_status (*rows)(emb_row_sink *sink, const emb_piece *piece);
};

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

/* One reading or writing. Every call that is given a job leaves its error there, as does a sink. */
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

/* The path, as a message about reading it should have it. */
const char *emb_job_source(const emb_job *job);

/* These leave the result alone if the hint was not given. A choice is 0 or 1. */
emb_status emb_job_integer(emb_job *job, emb_hint hint, int64_t min, int64_t max, int64_t *value);
emb_status emb_job_choice(emb_job *job, emb_hint hint, const char *first, const char *second,
                          int *choice);

/* Checks and converts like emb_matrix_convert, with an error that names the id. */
emb_status emb_rows_convert(emb_matrix rows, const emb_packed_i64 *ids, emb_dtype to, void *out,
                            emb_error *error);

typedef struct emb_format {
    const char *name;
    const char *summary;
    const char *patterns; /* of file names, with spaces between; a final .gz is not part of one */
    const char *markers;  /* the same, of what a folder in this format holds */
    bool is_stream;       /* it may be gzipped, or be standard input or output */
    bool is_text;         /* it does not say its dtype */
    unsigned read_hints, write_hints;
    /* Takes any bytes. Its error names the file and the place. Only its success shows that the rows
     * were all there, and good. NULL if the format is only written. */
    emb_status (*read)(emb_job *job, emb_row_sink *sink);
    const struct emb_writer_ops *write; /* NULL if it is only read */
} emb_format;

/* Ends with NULL. */
extern const emb_format *const emb_file_formats[];

/* Finds the format called `name` among `formats`, or with no name, the one that `path` implies. */
emb_status emb_format_find(const emb_format *const *formats, const char *name, const char *path,
                           const emb_format **format, emb_error *error);

/* Refuses a job that asks of the format what it cannot do. */
emb_status emb_format_admit(const emb_format *format, const emb_job *job, bool writing);

extern const emb_format emb_format_safetensors, emb_format_npy, emb_format_word2vec,
    emb_format_word2vec_binary, emb_format_glove, emb_format_csv, emb_format_tsv,
    emb_format_elasticdl, emb_format_projector;

#define EMB_FILE_FORMATS                                                                           \
    &emb_format_safetensors, &emb_format_npy, &emb_format_glove, &emb_format_word2vec,             \
        &emb_format_word2vec_binary, &emb_format_csv, &emb_format_tsv, &emb_format_elasticdl,      \
        &emb_format_projector

#endif
