#include "cli/upload.h"

#include <inttypes.h>

#include "cli/hosted.h"
#include "tensor/literal.h"

/* Enough to make a request's own cost small, and little enough to stay in the server's cache. */
enum { BATCH_BYTES = 512 * 1024, MOST_BATCH_ROWS = 4096 };

typedef struct emb_upload_slot slot;

static emb_status check_fit(const emb_upload *self)
{
    const emb_table_stats *existing = self->existing;
    emb_error *error = self->job->error;
    const char *source = emb_job_source(self->job);
    if (self->head.image)
        return emb_fail(
            error, EMB_ERR,
            "%s: a snapshot brings its own options and state, and the table exists; add "
            "--replace, or --dtype %s to set only the values",
            source, emb_dtypes[existing->dtype].name);
    if (existing->dim != self->head.recipe.dim)
        return emb_fail(error, EMB_ERR,
                        "%s: has rows of %" PRIu32 " values, but the table has DIM %zu; --replace "
                        "swaps in a new table",
                        source, self->head.recipe.dim, existing->dim);
    if (existing->dtype != self->dtype)
        return emb_fail(error, EMB_ERR,
                        "%s: gives %s, but the table has DTYPE %s; --dtype %s converts, and "
                        "--replace swaps in a new table",
                        source, emb_dtypes[self->dtype].name, emb_dtypes[existing->dtype].name,
                        emb_dtypes[existing->dtype].name);
    return EMB_OK;
}

static emb_status stage_image(emb_upload *self, emb_response **name)
{
    const emb_outline *image = self->head.image;
    char *encoded =
        emb_scratch_take(&self->memory, emb_outline_encode(image, NULL), 1, self->job->error);
    if (!encoded)
        return EMB_OOM;
    const char *words[] = {"EMB.STAGE", "IMAGE", encoded};
    size_t sizes[] = {strlen(words[0]), strlen(words[1]), emb_outline_encode(image, encoded)};
    return emb_remote_check(
        self->remote, emb_command(self->remote->client, EMB_COUNT_OF(words), words, sizes, name));
}

static emb_status stage_empty(emb_upload *self, emb_response **name)
{
    char rows[EMB_NUMBER_BYTES] = "0";
    if (self->head.rows != EMB_UNKNOWN_ROWS)
        rows[emb_integer_format((int64_t)self->head.rows, rows)] = '\0';
    emb_options_text options = emb_head_options(&self->head, self->dtype);
    return emb_remote_call(self->remote, name, "EMB.STAGE", "CREATE", self->job->table,
                           options.text, "ROWS", rows);
}

static emb_status make_slots(emb_upload *self)
{
    size_t row_bytes = emb_row_bytes(self->dtype, self->head.recipe.dim);
    self->batch_rows = EMB_MIN(BATCH_BYTES / row_bytes + 1, MOST_BATCH_ROWS);
    for (slot *each = self->slots; each < self->slots + EMB_UPLOADS_IN_FLIGHT; each++) {
        each->ids =
            emb_scratch_take(&self->memory, self->batch_rows, sizeof(int64_t), self->job->error);
        each->values =
            emb_scratch_take(&self->memory, self->batch_rows, row_bytes, self->job->error);
        if (!each->ids || !each->values)
            return EMB_OOM;
    }
    return emb_remote_check(self->remote,
                            emb_open(self->remote->client, self->staged, &self->table));
}

static emb_status begin(emb_row_sink *sink, const emb_head *head)
{
    emb_upload *self = (emb_upload *)sink;
    self->head = *head;
    self->dtype = self->wanted ? *self->wanted : head->recipe.dtype;
    if (self->is_bare)
        self->head.image = NULL;
    if (self->head.image && self->wanted && (self->existing || self->dtype != head->recipe.dtype)) {
        emb_job_note(self->job, "with --dtype, the optimizer and its state are left behind");
        self->head.image = NULL;
    }
    if (self->existing)
        EMB_TRY(check_fit(self));
    if (self->remote->is_hosted) {
        EMB_TRY(emb_hosted_stage(self));
        return self->head.image ? EMB_OK : make_slots(self);
    }
    emb_response *name;
    EMB_TRY((self->head.image ? stage_image : stage_empty)(self, &name));
    emb_bytes text = emb_response_bytes(name);
    (void)snprintf(self->staged, sizeof self->staged, "%s", text.data ? text.data : "");
    emb_response_free(name);
    return self->head.image ? EMB_OK : make_slots(self);
}

