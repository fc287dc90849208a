/* Joins a table's partitions into one image. */
#include <stdlib.h>

#include "cli/hosted.h"
#include "store/once.h"
#include "store/query.h"
#include "tensor/literal.h"
#include "view/partition.h"

typedef struct emb_joined {
    const char *table;
    size_t partitions;
    int64_t clock_ns, updates, step;       /* the highest of any partition */
    int64_t clocks_ns[EMB_MAX_PARTITIONS]; /* each has a time of its own */
    size_t rows;
    emb_counts counts;
    struct aged_receipt *receipts; /* from malloc */
    size_t receipt_count;
    emb_respelled respelled;
    char options[EMB_SPEC_TEXT_BYTES], digits[2][EMB_NUMBER_BYTES + 1];
} joined;

typedef struct aged_receipt {
    emb_receipt receipt;
    size_t age; /* how many writers have come since */
} aged_receipt;

static int by_writer_then_latest(const void *one, const void *other)
{
    const emb_mark *first = one, *second = other;
    int order = memcmp(first->writer, second->writer, sizeof first->writer);
    return order ? order : (first->seq < second->seq) - (first->seq > second->seq);
}

static int oldest_first(const void *one, const void *other)
{
    const aged_receipt *first = one, *second = other;
    return (first->age < second->age) - (first->age > second->age);
}

/* Keeps each writer's latest. */
static emb_status add_receipts(joined *self, emb_tensor once, emb_error *error)
{
    if (!once.count || emb_tensor_row_bytes(&once) != sizeof(emb_receipt))
        return EMB_OK;
    size_t count = self->receipt_count + once.count;
    aged_receipt *all = reallocarray(self->receipts, count, sizeof *all);
    if (!all)
        return emb_fail(error, EMB_OOM, "no memory for the ONCE marks");
    for (size_t i = 0; i < once.count; i++) {
        aged_receipt *added = &all[self->receipt_count + i];
        memcpy(&added->receipt, (const char *)once.data + i * sizeof(emb_receipt),
               sizeof(emb_receipt));
        added->age = once.count - i;
    }
    qsort(all, count, sizeof *all, by_writer_then_latest);
    self->receipts = all;
    self->receipt_count = 1;
    for (size_t i = 1; i < count; i++)
        if (memcmp(all[i].receipt.mark.writer, all[self->receipt_count - 1].receipt.mark.writer,
                   sizeof all->receipt.mark.writer) != 0)
            all[self->receipt_count++] = all[i];
    return EMB_OK;
}

/* A field that the outline lacks reads as 0. */
static emb_status read_number(const emb_outline *outline, const char *name, int64_t *number,
                              emb_error *error)
{
    const char *text = emb_outline_field(outline, name);
    return emb_integer_parse(emb_bytes_of(text ? text : "0"), 0, INT64_MAX, number, error);
}

static emb_status read_options(const emb_outline *outline, emb_spec *spec, emb_error *error)
{
    const char *text = emb_outline_field(outline, "options");
    return emb_spec_parse(emb_bytes_of(""), emb_bytes_of(text ? text : ""), spec, error);
}

static emb_status add_outline(joined *self, size_t partition, emb_bytes encoded, emb_error *error)
{
    emb_outline outline;
    emb_spec spec;
    int64_t updates;
    EMB_TRY(emb_outline_decode(encoded, &outline, error));
    EMB_TRY(read_options(&outline, &spec, error));
    EMB_TRY(read_number(&outline, "updates", &updates, error));
    EMB_TRY(read_number(&outline, "clock_ns", &self->clocks_ns[partition], error));
    self->clock_ns = EMB_MAX(self->clock_ns, self->clocks_ns[partition]);
    self->updates = EMB_MAX(self->updates, updates);
    self->step = EMB_MAX(self->step, spec.step);
    self->rows += outline.columns[EMB_COLUMN_IDS].count;
    EMB_TRY(emb_counts_take(&self->counts, &outline, error));
    return add_receipts(self, emb_outline_take_extra(&outline, "once"), error);
}

static void set_field(emb_outline *outline, const char *name, const char *text)
{
    for (size_t i = 0; i < outline->field_count; i++)
        if (strcmp(outline->fields[i].name, name) == 0)
            outline->fields[i].text = text;
}

static emb_status set_receipts(emb_download *download)
{
    joined *self = download->joined;
    if (!self->receipt_count)
        return EMB_OK;
    emb_receipt *receipts = emb_scratch_take(&download->memory, self->receipt_count,
                                             sizeof *receipts, download->remote->error);
    if (!receipts)
        return EMB_OOM;
    qsort(self->receipts, self->receipt_count, sizeof *self->receipts, oldest_first);
    for (size_t i = 0; i < self->receipt_count; i++)
        receipts[i] = self->receipts[i].receipt;
    download->outline.extras[download->outline.extra_count++] =
        (emb_tensor){"once", EMB_I64, self->receipt_count, EMB_RECEIPT_WORDS, receipts};
    return EMB_OK;
}

