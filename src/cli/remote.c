#include "cli/remote.h"

#include "cli/hosted.h"
#include "cli/terminal.h"

static bool is_interrupted(void *context)
{
    const emb_remote *remote = context;
    return !remote->ignores_interrupts && emb_terminal_is_interrupted();
}

emb_status emb_remote_connect(emb_remote *remote, const char *url, emb_error *error)
{
    /* No timeout: applying a large table takes as long as it takes, and the user can interrupt. */
    emb_options options = {.timeout_ms = -1,
                           .mapping = EMB_MAPPING_OFF,
                           .no_resend = true,
                           .interrupted = is_interrupted,
                           .interrupt_context = remote};
    *remote = (emb_remote){.error = error};
    emb_response *known;
    EMB_TRY(emb_remote_check(remote, emb_connect(url, &options, &remote->client)));
    EMB_TRY(emb_remote_call(remote, &known, "COMMAND", "INFO", "EMB.STAGE"));
    remote->is_hosted = emb_response_kind_of(emb_response_item(known, 0)) == EMB_RESPONSE_NIL;
    emb_response_free(known);
    if (!remote->is_hosted)
        return EMB_OK;
    /* There nothing ends with the connection, so a failover can be ridden out, though not for ever.
     */
    options.no_resend = false;
    options.timeout_ms = 5 * 60 * 1000;
    emb_close(remote->client);
    return emb_remote_check(remote, emb_connect(url, &options, &remote->client));
}

emb_status emb_remote_check(emb_remote *remote, emb_status status)
{
    if (status == EMB_OK)
        return EMB_OK;
    return emb_fail(remote->error, status, "%s",
                    is_interrupted(remote) ? "interrupted" : emb_message(remote->client));
}

emb_status emb_download_begin(emb_download *download, emb_remote *remote, const char *table)
{
    *download = (emb_download){.remote = remote};
    if (remote->is_hosted) {
        EMB_TRY(emb_hosted_describe(download, table));
    } else {
        EMB_TRY(emb_remote_call(remote, &download->encoded, "EMB.DUMP", "BEGIN", table));
        EMB_TRY(emb_outline_decode(emb_response_bytes(download->encoded), &download->outline,
                                   remote->error));
    }
    return emb_head_of_image(&download->outline, &download->head, remote->error);
}

emb_status emb_download_piece(const emb_download *download, const emb_response *columns,
                              size_t first, emb_piece *piece)
{
    const emb_outline *outline = &download->outline;
    *piece = (emb_piece){0};
    for (size_t i = 0; i < outline->column_count; i++) {
        emb_bytes column = emb_response_bytes(emb_response_item(columns, first + i));
        size_t row_bytes = emb_tensor_row_bytes(&outline->columns[i]);
        piece->count = i ? piece->count : column.size / row_bytes;
        piece->columns[i] = column.data;
        if (column.size != piece->count * row_bytes)
            return emb_fail(download->remote->error, EMB_IO,
                            "expected %zu bytes of '%s' from the server, got %zu",
                            piece->count * row_bytes, outline->columns[i].name, column.size);
    }
    return EMB_OK;
}

emb_status emb_download_run(emb_download *download, emb_job *job, emb_row_sink *sink)
{
    EMB_TRY(sink->begin(sink, &download->head));
    if (download->remote->is_hosted)
        return emb_hosted_download(download, job, sink);
    for (uint64_t done = 0;;) {
        emb_response *columns;
        emb_piece piece;
        EMB_TRY(emb_remote_call(download->remote, &columns, "EMB.DUMP", "NEXT"));
        emb_status status = emb_download_piece(download, columns, 0, &piece);
        if (status == EMB_OK && piece.count)
            status = sink->rows(sink, &piece);
        emb_response_free(columns);
        if (status != EMB_OK || !piece.count)
            return status;
        done += piece.count;
        EMB_TRY(emb_job_progress(job, done, download->head.rows));
    }
}
