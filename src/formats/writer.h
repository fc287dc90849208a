/* The sink that writes a file. It converts, orders and counts the rows and publishes the result, so
 * that a format only lays out bytes. */
#ifndef EMB_FORMATS_WRITER_H
#define EMB_FORMATS_WRITER_H

#include "formats/format.h"

#define EMB_DTYPE(NAME) (1U << EMB_##NAME)
#define EMB_PLAIN_DTYPES (EMB_DTYPE(Q8) - 1)
/* The fewest digits for an f16 would be another number to whoever reads them as f32. */
#define EMB_TEXT_DTYPES (EMB_PLAIN_DTYPES & ~EMB_DTYPE(F16) & ~EMB_DTYPE(BF16))

typedef struct emb_writer emb_writer;

typedef struct emb_writer_ops {
    unsigned dtypes;    /* those that it holds; narrower floats become f32 */
    bool numbers_rows;  /* ids are implied by the order, unless a hint gives them a place */
    bool takes_image;   /* it gets whole pieces, as they are */
    size_t state_bytes; /* of `state`, which starts as zeros */
    emb_status (*begin)(emb_writer *writer); /* opens `out` */
    emb_status (*rows)(emb_writer *writer, const emb_piece *piece);
    emb_status (*end)(emb_writer *writer); /* may be NULL, like the next */
    void (*release)(emb_writer *writer);   /* after a failure too */
} emb_writer_ops;

struct emb_writer {
    emb_row_sink sink; /* needs the number of rows, and no id twice */
    emb_job *job;
    const emb_format *format;
    const emb_dtype *wanted; /* what to convert to, or NULL */
    bool is_dense;           /* set it before `begin` if the ids are 0 to rows - 1 */

    /* For the format. */
    emb_head head; /* with the dtype that it gets */
    size_t row_bytes;
    uint64_t written; /* rows before the present piece */
    emb_outfile out, side;
    emb_scratch memory;
    void *state;
    emb_bytes *vocab; /* the lines of --vocab */
    size_t vocab_count;

    emb_dtype given;
    emb_scratch piece_memory;
    FILE *spool; /* rows that came before their turn */
    char *line;
};

/* Close the writer whatever happens. `wanted` must outlive it. */
void emb_writer_init(emb_writer *writer, const emb_format *format, emb_job *job,
                     const emb_dtype *wanted);

/* Whether the file would be better, or only possible, with `is_dense` set. */
bool emb_writer_wants_order(const emb_writer *writer);

emb_status emb_writer_finish(emb_writer *writer);
void emb_writer_close(emb_writer *writer);

/* The rest is for formats. */

static inline emb_status emb_writer_put(emb_writer *writer, emb_bytes data)
{
    return emb_outfile_put(&writer->out, data, writer->job->error);
}

static inline emb_status emb_writer_open(emb_writer *writer)
{
    return emb_outfile_open(&writer->out, writer->job->path, writer->job->error);
}

static inline int64_t emb_piece_id(const emb_piece *piece, size_t index)
{
    return ((const emb_packed_i64 *)piece->columns[EMB_COLUMN_IDS])[index];
}

static inline emb_bytes emb_writer_row(const emb_writer *writer, const emb_piece *piece,
                                       size_t index)
{
    const char *rows = piece->columns[EMB_COLUMN_VALUES];
    return (emb_bytes){rows + index * writer->row_bytes, writer->row_bytes};
}

/* A row's values with `separator` before each, and a line end. It lasts until the next call. */
emb_bytes emb_writer_text(emb_writer *writer, emb_bytes row, char separator);

/* The id's word in --vocab, or without one its digits, kept in `digits`. Refuses a word that holds
 * one of the `forbidden` bytes. */
emb_status emb_writer_word(emb_writer *writer, int64_t id, const char *forbidden, char *digits,
                           emb_bytes *word);

#endif
