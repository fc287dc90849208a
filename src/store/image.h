/* Point-in-time images of tables, taken while writes go on, and tables rebuilt from them.
 *
 * An image keeps a bit for each row that it still owes. A writer about to change such a row hands
 * it to the sink first, and emb_image_drain hands over the rest. So each row comes out exactly
 * once, as it was at the cut, in no set order, and the memory needed is that bit and two small
 * buffers.
 *
 * An image describes itself by named fields and tensors. Whoever stores it need not know what they
 * mean: it gives them all back to restore the table. */
#ifndef EMB_STORE_IMAGE_H
#define EMB_STORE_IMAGE_H

#include "store/store.h"

enum { EMB_MAX_TENSORS = 8, EMB_MAX_FIELDS = 12 };

/* `count` by `dim` values; `dim` is 0 for a tensor of one axis. Never q8. */
typedef struct emb_tensor {
    const char *name;
    emb_dtype dtype;
    size_t count;
    size_t dim;
    const void *data; /* NULL for a column */
} emb_tensor;

static inline size_t emb_tensor_row_bytes(const emb_tensor *tensor)
{
    return emb_row_bytes(tensor->dtype, EMB_MAX(tensor->dim, 1));
}

typedef struct emb_field {
    const char *name;
    const char *text; /* printable UTF-8 */
} emb_field;

typedef struct emb_outline {
    /* "name", "number", "options" (as they are now), "source" (may be empty), and more. */
    emb_field fields[EMB_MAX_FIELDS];
    size_t field_count;
    /* A row for each row of the table: "ids", "values", then those that only some tables have. */
    emb_tensor columns[EMB_MAX_TENSORS];
    size_t column_count;
    /* The other tensors. They are small and given whole; a table may have none. */
    emb_tensor extras[EMB_MAX_TENSORS];
    size_t extra_count;
} emb_outline;

/* The text of a field, or NULL. */
const char *emb_outline_field(const emb_outline *outline, const char *name);

/* Writes an outline as bytes, unless `out` is NULL, and returns their number. */
size_t emb_outline_encode(const emb_outline *outline, char *out);

/* Takes any bytes, and borrows from them. */
emb_status emb_outline_decode(emb_bytes bytes, emb_outline *outline, emb_error *error);

/* Some rows, column by column, in the outline's order. */
typedef struct emb_piece {
    const void *columns[EMB_MAX_TENSORS];
    size_t count;
} emb_piece;

/* Called by the draining thread and by the table's writers, one at a time. An error fails the
 * image, and the sink is not called again; writers go on regardless. */
typedef emb_status emb_piece_sink(void *context, const emb_piece *piece, emb_error *error);

typedef struct emb_image emb_image;

/* Makes the cut. Call it with writers excluded; the sink can be called as soon as they are
 * admitted. The image pins the table. A table may have several. */
emb_status emb_image_begin(emb_session *session, emb_table *table, emb_piece_sink *sink,
                           void *context, emb_image **image);

/* Lives, unchanged, as long as the image. */
const emb_outline *emb_image_outline(const emb_image *image);

/* Hands every row still owed to the sink, which is not called after this returns. */
emb_status emb_image_drain(emb_session *session, emb_image *image);

/* Does part of that, up to `pieces` of about 512 KiB, and says whether it was the last part. */
emb_status emb_image_step(emb_session *session, emb_image *image, size_t pieces, bool *drained);

/* Frees the image, drained or not. */
void emb_image_end(emb_image *image);

/* Makes a draft (see emb_store_draft) from all that an image said, with room for its rows. Its
 * columns and extras may come in any order; the columns are put in the order that pieces must have.
 * Anything missing, unknown or of the wrong shape is an error. With `renumber`, the table gets a
 * new number, as one from another store must. */
emb_status emb_restore_begin(emb_session *session, emb_outline *outline, bool renumber,
                             emb_table **table);

/* Adds rows to such a draft. Refuses values that a table never stores. */
emb_status emb_restore_rows(emb_session *session, emb_table *table, const emb_piece *piece);

/* Notes a hash of the image that a table was just built from. It holds until the table changes. */
void emb_table_set_origin(emb_session *session, emb_table *table, uint64_t origin);
bool emb_table_is_as_restored(emb_session *session, emb_table *table, uint64_t origin);

/* Sizes an empty draft's index for `rows`, which saves growing it on the way. */
emb_status emb_table_expect(emb_session *session, emb_table *table, size_t rows);

/* Where a table was loaded from: up to 127 bytes of the loader's choosing, kept through snapshots.
 * Empty for a table made by a command. Set it only on a draft. */
const char *emb_table_source(const emb_table *table);
void emb_table_set_source(emb_table *table, const char *source);

#endif
