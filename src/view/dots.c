/* Rows are multiplied in place, in short runs, while later ones are on their way from memory. One
 * that is missing, or that a writer was in, is done again from a copy. */
#include "view/dots.h"

#include "view/reader.h"

enum { RUN_ROWS = 16 };

typedef struct work {
    emb_reader reader;
    emb_read *read;
    emb_dots_kernel *kernel;
    size_t result_bytes;
    char *copies; /* room for a block's rows; it also stands in for a missing one */
} work;

/* `first` counts from the start of the block. */
static void multiply(const work *self, size_t first, const void *const *rows, size_t count)
{
    const emb_read *read = self->read;
    self->kernel(rows, emb_strided_from(read->dot_with, read->done + first), count,
                 self->reader.lens.shape.recipe.dim,
                 (char *)read->rows + (read->done + first) * self->result_bytes);
}

/* Lists in `left` the places that it could not do, and returns how many they are. */
static size_t multiply_in_place(const work *self, emb_ids ids, uint16_t *left)
{
    uint64_t hashes[EMB_BLOCK_ROWS];
    emb_hit hits[EMB_BLOCK_ROWS];
    const void *rows[EMB_BLOCK_ROWS + EMB_DOTS_AHEAD];
    emb_hash_ids(ids, self->reader.lens.shape.hash_seed, hashes);
    emb_probe(&self->reader.lens, hashes, ids.count, hits);
    for (size_t i = 0; i < EMB_MIN(ids.count, EMB_DOTS_AHEAD); i++)
        emb_prefetch_row(hits[i].row, emb_lookahead_for(self->reader.row_bytes).bytes);
    for (size_t i = 0; i < ids.count + EMB_DOTS_AHEAD; i++)
        rows[i] = i < ids.count && hits[i].row ? emb_row_values(hits[i].row) : self->copies;
    size_t count = 0;
    for (size_t first = 0; first < ids.count; first += RUN_ROWS) {
        const size_t end = EMB_MIN(first + RUN_ROWS, ids.count);
        multiply(self, first, rows + first, end - first);
        for (size_t i = first; i < end; i++)
            if (!hits[i].row || emb_row_id(hits[i].row) != ids.at[i] ||
                !emb_bucket_unchanged(&hits[i]))
                left[count++] = (uint16_t)i;
    }
    if (emb_shape_unchanged(&self->reader))
        return count;
    for (size_t i = 0; i < ids.count; i++)
        left[i] = (uint16_t)i;
    return ids.count;
}

static emb_read_end multiply_copies(const work *self, emb_ids ids, const uint16_t *places,
                                    size_t count, emb_scratch *scratch, emb_error *error)
{
    const size_t row_bytes = self->reader.row_bytes;
    int64_t chosen[EMB_BLOCK_ROWS];
    for (size_t i = 0; i < count; i++)
        chosen[i] = ids.at[places[i]];
    emb_read copy = {.ids = {chosen, count},
                     .rows = self->copies,
                     .dtype = self->reader.lens.shape.recipe.dtype,
                     .fill = self->read->fill};
    emb_read_end end = emb_view_read(self->reader.view, &copy, scratch, error);
    for (size_t i = 0; end == EMB_READ_DONE && i < count; i++)
        multiply(self, places[i], (const void * [1 + EMB_DOTS_AHEAD]){self->copies + i * row_bytes},
                 1);
    self->read->missing += end == EMB_READ_DONE ? copy.missing : 0;
    return end;
}

emb_read_end emb_view_dots(const emb_view *view, emb_read *read, emb_scratch *scratch,
                           emb_error *error)
{
    work self = {.reader.view = view, .read = read};
    emb_read_end end = emb_reader_focus(&self.reader);
    if (end != EMB_READ_DONE)
        return end;
    const emb_row_recipe *recipe = &self.reader.lens.shape.recipe;
    const size_t row_bytes = self.reader.row_bytes = emb_row_bytes(recipe->dtype, recipe->dim);
    const size_t block_rows = EMB_MIN(EMB_BLOCK_BYTES / row_bytes + 1, (size_t)EMB_BLOCK_ROWS);
    self.kernel = emb_compute_dots(recipe->dtype);
    self.result_bytes = emb_row_bytes(emb_dtypes[recipe->dtype].work, 1);
    self.copies = emb_scratch_take(scratch, EMB_MIN(block_rows, read->ids.count), row_bytes, error);
    if (!self.copies)
        return EMB_READ_FAILED;
    while (end == EMB_READ_DONE && read->done < read->ids.count) {
        emb_ids ids = emb_ids_slice(read->ids, read->done, block_rows);
        uint16_t left[EMB_BLOCK_ROWS];
        size_t count = multiply_in_place(&self, ids, left);
        if (count > 0 && (end = emb_reader_focus(&self.reader)) == EMB_READ_DONE)
            end = multiply_copies(&self, ids, left, count, scratch, error);
        read->done += end == EMB_READ_DONE ? ids.count : 0;
    }
    emb_scratch_undo(scratch);
    return end;
}
