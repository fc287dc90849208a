/* Rows flow from a reader into a sink, a piece at a time, so memory does not grow with the table.
 * A sink is a server, a table being loaded, or a format's writer. */
#ifndef EMB_FORMATS_SINK_H
#define EMB_FORMATS_SINK_H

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

/* Checks and converts like emb_matrix_convert, with an error that names the id. */
emb_status emb_rows_convert(emb_matrix rows, const emb_packed_i64 *ids, emb_dtype to, void *out,
                            emb_error *error);

#endif