/* Makes the first partition's outline that of them all. */
static emb_status join(emb_download *download, emb_spec spec)
{
    joined *self = download->joined;
    emb_outline *outline = &download->outline;
    emb_error *error = download->remote->error;
    for (size_t partition = 0; partition < self->partitions; partition++) {
        emb_response *encoded;
        EMB_TRY(emb_hosted_call(download->remote, "EMB.OUTLINE", self->table, partition,
                                (emb_bytes){0}, &encoded));
        emb_status status = add_outline(self, partition, emb_response_bytes(encoded), error);
        emb_response_free(encoded);
        EMB_TRY(status);
    }
    spec.step = self->step;
    emb_spec_format(&spec, self->options);
    set_field(outline, "options", self->options);
    (void)emb_integer_format(self->clock_ns, self->digits[0]);
    set_field(outline, "clock_ns", self->digits[0]);
    (void)emb_integer_format(self->updates, self->digits[1]);
    set_field(outline, "updates", self->digits[1]);
    for (size_t i = 0; i < outline->column_count; i++)
        outline->columns[i].count = self->rows;
    outline->extra_count = 0;
    EMB_TRY(set_receipts(download));
    EMB_TRY(emb_counts_give(self->counts, outline, &download->memory, error));
    return emb_hosted_respell(outline, 0, &self->respelled, error);
}

emb_status emb_hosted_describe(emb_download *download, const char *table)
{
    emb_remote *remote = download->remote;
    emb_spec spec;
    joined *self = emb_scratch_take(&download->memory, 1, sizeof *self, remote->error);
    if (!self)
        return EMB_OOM;
    *(download->joined = self) = (joined){.table = table, .partitions = 1};
    /* For its error, which names the table and not a key. */
    EMB_TRY(emb_remote_call(remote, NULL, "EMB.INFO", table));
    EMB_TRY(emb_hosted_call(remote, "EMB.OUTLINE", table, 0, (emb_bytes){0}, &download->encoded));
    EMB_TRY(emb_outline_decode(emb_response_bytes(download->encoded), &download->outline,
                               remote->error));
    set_field(&download->outline, "name", table);
    EMB_TRY(read_options(&download->outline, &spec, remote->error));
    if (!emb_hosted_is_cluster(remote) || spec.partitions <= 1)
        return EMB_OK;
    self->partitions = (size_t)spec.partitions;
    emb_status status = join(download, spec);
    free(self->receipts);
    free(self->counts.at);
    return status;
}

/* A row is as old in the whole as it was in its partition. */
static void shift_stamps(const emb_download *download, size_t partition, const emb_piece *piece)
{
    const joined *self = download->joined;
    for (size_t i = 0; i < download->outline.column_count; i++) {
        if (strcmp(download->outline.columns[i].name, "stamps") != 0)
            continue;
        emb_packed_i64 *stamps = (emb_packed_i64 *)piece->columns[i]; /* the reply's own */
        for (size_t row = 0; row < piece->count; row++)
            stamps[row] += self->clock_ns - self->clocks_ns[partition];
    }
}

static emb_status came_or_went(emb_job *job)
{
    return emb_fail(job->error, EMB_ERR,
                    "rows came or went during the export: first stop the table's writers, and "
                    "turn off any TTL");
}

static emb_status copy_piece(emb_download *download, emb_job *job, emb_row_sink *sink,
                             size_t partition, int64_t *cursor, uint64_t *done)
{
    char digits[EMB_NUMBER_BYTES];
    emb_response *reply;
    emb_piece piece;
    EMB_TRY(emb_hosted_call(download->remote, "EMB.PIECE", download->joined->table, partition,
                            (emb_bytes){digits, emb_integer_format(*cursor, digits)}, &reply));
    *cursor = emb_response_integer(emb_response_item(reply, 0));
    emb_status status = emb_download_piece(download, reply, 1, &piece);
    if (status == EMB_OK && (*done += piece.count) > download->head.rows)
        status = came_or_went(job);
    if (status == EMB_OK && piece.count) {
        shift_stamps(download, partition, &piece);
        status = sink->rows(sink, &piece);
    }
    emb_response_free(reply);
    return status == EMB_OK ? emb_job_progress(job, *done, download->head.rows) : status;
}

emb_status emb_hosted_download(emb_download *download, emb_job *job, emb_row_sink *sink)
{
    uint64_t done = 0;
    for (size_t partition = 0; partition < download->joined->partitions; partition++) {
        int64_t cursor = 0;
        do
            EMB_TRY(copy_piece(download, job, sink, partition, &cursor, &done));
        while (cursor);
    }
    return done == download->head.rows ? EMB_OK : came_or_went(job);
}
