/* Fills a table under a new name, partition by partition, and swaps it in. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/hosted.h"
#include "client/cluster/names.h"
#include "store/query.h"

static emb_status adopt(emb_upload *upload, size_t partition, emb_outline outline,
                        emb_counts counts, emb_scratch *memory)
{
    emb_error *error = upload->job->error;
    EMB_TRY(emb_counts_give(counts, &outline, memory, error));
    char *encoded = emb_scratch_take(memory, emb_outline_encode(&outline, NULL), 1, error);
    if (!encoded)
        return EMB_OOM;
    return emb_hosted_call(upload->remote, "EMB.ADOPT", upload->staged, partition,
                           (emb_bytes){encoded, emb_outline_encode(&outline, encoded)}, NULL);
}

static int ascending(const void *one, const void *other)
{
    const uint64_t *first = one, *second = other;
    return (*first > *second) - (*first < *second);
}

/* Each partition gets its own counts for ADMIT. It gets all the ONCE marks, since a writer's next
 * ids may be anywhere. */
static emb_status adopt_all(emb_upload *upload, const emb_outline *outline, emb_counts counts)
{
    size_t partitions = (size_t)upload->partitions;
    emb_scratch memory = {0};
    emb_status status = EMB_OK;
    if (counts.count)
        qsort(counts.at, counts.count, sizeof *counts.at, ascending);
    for (size_t partition = 0, end = 0; partition < partitions && status == EMB_OK; partition++) {
        emb_counts share = {0};
        for (; end < counts.count && emb_partition_of_hash(counts.at[end], partitions) == partition;
             end++)
            if (!share.count++)
                share.at = &counts.at[end];
        status = adopt(upload, partition, *outline, share, &memory);
        emb_scratch_reset(&memory);
    }
    emb_scratch_release(&memory);
    return status;
}

static emb_status stage_image(emb_upload *upload)
{
    emb_error *error = upload->job->error;
    emb_outline outline = *upload->head.image;
    emb_respelled room;
    emb_counts counts = {0};
    size_t partitions = (size_t)upload->partitions;
    if (emb_hosted_is_cluster(upload->remote))
        EMB_TRY(emb_hosted_respell(&outline, upload->partitions, &room, error));
    for (size_t i = 0; i < outline.column_count; i++)
        outline.columns[i].count /= partitions;
    upload->shares = emb_scratch_take(&upload->memory, partitions, sizeof *upload->shares, error);
    if (!upload->shares)
        return EMB_OOM;
    memset(upload->shares, 0, partitions * sizeof *upload->shares);
    if (partitions > 1)
        EMB_TRY(emb_counts_take(&counts, &outline, error));
    emb_status status = adopt_all(upload, &outline, counts);
    free(counts.at);
    return status;
}

emb_status emb_hosted_stage(emb_upload *upload)
{
    emb_error *error = upload->job->error;
    emb_bytes name = emb_bytes_of(upload->job->table);
    const emb_outline *image = upload->head.image;
    emb_options_text plain = emb_head_options(&upload->head, upload->dtype);
    const char *given = image ? emb_outline_field(image, "options") : plain.text;
    emb_spec spec;
    char options[EMB_SPEC_TEXT_BYTES];
    EMB_TRY(emb_spec_parse(name, emb_bytes_of(given), &spec, error));
    if (emb_hosted_is_cluster(upload->remote)) {
        EMB_TRY(emb_spread_name_check(name, error));
        if (!upload->partitions)
            upload->partitions = spec.partitions ? spec.partitions : EMB_DEFAULT_PARTITIONS;
        spec.partitions = upload->partitions;
    } else {
        upload->partitions = 1;
        name.size = 0;
    }
    EMB_TRY(emb_new_name(name, upload->staged, error));
    upload->max_rows = spec.limits.max_rows;
    if (image)
        return stage_image(upload);
    emb_spec_format(&spec, options);
    /* emb_create() spells the dim and the dtype, which come before INIT. */
    return emb_remote_check(upload->remote,
                            emb_create(upload->remote->client, upload->staged, spec.recipe.dim,
                                       spec.recipe.dtype, strstr(options, "INIT"), NULL));
}

emb_status emb_hosted_add(emb_upload *upload, const emb_piece *piece)
{
    emb_ids ids = {piece->columns[EMB_COLUMN_IDS], piece->count};
    for (size_t i = 0; i < ids.count; i++) {
        uint16_t partition;
        emb_partition_ids(emb_ids_slice(ids, i, 1), (size_t)upload->partitions, &partition);
        upload->shares[partition]++;
    }
    return emb_upload_columns(upload, "EMB.FILL", NULL, piece);
}

/* Ids do not fall evenly, so a table that is nearly full has partitions that are more than full. */
static emb_status make_room(emb_upload *upload)
{
    char options[64];
    int64_t fullest = 0;
    for (int64_t partition = 0; partition < upload->partitions; partition++)
        fullest = EMB_MAX(fullest, upload->shares[partition]);
    if (!upload->max_rows || upload->partitions == 1 ||
        fullest <= emb_partition_share(upload->max_rows, upload->partitions))
        return EMB_OK;
    int64_t most = fullest * upload->partitions;
    emb_job_note(upload->job,
                 "MAXROWS is now %" PRId64 ", so that each partition's share holds its rows", most);
    (void)snprintf(options, sizeof options, "MAXROWS %" PRId64, most);
    return emb_remote_check(upload->remote,
                            emb_alter(upload->remote->client, upload->staged, options));
}

static emb_status apply(emb_upload *upload)
{
    emb_remote *remote = upload->remote;
    const struct emb_upload_slot *page = upload->slots;
    emb_table_handle *table;
    uint64_t cursor = 0;
    emb_status status = emb_open(remote->client, upload->job->table, &table);
    for (bool is_first = true; status == EMB_OK && (is_first || cursor); is_first = false) {
        size_t count;
        status = emb_scan(upload->table, &cursor, upload->batch_rows, page->ids, page->values,
                          upload->dtype, &count);
        if (status == EMB_OK)
            status = emb_mset(table, page->ids, count, page->values, upload->dtype);
    }
    if (emb_remote_check(remote, status) != EMB_OK)
        return emb_error_prefix(remote->error, "the table may have some of the rows");
    return EMB_OK;
}

emb_status emb_hosted_commit(emb_upload *upload, uint64_t rows, bool replaces)
{
    emb_remote *remote = upload->remote;
    const char *table = upload->job->table;
    if (upload->existing)
        return apply(upload);
    if (upload->head.image && rows != upload->sent)
        return emb_fail(remote->error, EMB_ERR,
                        "expected the %" PRIu64 " rows that were sent, got %" PRIu64
                        ": a failover may have lost some",
                        upload->sent, rows);
    if (upload->head.image)
        EMB_TRY(make_room(upload));
    /* A swap takes a moment, and must not stop half-way. */
    remote->ignores_interrupts = true;
    emb_status status =
        emb_remote_check(remote, emb_rename(remote->client, upload->staged, table, replaces));
    if (status != EMB_OK)
        (void)emb_error_prefix(
            remote->error, "the swap did not finish; rename '%s' to %s with REPLACE to finish it",
            upload->staged, EMB_QUOTE(emb_bytes_of(table)));
    upload->staged[0] = '\0';
    return status;
}

void emb_hosted_discard(emb_upload *upload)
{
    if (!upload->remote->is_hosted || !upload->staged[0])
        return;
    upload->remote->ignores_interrupts = true;
    if (emb_drop(upload->remote->client, upload->staged, NULL) != EMB_OK)
        emb_job_note(upload->job, "the table '%s' is left: drop it", upload->staged);
}