static emb_status await(emb_upload *self, slot *sent)
{
    emb_pending *pending = sent->pending;
    sent->pending = NULL;
    return pending ? emb_remote_check(self->remote, emb_wait(pending)) : EMB_OK;
}

/* The reader parses the next rows while the server stores these. */
static emb_status send_batch(emb_upload *self, const emb_packed_i64 *ids, emb_matrix rows)
{
    slot *next = &self->slots[self->turn++ % EMB_UPLOADS_IN_FLIGHT];
    EMB_TRY(await(self, next));
    memcpy(next->ids, ids, rows.count * sizeof *ids);
    if (emb_rows_convert(rows, ids, self->dtype, next->values, self->job->error) != EMB_OK)
        return emb_error_prefix(self->job->error, "%s", emb_job_source(self->job));
    return emb_remote_check(self->remote,
                            emb_submit_mset(self->table, next->ids, rows.count, next->values,
                                            self->dtype, &next->pending));
}

emb_status emb_upload_columns(emb_upload *upload, const char *command, const char *subcommand,
                              const emb_piece *piece)
{
    const emb_outline *image = upload->head.image;
    const char *words[3 + EMB_MAX_TENSORS] = {command, subcommand};
    size_t sizes[EMB_COUNT_OF(words)];
    size_t count = subcommand ? 2 : 1;
    words[count++] = upload->staged;
    for (size_t i = 0; i < count; i++)
        sizes[i] = strlen(words[i]);
    for (size_t i = 0; i < image->column_count; i++) {
        words[count] = piece->columns[i];
        sizes[count++] = piece->count * emb_tensor_row_bytes(&image->columns[i]);
    }
    return emb_remote_check(upload->remote,
                            emb_command(upload->remote->client, count, words, sizes, NULL));
}

static emb_status take_rows(emb_row_sink *sink, const emb_piece *piece)
{
    emb_upload *self = (emb_upload *)sink;
    self->sent += piece->count;
    if (self->head.image)
        return self->remote->is_hosted ? emb_hosted_add(self, piece)
                                       : emb_upload_columns(self, "EMB.STAGE", "ADD", piece);
    const emb_row_recipe *given = &self->head.recipe;
    const emb_packed_i64 *ids = piece->columns[EMB_COLUMN_IDS];
    const char *values = piece->columns[EMB_COLUMN_VALUES];
    size_t batches = (piece->count + self->batch_rows - 1) / self->batch_rows;
    for (size_t first = 0, count; batches > 0; first += count, batches--) {
        count = (piece->count - first + batches - 1) / batches;
        EMB_TRY(send_batch(self, ids + first,
                           (emb_matrix){values + first * emb_row_bytes(given->dtype, given->dim),
                                        given->dtype, count, given->dim}));
    }
    return EMB_OK;
}

void emb_upload_init(emb_upload *upload, emb_remote *remote, emb_job *job, const emb_dtype *wanted,
                     const emb_table_stats *existing)
{
    *upload = (emb_upload){.sink = {begin, take_rows},
                           .remote = remote,
                           .job = job,
                           .wanted = wanted,
                           .existing = existing};
}

emb_status emb_upload_finish(emb_upload *upload, uint64_t *rows)
{
    emb_table_stats stats;
    for (size_t i = 0; i < EMB_UPLOADS_IN_FLIGHT; i++)
        EMB_TRY(await(upload, &upload->slots[(upload->turn + i) % EMB_UPLOADS_IN_FLIGHT]));
    EMB_TRY(
        emb_remote_check(upload->remote, emb_info(upload->remote->client, upload->staged, &stats)));
    *rows = stats.rows;
    return EMB_OK;
}

void emb_upload_free(emb_upload *upload)
{
    emb_scratch_release(&upload->memory);
}
