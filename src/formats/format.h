/* The formats that rows come in and go out in, each declared once. */
#ifndef EMB_FORMATS_FORMAT_H
#define EMB_FORMATS_FORMAT_H

#include "formats/job.h"
#include "formats/sink.h"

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
