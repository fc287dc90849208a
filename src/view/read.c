#include "view/read.h"

#include "tensor/convert.h"
#include "view/dots.h"
#include "view/reader.h"

enum {
    BLOCK_TRIES = 8,
    /* A writer is in a bucket for nanoseconds, unless it has lost its CPU. */
    SPINS = 1000
};

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

emb_read_end emb_reader_focus(emb_reader *self)
{
    const emb_descriptor *descriptor = self->view->descriptor;
    for (int spin = 0; spin < SPINS; spin++, relax()) {
        self->generation = atomic_load_explicit(&descriptor->generation, memory_order_acquire);
        uint64_t binding = descriptor->binding;
        self->lens = (emb_lens){self->view->region, descriptor->shape};
        if (self->generation % 2 == 0 && emb_shape_unchanged(self))
            return !self->view->binding || binding == self->view->binding ? EMB_READ_DONE
                                                                          : EMB_READ_GONE;
    }
    return EMB_READ_BUSY;
}

emb_read_end emb_view_recipe(const emb_view *view, emb_row_recipe *recipe)
{
    emb_reader self = {.view = view};
    emb_read_end end = emb_reader_focus(&self);
    *recipe = self.lens.shape.recipe;
    return end;
}

static inline bool copy_hit(const emb_hit *hit, int64_t id, char *out, size_t row_bytes)
{
    if (emb_row_id(hit->row) != id)
        return false;
    if (row_bytes)
        memcpy(out, emb_row_values(hit->row), row_bytes);
    return emb_bucket_unchanged(hit);
}

/* For a tag that was another id's, or a bucket that a writer was in. */
static __attribute__((noinline)) bool copy_again(const emb_reader *self, int64_t id, uint64_t hash,
                                                 emb_hit *hit, char *out)
{
    /* A try at a wide row takes long by itself. */
    size_t tries = BLOCK_TRIES + SPINS / (1 + self->row_bytes / 1024);
    for (; tries > 0 && emb_shape_unchanged(self); tries--, relax()) {
        emb_probe_exactly(&self->lens, id, hash, hit);
        if (!hit->row || copy_hit(hit, id, out, self->row_bytes))
            return true;
    }
    return false;
}

static inline __attribute__((always_inline)) bool copy_hits(const emb_reader *self, emb_ids ids,
                                                            const uint64_t *hashes, emb_hit *hits,
                                                            char *out, size_t row_bytes,
                                                            size_t *missing)
{
    const emb_lookahead ahead = emb_lookahead_for(sizeof(int64_t) + row_bytes);
    *missing = 0;
    for (size_t i = 0; i < ids.count; i++, out += row_bytes) {
        emb_prefetch_rows(ahead, hits, i, ids.count);
        emb_hit *hit = &hits[i];
        if (__builtin_expect(hit->row && copy_hit(hit, ids.at[i], out, row_bytes), 1))
            continue;
        if (hit->row && !copy_again(self, ids.at[i], hashes[i], hit, out))
            return false;
        *missing += !hit->row;
    }
    return emb_shape_unchanged(self);
}

/* Copies the rows that exist, as they are stored. Only their being NULL or not means anything in
 * `hits` afterwards. */
static bool try_block(const emb_reader *self, emb_ids ids, char *out, emb_hit *hits,
                      size_t *missing)
{
    uint64_t hashes[EMB_BLOCK_ROWS];
    emb_hash_ids(ids, self->lens.shape.hash_seed, hashes);
    emb_probe(&self->lens, hashes, ids.count, hits);
    /* For a short row, a call to memcpy costs more than the copy. */
    switch (self->row_bytes) {
    case 32:
        return copy_hits(self, ids, hashes, hits, out, 32, missing);
    case 64:
        return copy_hits(self, ids, hashes, hits, out, 64, missing);
    case 128:
        return copy_hits(self, ids, hashes, hits, out, 128, missing);
    default:
        return copy_hits(self, ids, hashes, hits, out, self->row_bytes, missing);
    }
}

