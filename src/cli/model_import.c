#include <inttypes.h>
#include <stdlib.h>

#include "cli/model.h"
#include "cli/upload.h"
#include "persist/snapshot.h"
#include "store/staging.h"

/* A 64-byte bucket has ten slots, and is at least half full. */
enum { INDEX_BYTES_A_ROW = 13 };

typedef struct importer {
    emb_transfer *transfer;
    emb_manifest manifest;
    emb_scratch memory;
    uint64_t done_bytes;
} importer;

static const char *name_at(const importer *self, size_t index)
{
    const char *name = emb_outline_field(&self->manifest.tables[index].outline, "name");
    return emb_name_is_unlisted(name) ? NULL : name;
}

/* --dtype is for the tables that hold floats. */
static emb_status plan_table(const importer *self, size_t index, emb_dtype *dtype, double *bytes)
{
    const emb_transfer *transfer = self->transfer;
    const emb_manifest_table *entry = &self->manifest.tables[index];
    const char *options = emb_outline_field(&entry->outline, "options");
    emb_spec spec;
    EMB_TRY(emb_spec_parse(emb_bytes_of(""), emb_bytes_of(options ? options : ""), &spec,
                           transfer->job.error));
    *dtype = spec.recipe.dtype;
    if (transfer->wanted && emb_dtypes[emb_dtypes[*dtype].wire].is_float)
        *dtype = *transfer->wanted;
    size_t bare_row_bytes = sizeof(int64_t) + emb_row_bytes(*dtype, spec.recipe.dim);
    bool is_bare = transfer->for_serving || *dtype != spec.recipe.dtype;
    *bytes = is_bare ? (double)entry->rows * (double)bare_row_bytes : (double)entry->file_bytes;
    *bytes += (double)entry->rows * INDEX_BYTES_A_ROW;
    return EMB_OK;
}

static double info_field(const char *info, const char *key)
{
    const char *found = info ? strstr(info, key) : NULL;
    return found ? strtod(found + strlen(key), NULL) : 0;
}

static emb_status check_fit(const importer *self)
{
    emb_remote *remote = &self->transfer->remote;
    double needed = 0;
    for (size_t i = 0; i < self->manifest.count; i++) {
        emb_dtype dtype;
        double bytes;
        EMB_TRY(plan_table(self, i, &dtype, &bytes));
        needed += name_at(self, i) ? bytes : 0;
    }
    emb_response *info;
    EMB_TRY(emb_remote_call(remote, &info, "INFO", "memory"));
    double limit = info_field(emb_response_string(info, NULL), "\nmaxmemory:");
    double used = info_field(emb_response_string(info, NULL), "\nused_memory:");
    emb_response_free(info);
    if (limit > 0 && needed > limit - used)
        return emb_fail(remote->error, EMB_OOM,
                        "both copies must fit: the snapshot needs about %.1f MiB, and the server "
                        "has %.1f MiB left under maxmemory",
                        needed / EMB_MIB, EMB_MAX(limit - used, 0) / EMB_MIB);
    return EMB_OK;
}

static emb_status advance(void *context, uint64_t bytes, emb_error *error)
{
    (void)error;
    importer *self = context;
    self->done_bytes += bytes;
    return emb_job_progress(&self->transfer->job, self->done_bytes, self->manifest.bytes);
}

/* Gives the staged table's name. */
static emb_status stage_table(importer *self, size_t index, const char **staged)
{
    emb_transfer *transfer = self->transfer;
    emb_job *job = &transfer->job;
    emb_dtype dtype;
    double bytes;
    uint64_t rows;
    emb_upload upload;
    char *name = emb_scratch_take(&self->memory, sizeof upload.staged, 1, job->error);
    if (!name)
        return EMB_OOM;
    EMB_TRY(plan_table(self, index, &dtype, &bytes));
    job->table = name_at(self, index);
    emb_upload_init(&upload, &transfer->remote, job, &dtype, NULL);
    upload.is_bare = transfer->for_serving;
    emb_status status = emb_snapshot_stream(job->path, &self->manifest, index, &upload.sink,
                                            (emb_progress){advance, self}, job->error);
    if (status == EMB_OK)
        status = emb_upload_finish(&upload, &rows);
    if (status != EMB_OK) {
        emb_close(transfer->remote.client);
        transfer->remote.client = NULL;
    }
    *staged = memcpy(name, upload.staged, sizeof upload.staged);
    emb_upload_free(&upload);
    return status;
}

static emb_status import_all(importer *self)
{
    emb_remote *remote = &self->transfer->remote;
    emb_job *job = &self->transfer->job;
    size_t most = self->manifest.count;
    const char **staged = emb_scratch_take(&self->memory, 2 * most, sizeof *staged, job->error);
    if (!staged)
        return EMB_OOM;
    const char **names = staged + most;
    size_t count = 0;
    EMB_TRY(check_fit(self));
    for (size_t i = 0; i < most; i++)
        if ((names[count] = name_at(self, i)))
            EMB_TRY(stage_table(self, i, &staged[count++]));
    emb_status status = emb_remote_check(remote, emb_swap_in(remote->client, staged, names, count));
    if (status == EMB_IO || status == EMB_TIMEOUT)
        emb_error_prefix(job->error, "the server has either all of the new tables or none");
    EMB_TRY(status);
    emb_job_note(job, "swapped in %zu table%s", count, count == 1 ? "" : "s");
    return EMB_OK;
}

emb_status emb_model_import(emb_transfer *transfer)
{
    importer self = {.transfer = transfer};
    emb_status status = emb_manifest_read(transfer->job.path, &self.manifest, transfer->job.error);
    if (status == EMB_OK)
        status = import_all(&self);
    emb_manifest_free(&self.manifest);
    emb_scratch_release(&self.memory);
    return status;
}
