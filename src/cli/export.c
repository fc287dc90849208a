#include <inttypes.h>

#include "cli/cli.h"
#include "cli/model.h"

/* Whether the ids are 0 to `rows` - 1. Should that change meanwhile, the writer notices. */
static emb_status has_row_numbers(emb_transfer *self, uint64_t rows, bool *is_dense)
{
    enum { BATCH = 8192 };
    emb_remote *remote = &self->remote;
    emb_table_handle *table;
    EMB_TRY(emb_remote_check(remote, emb_open(remote->client, self->job.table, &table)));
    *is_dense = true;
    for (uint64_t first = 0; *is_dense && first < rows; first += BATCH) {
        int64_t ids[BATCH];
        uint8_t found[BATCH];
        size_t count = EMB_MIN(BATCH, rows - first);
        for (size_t i = 0; i < count; i++)
            ids[i] = (int64_t)(first + i);
        EMB_TRY(emb_remote_check(remote, emb_exists(table, ids, count, found)));
        *is_dense = !memchr(found, 0, count);
    }
    return EMB_OK;
}

static emb_status copy(emb_transfer *self, emb_download *download, emb_writer *writer)
{
    emb_job *job = &self->job;
    EMB_TRY(emb_download_begin(download, &self->remote, job->table));
    if (emb_writer_wants_order(writer))
        EMB_TRY(has_row_numbers(self, download->head.rows, &writer->is_dense));
    EMB_TRY(emb_download_run(download, job, &writer->sink));
    return emb_writer_finish(writer);
}

static emb_status work(emb_transfer *self)
{
    if (!self->job.table)
        return emb_model_export(self);
    emb_download download = {0};
    emb_writer writer;
    emb_writer_init(&writer, self->format, &self->job, self->wanted);
    emb_status status =
        self->checkpoint ? emb_model_export_table(self, &writer) : copy(self, &download, &writer);
    if (status == EMB_OK)
        emb_job_note(&self->job, "exported %" PRIu64 " rows of %" PRIu32 " %s values from %s",
                     writer.written, writer.head.recipe.dim,
                     emb_dtypes[writer.head.recipe.dtype].name,
                     EMB_QUOTE(emb_bytes_of(self->job.table)));
    emb_writer_close(&writer);
    emb_response_free(download.encoded);
    emb_scratch_release(&download.memory);
    return status;
}

static emb_status export(char **operands, emb_error *error)
{
    return emb_transfer_run(operands, true, work, error);
}

static void print_flags(FILE *out)
{
    emb_transfer_print_help(out, true);
}

const emb_subcommand emb_cli_export = {
    .name = "export",
    .operands = "(TABLE FILE | --checkpoint NAME FOLDER) [FLAG]...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Write a table of a running server to a file.",
    .details = "The file shows the table at one moment, and appears only once it is complete.\n"
               "Text may be gzipped, as FILE.gz, or - for standard output.\n"
               "With no TABLE, the whole checkpoint becomes a snapshot in FOLDER.\n",
    .print_flags = print_flags,
    .run = export,
};
