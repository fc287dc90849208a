/* A checkpoint's files are fetched as they are. Their checksums then show that they all belong to
 * one manifest, even if the checkpoint was dropped and saved again meanwhile. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/model.h"
#include "persist/snapshot.h"

enum { MANIFEST = -1 };

static emb_status fetch_into(emb_transfer *self, int64_t index, uint64_t bytes, emb_outfile *out)
{
    char file[24], from[24];
    (void)snprintf(file, sizeof file, "%" PRId64, index);
    for (uint64_t offset = 0;;) {
        emb_response *part;
        (void)snprintf(from, sizeof from, "%" PRIu64, offset);
        EMB_TRY(emb_remote_call(&self->remote, &part, "EMB.CHECKPOINT", "READ", self->checkpoint,
                                file, from));
        emb_bytes data = emb_response_bytes(part);
        emb_status status = emb_file_write(&out->file, offset, data, self->job.error);
        emb_response_free(part);
        if (status != EMB_OK || !data.size)
            return status;
        offset += data.size;
        EMB_TRY(emb_job_progress(&self->job, offset, bytes));
    }
}

static emb_status fetch(emb_transfer *self, int64_t index, uint64_t bytes, emb_path path)
{
    emb_outfile out = {0};
    emb_status status = emb_outfile_open(&out, path.text, self->job.error);
    if (status == EMB_OK)
        status = fetch_into(self, index, bytes, &out);
    if (status == EMB_OK)
        status = emb_outfile_publish(&out, self->job.error);
    emb_outfile_close(&out);
    return status;
}

static emb_status fetch_manifest(emb_transfer *self, const char *folder, emb_manifest *manifest)
{
    EMB_TRY(fetch(self, MANIFEST, 0, emb_path_of("%s/" EMB_MANIFEST_NAME, folder)));
    return emb_manifest_read(folder, manifest, self->job.error);
}

static emb_status fetch_table(emb_transfer *self, const char *folder, const emb_manifest *manifest,
                              size_t index)
{
    return fetch(self, (int64_t)index, manifest->tables[index].file_bytes,
                 emb_manifest_table_path(folder, index));
}

static emb_status export_all(emb_transfer *self, emb_outfile *out, emb_manifest *manifest)
{
    emb_error *error = self->job.error;
    const char *folder = out->temporary.text;
    EMB_TRY(emb_outfile_open_folder(out, self->job.path, error));
    EMB_TRY(fetch(self, MANIFEST, 0, emb_path_of("%s/" EMB_MANIFEST_COPY_NAME, folder)));
    EMB_TRY(fetch_manifest(self, folder, manifest));
    for (size_t i = 0; i < manifest->count; i++) {
        EMB_TRY(fetch_table(self, folder, manifest, i));
        EMB_TRY(emb_snapshot_verify(folder, manifest, i, error));
    }
    EMB_TRY(emb_outfile_publish(out, error));
    emb_job_note(&self->job, "exported %zu table%s", manifest->count,
                 manifest->count == 1 ? "" : "s");
    return EMB_OK;
}

emb_status emb_model_export(emb_transfer *self)
{
    emb_outfile out = {0};
    emb_manifest manifest = {0};
    emb_status status = export_all(self, &out, &manifest);
    emb_manifest_free(&manifest);
    emb_outfile_close(&out);
    return status;
}

/* Learns whether the ids are 0 to rows - 1. */
typedef struct census {
    emb_row_sink sink;
    uint64_t rows;
    bool is_dense;
} census;

static emb_status note_head(emb_row_sink *sink, const emb_head *head)
{
    ((census *)sink)->rows = head->rows;
    return EMB_OK;
}

static emb_status note_ids(emb_row_sink *sink, const emb_piece *piece)
{
    census *self = (census *)sink;
    for (size_t i = 0; i < piece->count; i++)
        self->is_dense &= (uint64_t)emb_piece_id(piece, i) < self->rows;
    return EMB_OK;
}

/* Finishes the writer with the last row, since it needs the outline, which ends with the stream. */
typedef struct finisher {
    emb_row_sink sink;
    emb_writer *writer;
    uint64_t rows_left;
} finisher;

static emb_status pass_head(emb_row_sink *sink, const emb_head *head)
{
    finisher *self = (finisher *)sink;
    EMB_TRY(self->writer->sink.begin(&self->writer->sink, head));
    return self->rows_left ? EMB_OK : emb_writer_finish(self->writer);
}

static emb_status pass_rows(emb_row_sink *sink, const emb_piece *piece)
{
    finisher *self = (finisher *)sink;
    EMB_TRY(self->writer->sink.rows(&self->writer->sink, piece));
    self->rows_left -= piece->count;
    return self->rows_left ? EMB_OK : emb_writer_finish(self->writer);
}

static emb_status export_table(emb_transfer *self, const char *folder, emb_manifest *manifest,
                               emb_writer *writer)
{
    emb_error *error = self->job.error;
    EMB_TRY(fetch_manifest(self, folder, manifest));
    size_t index = 0;
    while (index < manifest->count &&
           strcmp(emb_outline_field(&manifest->tables[index].outline, "name"), self->job.table) !=
               0)
        index++;
    if (index == manifest->count)
        return emb_fail(error, EMB_NOTABLE, "the checkpoint has no table named %s",
                        EMB_QUOTE(emb_bytes_of(self->job.table)));
    EMB_TRY(fetch_table(self, folder, manifest, index));

    /* This pass finds any damage, so the next can end as soon as it has the last row. */
    census ids = {{note_head, note_ids}, 0, true};
    EMB_TRY(emb_snapshot_stream(folder, manifest, index, &ids.sink, (emb_progress){0}, error));
    writer->is_dense = ids.is_dense && emb_writer_wants_order(writer);
    finisher last = {{pass_head, pass_rows}, writer, ids.rows};
    return emb_snapshot_stream(folder, manifest, index, &last.sink, (emb_progress){0}, error);
}

emb_status emb_model_export_table(emb_transfer *self, emb_writer *writer)
{
    /* Beside the output, where there is meant to be room. */
    emb_path folder = emb_path_is_standard(self->job.path) || !strncmp(self->job.path, "/dev/", 5)
                          ? emb_path_of(P_tmpdir "/embstore-XXXXXX")
                          : emb_path_of("%s.XXXXXX", self->job.path);
    if (!mkdtemp(folder.text))
        return emb_fail_errno(self->job.error, folder.text, "create");
    emb_manifest manifest = {0};
    emb_error ignored;
    emb_status status = export_table(self, folder.text, &manifest, writer);
    emb_manifest_free(&manifest);
    (void)emb_path_remove(folder.text, &ignored);
    return status;
}
