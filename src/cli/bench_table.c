#include "cli/bench_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "cli/terminal.h"

enum {
    PAGE_BYTES = 1 << 20,
    /* A row's id and its share of an index that is being outgrown, with room to spare. */
    ROW_EXTRA_BYTES = 48
};

emb_status emb_bench_table_open(emb_bench_table *self)
{
    emb_remote *remote = &self->remote;
    if (self->name) {
        EMB_TRY(emb_remote_check(remote, emb_open(remote->client, self->name, &self->handle)));
        self->dim = emb_table_dim(self->handle);
        self->dtype = emb_table_dtype(self->handle);
        return EMB_OK;
    }
    uint64_t noise;
    if (getrandom(&noise, sizeof noise, 0) != sizeof noise)
        return emb_fail(remote->error, EMB_IO, "cannot name a scratch table: %m");
    (void)snprintf(self->scratch_name, sizeof self->scratch_name, "embstore:bench:%016" PRIx64,
                   noise);
    self->name = self->scratch_name;
    emb_path options = emb_path_of("OPTIMIZER %s", self->optimizer ? self->optimizer : "");
    emb_status status = emb_create(remote->client, self->name, self->dim, self->dtype,
                                   self->optimizer ? options.text : NULL, &self->handle);
    self->may_exist = status != EMB_NOPERM;
    return emb_remote_check(remote, status);
}

static double info_field(const emb_response *info, const char *label)
{
    const char *text = emb_response_string(info, NULL);
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtod(found + strlen(label), NULL) : 0;
}

/* A full server would refuse its users' writes, and Redis might evict their keys. A cluster's node
 * is held to the whole table. */
static emb_status check_room(emb_bench_table *self)
{
    emb_response *info;
    EMB_TRY(emb_remote_call(&self->remote, &info, "INFO", "memory"));
    double limit_bytes = info_field(info, "\nmaxmemory:");
    if (!limit_bytes)
        limit_bytes = info_field(info, "\ntotal_system_memory:");
    double free_bytes = EMB_MAX(limit_bytes - info_field(info, "\nused_memory:"), 0);
    emb_response_free(info);

    size_t state_bytes =
        emb_table_state_dim(self->handle) * emb_dtypes[emb_dtypes[self->dtype].work].value_bytes;
    size_t row_bytes = emb_row_bytes(self->dtype, self->dim) + state_bytes + ROW_EXTRA_BYTES;
    double needed_bytes = (double)self->rows * (double)row_bytes;
    if (needed_bytes <= free_bytes / 2)
        return EMB_OK;
    return emb_fail(self->remote.error, EMB_OOM,
                    "%zu rows would take about %.0f MB, more than half of the server's free %.0f "
                    "MB. Lower --rows, or read a table with --table",
                    self->rows, needed_bytes / 1e6, free_bytes / 1e6);
}

/* A lookup that may not store a row does not fail, so the initial values are written. */
static emb_status fill(emb_bench_table *self, size_t page_rows, void *page)
{
    emb_dtype wire = emb_dtypes[self->dtype].wire;
    for (size_t done = 0; done < self->rows; done += page_rows) {
        int64_t *ids = self->ids + done;
        size_t count = EMB_MIN(page_rows, self->rows - done);
        for (size_t i = 0; i < count; i++)
            ids[i] = emb_id_of_row(self->pattern, done + i);
        emb_status status =
            done ? EMB_OK : emb_peek(self->handle, ids, count, page, wire, EMB_MISSING_INIT);
        if (status == EMB_OK)
            status = emb_mset(self->handle, ids, count, page, wire);
        EMB_TRY(emb_remote_check(&self->remote, status));
        EMB_TRY(emb_job_progress(&self->job, done + count, self->rows));
    }
    return EMB_OK;
}

static emb_status scan(emb_bench_table *self, size_t page_rows, void *page)
{
    uint64_t cursor = 0;
    size_t done = 0;
    do {
        size_t count;
        emb_status status = emb_scan(self->handle, &cursor, EMB_MIN(page_rows, self->rows - done),
                                     self->ids + done, page, emb_dtypes[self->dtype].wire, &count);
        EMB_TRY(emb_remote_check(&self->remote, status));
        EMB_TRY(emb_job_progress(&self->job, done += count, self->rows));
    } while (cursor && done < self->rows);
    self->rows = done;
    return done ? EMB_OK
                : emb_fail(self->remote.error, EMB_ERR, "the table %s has no rows to read",
                           EMB_QUOTE(emb_bytes_of(self->name)));
}

emb_status emb_bench_table_load(emb_bench_table *self)
{
    bool is_scratch = self->name == self->scratch_name;
    if (is_scratch)
        EMB_TRY(check_room(self));
    size_t page_rows = PAGE_BYTES / emb_row_bytes(emb_dtypes[self->dtype].wire, self->dim);
    page_rows = EMB_MIN(page_rows, 4096);
    void *page = malloc(PAGE_BYTES);
    self->ids = calloc(self->rows, sizeof *self->ids);
    emb_status status = page && self->ids ? (is_scratch ? fill : scan)(self, page_rows, page)
                                          : emb_fail(self->remote.error, EMB_OOM,
                                                     "no memory for %zu ids", self->rows);
    free(page);
    emb_terminal_clear();
    return status;
}

emb_status emb_bench_table_close(emb_bench_table *self, emb_status status)
{
    emb_client *client = self->remote.client;
    emb_status dropped = self->may_exist ? emb_drop(client, self->name, NULL) : EMB_OK;
    /* A drop is never resent, and the connection may have been lost while it lay idle. */
    if (dropped == EMB_IO)
        dropped = emb_drop(client, self->name, NULL);
    if (dropped != EMB_OK)
        emb_job_note(&self->job, "the scratch table may be left; run `EMB.DROP %s`", self->name);
    if (status == EMB_OK)
        status = emb_remote_check(&self->remote, dropped);
    emb_close(client);
    free(self->ids);
    return status;
}
