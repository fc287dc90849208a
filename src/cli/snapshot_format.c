/* Our own snapshot as a format: all that a table holds. */
#include "base/choices.h"
#include "cli/transfer.h"
#include "formats/writer.h"
#include "persist/snapshot.h"
#include "store/staging.h"

static const char *name_at(const emb_manifest *manifest, size_t index)
{
    return emb_outline_field(&manifest->tables[index].outline, "name");
}

/* The one that --tensor names; without that, the table's namesake or the only one. */
static emb_status choose_table(emb_job *job, const emb_manifest *manifest, size_t *index)
{
    const char *asked = job->hints[EMB_HINT_TENSOR];
    emb_choices list = {.text = "none"};
    size_t candidates = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        emb_bytes name = emb_bytes_of(name_at(manifest, i));
        if (emb_name_is_unlisted(name.data))
            continue;
        *index = i;
        candidates++;
        if (strcmp(name.data, asked ? asked : job->table) == 0)
            return EMB_OK;
        emb_choices_add(&list, "%s", EMB_QUOTE(name));
    }
    if (candidates == 1 && !asked)
        return EMB_OK;
    return emb_fail(job->error, EMB_ERR, "%s: expected --tensor to name one of its tables: %s",
                    job->path, list.text);
}

typedef struct meter {
    emb_job *job;
    uint64_t done_bytes, total_bytes;
} meter;

static emb_status advance(void *context, uint64_t bytes, emb_error *error)
{
    (void)error;
    meter *self = context;
    self->done_bytes += bytes;
    return emb_job_progress(self->job, self->done_bytes, self->total_bytes);
}

static emb_status read_folder(emb_job *job, emb_row_sink *sink)
{
    emb_manifest manifest;
    size_t index = 0;
    emb_status status = emb_manifest_read(job->path, &manifest, job->error);
    if (status == EMB_OK)
        status = choose_table(job, &manifest, &index);
    if (status == EMB_OK) {
        meter progress = {job, 0, manifest.tables[index].file_bytes};
        status = emb_snapshot_stream(job->path, &manifest, index, sink,
                                     (emb_progress){advance, &progress}, job->error);
    }
    emb_manifest_free(&manifest);
    return status;
}

static emb_snapshot **snapshot_of(const emb_writer *writer)
{
    return writer->state;
}

static emb_status begin(emb_writer *writer)
{
    emb_error *error = writer->job->error;
    EMB_TRY(emb_outfile_open_folder(&writer->out, writer->job->path, error));
    EMB_TRY(emb_snapshot_begin(writer->out.temporary.text, snapshot_of(writer), error));
    return emb_snapshot_add(*snapshot_of(writer), writer->head.image, error);
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    return emb_snapshot_put(*snapshot_of(writer), piece, writer->job->error);
}

static emb_status end(emb_writer *writer)
{
    emb_session session = {0};
    uint64_t bytes;
    emb_status status = emb_snapshot_finish(*snapshot_of(writer), &session, &bytes);
    *writer->job->error = session.error;
    return status;
}

static void release(emb_writer *writer)
{
    if (*snapshot_of(writer))
        emb_snapshot_end(*snapshot_of(writer));
}

static const emb_writer_ops writing = {.dtypes = EMB_PLAIN_DTYPES | EMB_DTYPE(Q8),
                                       .takes_image = true,
                                       .state_bytes = sizeof(emb_snapshot *),
                                       .begin = begin,
                                       .rows = write_rows,
                                       .end = end,
                                       .release = release};

const emb_format emb_format_snapshot = {
    .name = "snapshot",
    .summary = "a folder with all that a table holds: options, state and step too",
    .patterns = "*.snapshot",
    .markers = EMB_MANIFEST_NAME,
    .read_hints = EMB_HINT(TENSOR),
    .read = read_folder,
    .write = &writing,
};
