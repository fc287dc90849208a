#include <inttypes.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/hosted.h"
#include "cli/model.h"
#include "cli/upload.h"

/* One command, so that a single server does all of it or none. */
static emb_status commit(emb_transfer *self, emb_upload *upload, uint64_t rows)
{
    emb_remote *remote = &self->remote;
    const char *table = self->job.table;
    emb_status status;
    if (remote->is_hosted)
        return emb_hosted_commit(upload, rows, self->replaces);
    if (upload->existing)
        status = emb_remote_call(remote, NULL, "EMB.STAGE", "APPLY", upload->staged, table);
    else if (self->replaces)
        status = emb_remote_call(remote, NULL, "EMB.RENAME", upload->staged, table, "REPLACE");
    else
        status = emb_remote_call(remote, NULL, "EMB.RENAME", upload->staged, table);
    if (status == EMB_IO || status == EMB_TIMEOUT)
        emb_error_prefix(remote->error, "the table has either all of the rows or none");
    return status;
}

/* Whoever names a list that exists may well expect it to be read. */
static emb_status open_words(emb_transfer *self, emb_outfile *words)
{
    emb_job *job = &self->job;
    const char *path = job->hints[EMB_HINT_VOCAB];
    struct stat facts;
    if (!self->replaces && stat(path, &facts) == 0 && facts.st_size > 0)
        return emb_fail(job->error, EMB_ERR,
                        "%s: exists, and an import writes the words to --vocab; name a new file, "
                        "or add --replace for a new table and new words",
                        path);
    job->words = words;
    return emb_outfile_open(words, path, job->error);
}

static emb_status copy(emb_transfer *self, emb_upload *upload, emb_outfile *words)
{
    emb_job *job = &self->job;
    uint64_t rows;
    if (job->hints[EMB_HINT_VOCAB])
        EMB_TRY(open_words(self, words));
    EMB_TRY(self->format->read(job, &upload->sink));
    EMB_TRY(emb_upload_finish(upload, &rows));
    EMB_TRY(emb_outfile_flush(words, job->error));
    EMB_TRY(emb_job_progress(job, 1, 1));
    EMB_TRY(commit(self, upload, rows));
    if (emb_outfile_publish(words, job->error) != EMB_OK)
        return emb_error_prefix(job->error, "the rows were imported, but the words were not saved");
    emb_job_note_repeats(job, upload->head.image ? 0 : upload->sent - rows);
    emb_job_note(job, "imported %" PRIu64 " rows of %" PRIu32 " %s values into %s", rows,
                 upload->head.recipe.dim, emb_dtypes[upload->dtype].name,
                 EMB_QUOTE(emb_bytes_of(job->table)));
    return EMB_OK;
}

static emb_status work(emb_transfer *self)
{
    if (!self->job.table)
        return emb_model_import(self);
    emb_table_stats stats;
    emb_status status =
        self->replaces ? EMB_NOTABLE : emb_info(self->remote.client, self->job.table, &stats);
    bool exists = status != EMB_NOTABLE;
    if (exists)
        EMB_TRY(emb_remote_check(&self->remote, status));
    if (exists && self->format->is_text && !self->wanted)
        self->wanted = &stats.dtype;
    /* Text goes straight to the table's dtype, so that it is rounded once. */
    self->job.text_dtype = self->wanted ? emb_dtypes[*self->wanted].wire : EMB_F32;

    emb_upload upload;
    emb_outfile words = {0};
    emb_upload_init(&upload, &self->remote, &self->job, self->wanted, exists ? &stats : NULL);
    upload.is_bare = self->for_serving;
    upload.partitions = self->partitions;
    status = copy(self, &upload, &words);
    emb_hosted_discard(&upload);
    emb_close(self->remote.client);
    self->remote.client = NULL;
    emb_upload_free(&upload);
    emb_outfile_close(&words);
    return status;
}

static emb_status import(char **operands, emb_error *error)
{
    return emb_transfer_run(operands, false, work, error);
}

static void print_flags(FILE *out)
{
    emb_transfer_print_help(out, false);
}

const emb_subcommand emb_cli_import = {
    .name = "import",
    .operands = "(TABLE FILE | --replace SNAPSHOT) [FLAG]...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Read a file's rows into a table on a running server.",
    .details = "The table is created, or if it exists, the rows are set in it. Nothing changes\n"
               "unless the whole file is good. Text may be gzipped, or - for standard input.\n"
               "With no TABLE, all of a snapshot's tables are swapped in at once.\n",
    .print_flags = print_flags,
    .run = import,
};
