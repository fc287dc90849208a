/* Safetensors files: a u64 length, a JSON header of that length, then the tensors with no gaps.
 *
 * Only headers are held in memory; tensors are read and written in pieces, where they lie. */
#ifndef EMB_FORMATS_SAFETENSORS_H
#define EMB_FORMATS_SAFETENSORS_H

#include <jansson.h>

#include "formats/file.h"
#include "tensor/dtype.h"

/* A key in the metadata of the files that we write. Its value is the format's version. */
#define EMB_SAFETENSORS_FORMAT_KEY "embstore_format"

typedef struct emb_safetensor {
    const char *name;
    emb_dtype dtype;
    const char *foreign_dtype; /* the file's name for a dtype that we lack, else NULL */
    size_t axes;
    size_t count;    /* the length of the first axis */
    size_t dim;      /* that of the second, or 0 */
    uint64_t offset; /* from the start of the file */
    uint64_t bytes;
} emb_safetensor;

static inline size_t emb_safetensor_row_bytes(const emb_safetensor *tensor)
{
    return emb_row_bytes(tensor->dtype, tensor->axes > 1 ? tensor->dim : 1);
}

typedef struct emb_safetensors {
    emb_file file;
    emb_bytes header; /* every byte before the first tensor */
    json_t *json;
    emb_safetensor *tensors; /* in the file's order */
    size_t count;
} emb_safetensors;

/* Takes any file. If it succeeds, the tensors fill the rest of the file exactly, and each of a
 * known dtype has the size that its shape says. If not, the error names the file, which is closed.
 */
emb_status emb_safetensors_open(emb_safetensors *file, const char *path, emb_error *error);
void emb_safetensors_close(emb_safetensors *file);

/* These give NULL for what is absent. */
const emb_safetensor *emb_safetensors_find(const emb_safetensors *file, const char *name);
const char *emb_safetensors_metadata(const emb_safetensors *file, const char *key);

/* Reads `count` rows of a tensor of one or two axes and a known dtype. */
emb_status emb_safetensors_read(const emb_safetensors *file, const emb_safetensor *tensor,
                                size_t first, size_t count, void *out, emb_error *error);

/* The tensors of a file that make a table. */
typedef struct emb_safetensors_rows {
    const emb_safetensor *values; /* two axes, of a dtype and a width that a table can have */
    const emb_safetensor *ids;    /* an int64 for each row; or NULL, and the row numbers serve */
} emb_safetensors_rows;

/* Picks the tensor called `name`. With no name, picks "values" if there are "ids" too, else the
 * only one of two axes. The error lists those to choose from. */
emb_status emb_safetensors_pick(const emb_safetensors *file, const char *name,
                                emb_safetensors_rows *rows, emb_error *error);

emb_status emb_safetensors_read_rows(const emb_safetensors *file, emb_safetensors_rows rows,
                                     size_t first, size_t count, int64_t *ids, void *values,
                                     emb_error *error);

/* Plans a file: fills in the `offset` and `bytes` of tensors of one or two axes, so that each is
 * aligned, and makes the header, which the caller frees. `metadata` is an object of strings. */
emb_status emb_safetensors_plan(emb_safetensor *tensors, size_t count, json_t *metadata,
                                emb_bytes *header, emb_error *error);

#endif
