#include "cli/hosted.h"

#include <inttypes.h>
#include <sys/random.h>

#include "cli/private_store.h"
#include "store/query.h"
#include "store/staging.h"

enum { PAGE_VALUES = 128 * 1024 };

emb_status emb_hosted_stage(emb_upload *upload)
{
    emb_error *error = upload->job->error;
    const emb_outline *image = upload->head.image;
    emb_options_text plain = emb_head_options(&upload->head, upload->dtype);
    const char *given = image ? emb_outline_field(image, "options") : plain.text;
    emb_spec spec;
    uint64_t token;
    char options[EMB_SPEC_TEXT_BYTES];
    EMB_TRY(emb_spec_parse(emb_bytes_of(upload->job->table), emb_bytes_of(given), &spec, error));
    if (upload->partitions)
        spec.partitions = upload->partitions;
    emb_spec_format(&spec, options);
    if (getentropy(&token, sizeof token) != 0)
        return emb_fail(error, EMB_ERR, "the kernel gave no random name");
    (void)snprintf(upload->staged, sizeof upload->staged, EMB_STAGED_PREFIX "%016" PRIx64, token);
    /* emb_create() spells the dim and the dtype, which come before INIT. */
    return emb_remote_check(upload->remote,
                            emb_create(upload->remote->client, upload->staged, spec.recipe.dim,
                                       spec.recipe.dtype, strstr(options, "INIT"), &upload->table));
}

emb_status emb_hosted_add(emb_upload *upload, const emb_piece *piece)
{
    const emb_outline *image = upload->head.image;
    const void *state = NULL;
    for (size_t i = EMB_COLUMN_STATE; i < image->column_count; i++)
        if (strcmp(image->columns[i].name, "state") == 0 &&
            emb_tensor_row_bytes(&image->columns[i]) ==
                emb_row_bytes(emb_dtypes[upload->dtype].work, emb_table_state_dim(upload->table)))
            state = piece->columns[i];
    if (!state && emb_table_state_dim(upload->table))
        return emb_fail(upload->job->error, EMB_ERR, "expected 'state' as the options have it");
    return emb_remote_check(
        upload->remote, emb_mset_state(upload->table, piece->columns[EMB_COLUMN_IDS], piece->count,
                                       piece->columns[EMB_COLUMN_VALUES], upload->dtype, state));
}

emb_status emb_hosted_apply(emb_upload *upload)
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
    return emb_remote_check(remote, status);
}

void emb_hosted_discard(emb_upload *upload)
{
    if (upload->remote->is_hosted && upload->staged[0])
        (void)emb_drop(upload->remote->client, upload->staged, NULL);
}

/* EMB.INFO gives the options, and then the counters, of which the rows are the first. */
static uint64_t print_options(FILE *out, const emb_response *info)
{
    for (size_t i = 0; i < emb_response_count(info); i++) {
        const emb_response *word = emb_response_item(info, i);
        const char *text = emb_response_string(word, NULL);
        if (text && strcmp(text, emb_counters[EMB_COUNT_ROWS].name) == 0)
            return (uint64_t)emb_response_integer(emb_response_item(info, i + 1));
        if (text)
            (void)fprintf(out, "%s ", text);
        else
            (void)fprintf(out, "%" PRId64 " ", emb_response_integer(word));
    }
    return 0;
}

/* Takes the outline of an empty table with the same options. */
static emb_status copy_outline(emb_session *session, emb_bytes name, const char *options,
                               emb_download *download)
{
    emb_table *table;
    emb_image *image;
    EMB_TRY(emb_store_create(session, name, emb_bytes_of(options)));
    EMB_TRY(emb_store_find(session, name, &table));
    emb_status status = emb_image_begin(session, table, NULL, NULL, &image);
    emb_table_release(table);
    EMB_TRY(status);
    size_t bytes = emb_outline_encode(emb_image_outline(image), NULL);
    char *encoded = emb_scratch_take(&download->memory, bytes, 1, &session->error);
    if (encoded)
        (void)emb_outline_encode(emb_image_outline(image), encoded);
    emb_image_end(image);
    return encoded ? emb_outline_decode((emb_bytes){encoded, bytes}, &download->outline,
                                        &session->error)
                   : EMB_OOM;
}

emb_status emb_hosted_describe(emb_download *download, const char *table)
{
    emb_remote *remote = download->remote;
    char options[2 * EMB_SPEC_TEXT_BYTES] = "";
    EMB_TRY(emb_remote_check(remote, emb_open(remote->client, table, &download->table)));
    EMB_TRY(emb_remote_call(remote, &download->encoded, "EMB.INFO", table));
    FILE *out = fmemopen(options, sizeof options - 1, "w");
    if (!out)
        return emb_fail(remote->error, EMB_OOM, "no memory for the options");
    uint64_t rows = print_options(out, download->encoded);
    (void)fclose(out);

    emb_session session = {.store = emb_private_store_new()};
    if (!session.store)
        return emb_fail(remote->error, EMB_OOM, "no memory for a store");
    emb_status status = copy_outline(&session, emb_bytes_of(table), options, download);
    *remote->error = session.error;
    emb_scratch_release(&session.scratch);
    emb_store_free(session.store);
    for (size_t i = 0; i < download->outline.column_count; i++)
        download->outline.columns[i].count = rows;
    return status;
}

emb_status emb_hosted_download(emb_download *download, emb_job *job, emb_row_sink *sink)
{
    const emb_outline *outline = &download->outline;
    bool has_state = emb_table_state_dim(download->table) > 0;
    size_t most = PAGE_VALUES / download->head.recipe.dim;
    void *columns[EMB_MAX_TENSORS] = {0};
    emb_piece piece = {0};
    for (size_t i = 0; i < outline->column_count; i++) {
        size_t row_bytes = emb_tensor_row_bytes(&outline->columns[i]);
        piece.columns[i] = columns[i] =
            emb_scratch_take(&download->memory, most, row_bytes, job->error);
        if (!columns[i])
            return EMB_OOM;
        /* As for ages, every row counts as written once, and just now. */
        for (size_t row = 0; i >= (size_t)EMB_COLUMN_STATE + has_state && row < most; row++)
            ((int64_t *)columns[i])[row] = 1;
    }
    uint64_t cursor = 0;
    uint64_t done = 0;
    do {
        EMB_TRY(emb_remote_check(
            download->remote,
            emb_scan_state(download->table, &cursor, most, columns[EMB_COLUMN_IDS],
                           columns[EMB_COLUMN_VALUES], download->head.recipe.dtype,
                           has_state ? columns[EMB_COLUMN_STATE] : NULL, &piece.count)));
        done += piece.count;
        if (done > download->head.rows || (!cursor && done < download->head.rows))
            return emb_fail(job->error, EMB_ERR,
                            "rows came or went during the export: stop the table's writers first");
        if (piece.count)
            EMB_TRY(sink->rows(sink, &piece));
        EMB_TRY(emb_job_progress(job, done, download->head.rows));
    } while (cursor);
    return EMB_OK;
}
