/* Ids are probed a block at a time, and reduced in short runs straight from where their rows lie.
 * A run that meets a missing row or a writer is done again from copies. */
#include "view/pooling.h"

#include "tensor/convert.h"
#include "view/reader.h"

/* Longer runs would leave the memory system idle while they are added up. */
enum { RUN_ROWS = 32 };

typedef struct work {
    emb_reader reader;
    emb_pooled_read *read;
    emb_scratch *scratch;
    emb_error *error;
    emb_pooler pooler;
    size_t run_rows;
    size_t total_bytes;
    char *total;                   /* of the bag at hand */
    char *total_before;            /* as it was before the run at hand */
    char *copies;                  /* room for a run's rows */
    size_t missing;                /* in the bag at hand */
    size_t block_start, block_end; /* the ids that `hits` is for */
    emb_hit hits[EMB_BLOCK_ROWS];
} work;

static emb_read_end probe_from(work *self, size_t start)
{
    uint64_t hashes[EMB_BLOCK_ROWS];
    emb_ids ids = emb_ids_slice(self->read->ids, start, EMB_BLOCK_ROWS);
    emb_read_end end = emb_reader_focus(&self->reader);
    if (end != EMB_READ_DONE)
        return end;
    emb_hash_ids(ids, self->reader.lens.shape.hash_seed, hashes);
    emb_probe(&self->reader.lens, hashes, ids.count, self->hits);
    self->block_start = start;
    self->block_end = start + ids.count;
    return EMB_READ_DONE;
}

static void add_rows(const work *self, size_t start, const void *const *rows, size_t count)
{
    const emb_packed_f32 *weights = self->read->bags.weights;
    emb_pool_add(&self->pooler, rows, weights ? weights + start : NULL, count, self->total);
}

/* If it fails, the total is spoiled. */
static bool add_in_place(const work *self, size_t start, size_t count)
{
    const emb_lookahead ahead = emb_lookahead_for(sizeof(int64_t) + self->reader.row_bytes);
    const size_t first = start - self->block_start;
    const size_t block_rows = self->block_end - self->block_start;
    const emb_hit *hits = self->hits + first;
    const emb_packed_i64 *ids = self->read->ids.at + start;
    const void *rows[RUN_ROWS];
    bool is_sound = true;
    for (size_t i = 0; i < count; i++) {
        emb_prefetch_rows(ahead, self->hits, first + i, block_rows);
        is_sound &= hits[i].row && emb_row_id(hits[i].row) == ids[i];
        rows[i] = hits[i].row ? emb_row_values(hits[i].row) : NULL;
    }
    if (!is_sound)
        return false;
    add_rows(self, start, rows, count);
    for (size_t i = 0; i < count; i++)
        is_sound &= emb_bucket_unchanged(&hits[i]);
    return is_sound && emb_shape_unchanged(&self->reader);
}

static emb_read_end add_copies(work *self, size_t start, size_t count)
{
    emb_read copy = {.ids = emb_ids_slice(self->read->ids, start, count),
                     .rows = self->copies,
                     .dtype = self->reader.lens.shape.recipe.dtype,
                     .found = self->read->found ? self->read->found + start : NULL};
    emb_read_end end = emb_view_read(self->reader.view, &copy, self->scratch, self->error);
    if (end != EMB_READ_DONE)
        return end;
    if (copy.missing && self->read->needs_all)
        return EMB_READ_BUSY;
    const void *rows[RUN_ROWS];
    for (size_t i = 0; i < count; i++)
        rows[i] = self->copies + i * self->reader.row_bytes;
    add_rows(self, start, rows, count);
    self->missing += copy.missing;
    if (!emb_shape_unchanged(&self->reader))
        self->block_end = 0;
    return EMB_READ_DONE;
}

static emb_read_end add_bag(work *self, size_t start, size_t stop)
{
    emb_read_end end = EMB_READ_DONE;
    emb_pool_start(&self->pooler, self->total);
    for (size_t count = 0; start < stop && end == EMB_READ_DONE; start += count) {
        if (start >= self->block_end && (end = probe_from(self, start)) != EMB_READ_DONE)
            break;
        count = EMB_MIN(EMB_MIN(stop, self->block_end) - start, self->run_rows);
        memcpy(self->total_before, self->total, self->total_bytes);
        if (add_in_place(self, start, count))
            continue;
        memcpy(self->total, self->total_before, self->total_bytes);
        end = add_copies(self, start, count);
    }
    return end;
}

static emb_read_end pool_bags(work *self)
{
    emb_pooled_read *read = self->read;
    const emb_bags *bags = &read->bags;
    const emb_matrix result = {self->total, self->pooler.work, 1, self->pooler.dim};
    const size_t out_bytes = emb_row_bytes(read->dtype, result.dim);
    for (size_t bag = read->done_bags; bag < bags->count; read->done_bags = ++bag) {
        self->missing = 0;
        emb_read_end end = add_bag(self, emb_bags_start(bags, bag), emb_bags_start(bags, bag + 1));
        if (end != EMB_READ_DONE)
            return end;
        emb_pool_finish(&self->pooler, emb_bags_divisor(bags, bag), self->total);
        char *out = (char *)read->rows + bag * out_bytes;
        if (read->dtype == result.dtype) {
            memcpy(out, self->total, out_bytes);
        } else if (emb_matrix_convert(result, read->dtype, EMB_FRACTIONS_ROUNDED, out,
                                      self->error) != EMB_OK) {
            (void)emb_error_prefix(self->error, "bag %zu", bag);
            return EMB_READ_FAILED;
        }
        read->missing += self->missing;
    }
    return EMB_READ_DONE;
}

static emb_status prepare(work *self)
{
    const emb_row_recipe *recipe = &self->reader.lens.shape.recipe;
    EMB_TRY(emb_pool_make(self->read->bags.mode, recipe->dtype, recipe->dim, &self->pooler,
                          self->error));
    size_t row_bytes = self->reader.row_bytes = emb_row_bytes(recipe->dtype, recipe->dim);
    self->run_rows = EMB_MIN(EMB_BLOCK_BYTES / row_bytes + 1, (size_t)RUN_ROWS);
    self->total_bytes = emb_row_bytes(self->pooler.work, recipe->dim);
    self->total = emb_scratch_take(
        self->scratch, 2 * self->total_bytes + self->run_rows * row_bytes, 1, self->error);
    if (!self->total)
        return EMB_OOM;
    self->total_before = self->total + self->total_bytes;
    self->copies = self->total_before + self->total_bytes;
    return EMB_OK;
}

emb_read_end emb_view_pool(const emb_view *view, emb_pooled_read *read, emb_scratch *scratch,
                           emb_error *error)
{
    work self; /* not cleared, as `hits` is large */
    self.reader.view = view;
    self.read = read;
    self.scratch = scratch;
    self.error = error;
    self.block_end = 0;
    emb_read_end end = emb_reader_focus(&self.reader);
    if (end != EMB_READ_DONE)
        return end;
    if (prepare(&self) != EMB_OK)
        return EMB_READ_FAILED;
    size_t start = emb_bags_start(&read->bags, read->done_bags);
    if (read->found)
        memset(read->found + start, 1, read->ids.count - start);
    end = pool_bags(&self);
    emb_scratch_undo(scratch);
    return end;
}