static emb_read_end read_block(emb_reader *self, emb_ids ids, char *out, emb_hit *hits,
                               size_t *missing)
{
    for (int try = 0; try < BLOCK_TRIES; try++) {
        if (try_block(self, ids, out, hits, missing))
            return EMB_READ_DONE;
        if (emb_shape_unchanged(self))
            break; /* so it was a bucket that stayed busy */
        emb_read_end end = emb_reader_focus(self);
        if (end != EMB_READ_DONE)
            return end;
    }
    return EMB_READ_BUSY;
}

emb_status emb_no_initial_value(int64_t id, emb_error *error)
{
    return emb_fail(error, EMB_ERR,
                    "id %lld is missing, and the table has no initializer (INIT NONE)",
                    (long long)id);
}

/* With EMB_FILL_NOTHING the rows are zeroed all the same: they may hold half of a failed try. */
static emb_status fill_missing(const emb_reader *self, emb_fill fill, emb_ids ids,
                               const emb_hit *hits, char *out, emb_error *error)
{
    const emb_row_recipe *recipe = &self->lens.shape.recipe;
    for (size_t i = 0; i < ids.count; i++, out += self->row_bytes) {
        if (hits[i].row)
            continue;
        if (fill != EMB_FILL_INIT)
            memset(out, 0, self->row_bytes);
        else if (recipe->init.kind == EMB_INIT_NONE)
            return emb_no_initial_value(ids.at[i], error);
        else
            emb_init_row(recipe, ids.at[i], out);
    }
    return EMB_OK;
}

static void note_found(const emb_hit *hits, size_t count, size_t missing, uint8_t *found)
{
    memset(found, 1, count);
    for (size_t i = 0; missing && i < count; i++)
        found[i] = hits[i].row != NULL;
}

/* Reads the next block. `staging` is where it goes on its way to another dtype, or NULL. */
static emb_read_end advance(emb_reader *self, emb_read *read, emb_ids ids, char *staging,
                            emb_error *error)
{
    static char nowhere;
    const emb_row_recipe *recipe = &self->lens.shape.recipe;
    char *out = read->rows
                    ? (char *)read->rows + read->done * emb_row_bytes(read->dtype, recipe->dim)
                    : &nowhere;
    char *stored = staging ? staging : out;
    emb_hit hits[EMB_BLOCK_ROWS];
    size_t missing;
    emb_read_end end = read_block(self, ids, stored, hits, &missing);
    if (end != EMB_READ_DONE)
        return end;

    if (read->rows && missing && fill_missing(self, read->fill, ids, hits, stored, error) != EMB_OK)
        return EMB_READ_FAILED;
    emb_matrix rows = {stored, recipe->dtype, ids.count, recipe->dim};
    if (staging && emb_matrix_convert(rows, read->dtype, EMB_FRACTIONS_ROUNDED, out, error))
        return EMB_READ_FAILED;
    if (read->found)
        note_found(hits, ids.count, missing, read->found + read->done);
    read->done += ids.count;
    read->missing += missing;
    return EMB_READ_DONE;
}

emb_read_end emb_view_read(const emb_view *view, emb_read *read, emb_scratch *scratch,
                           emb_error *error)
{
    if (read->dot_with.first)
        return emb_view_dots(view, read, scratch, error);
    emb_reader self;
    self.view = view;
    emb_read_end end = emb_reader_focus(&self);
    if (end != EMB_READ_DONE)
        return end;

    const emb_row_recipe *recipe = &self.lens.shape.recipe;
    self.row_bytes = read->rows ? emb_row_bytes(recipe->dtype, recipe->dim) : 0;
    size_t block_rows = EMB_MIN(read->ids.count - read->done, (size_t)EMB_BLOCK_ROWS);
    if (block_rows * self.row_bytes > EMB_BLOCK_BYTES)
        block_rows = (EMB_BLOCK_BYTES + self.row_bytes - 1) / self.row_bytes;
    char *staging = NULL;
    if (read->rows && read->dtype != recipe->dtype) {
        staging = emb_scratch_take(scratch, block_rows, self.row_bytes, error);
        if (!staging)
            return EMB_READ_FAILED;
    }
    while (end == EMB_READ_DONE && read->done < read->ids.count)
        end =
            advance(&self, read, emb_ids_slice(read->ids, read->done, block_rows), staging, error);
    if (staging)
        emb_scratch_undo(scratch);
    return end;
}
