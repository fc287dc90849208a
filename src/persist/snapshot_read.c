#include <inttypes.h>

#include "formats/safetensors.h"
#include "persist/snapshot.h"

/* A table's file, as it is read. */
typedef struct input {
    const emb_manifest_table *entry;
    emb_safetensors file;
    emb_outline outline;
    emb_scratch memory;
    emb_progress progress;
    emb_error *error;
    emb_row_sink *sink; /* or NULL */
    /* If a draft is being made: */
    emb_session *session;
    bool renumber;
    emb_table *draft;
} input;

typedef struct column {
    XXH3_state_t state;
    const emb_safetensor *place;
    uint64_t expected_hash;
    void *rows;
} column;

static emb_status check_hash(const input *in, const char *what, uint64_t expected, uint64_t got)
{
    if (expected == got)
        return EMB_OK;
    return emb_fail(in->error, EMB_ERR, "%s: damaged: expected the checksum %s for %s, got %s",
                    in->file.file.path, emb_checksum_of(expected).text,
                    EMB_QUOTE(emb_bytes_of(what)), emb_checksum_of(got).text);
}

/* Gives a tensor, which has only its name, the dtype and shape that it has in the file. */
static emb_status describe(const input *in, emb_tensor *tensor, const emb_safetensor **place)
{
    const emb_safetensor *found = *place = emb_safetensors_find(&in->file, tensor->name);
    if (!found || found->foreign_dtype || found->axes != (found->dim ? 2 : 1) ||
        found->dim > UINT32_MAX)
        return emb_fail(in->error, EMB_ERR, "%s: expected a tensor %s of one or two axes",
                        in->file.file.path, EMB_QUOTE(emb_bytes_of(tensor->name)));
    *tensor = (emb_tensor){tensor->name, found->dtype, found->count, found->dim, NULL};
    return EMB_OK;
}

static emb_status read_extra(input *in, size_t index)
{
    emb_tensor *extra = &in->outline.extras[index];
    const emb_safetensor *place;
    EMB_TRY(describe(in, extra, &place));
    void *data = emb_scratch_take(&in->memory, place->bytes, 1, in->error);
    if (!data)
        return EMB_OOM;
    extra->data = data;
    EMB_TRY(emb_safetensors_read(&in->file, place, 0, place->count, data, in->error));
    EMB_TRY(emb_progress_add(in->progress, place->bytes, in->error));
    return check_hash(in, extra->name, in->entry->extra_hashes[index],
                      XXH3_64bits(data, place->bytes));
}

static emb_status read_outline(input *in)
{
    const emb_safetensors *file = &in->file;
    emb_outline *outline = &in->outline;
    EMB_TRY(check_hash(in, "the header", in->entry->header_hash,
                       XXH3_64bits(file->header.data, file->header.size)));
    if (file->count != outline->column_count + outline->extra_count)
        return emb_fail(in->error, EMB_ERR, "%s: expected %zu tensors, got %zu", file->file.path,
                        outline->column_count + outline->extra_count, file->count);
    for (emb_tensor *tensor = outline->columns; tensor < outline->columns + outline->column_count;
         tensor++) {
        const emb_safetensor *place;
        EMB_TRY(describe(in, tensor, &place));
        if (tensor->count != in->entry->rows)
            return emb_fail(in->error, EMB_ERR, "%s: expected %" PRIu64 " rows in %s, got %zu",
                            file->file.path, in->entry->rows, EMB_QUOTE(emb_bytes_of(tensor->name)),
                            tensor->count);
    }
    for (size_t i = 0; i < outline->extra_count; i++)
        EMB_TRY(read_extra(in, i));
    return emb_progress_add(in->progress, file->header.size, in->error);
}

/* The store may have put the outline's columns in another order than the manifest's. */
static emb_status prepare_columns(input *in, column *columns, size_t *piece_rows)
{
    size_t count = in->outline.column_count;
    size_t row_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = in->outline.columns[i].name;
        columns[i] = (column){.place = emb_safetensors_find(&in->file, name)};
        XXH3_64bits_reset(&columns[i].state);
        for (size_t listed = 0; listed < count; listed++)
            if (strcmp(in->entry->outline.columns[listed].name, name) == 0)
                columns[i].expected_hash = in->entry->column_hashes[listed];
        row_bytes += emb_safetensor_row_bytes(columns[i].place);
    }
    *piece_rows = EMB_MIN(emb_rows_per_piece(row_bytes), in->entry->rows);
    for (size_t i = 0; i < count; i++) {
        columns[i].rows = emb_scratch_take(&in->memory, *piece_rows,
                                           emb_safetensor_row_bytes(columns[i].place), in->error);
        if (!columns[i].rows)
            return EMB_OOM;
    }
    return EMB_OK;
}

static emb_status read_piece(input *in, column *columns, size_t first, size_t count)
{
    emb_piece piece = {.count = count};
    for (size_t i = 0; i < in->outline.column_count; i++) {
        size_t bytes = count * emb_safetensor_row_bytes(columns[i].place);
        EMB_TRY(emb_safetensors_read(&in->file, columns[i].place, first, count, columns[i].rows,
                                     in->error));
        XXH3_64bits_update(&columns[i].state, columns[i].rows, bytes);
        piece.columns[i] = columns[i].rows;
        EMB_TRY(emb_progress_add(in->progress, bytes, in->error));
    }
    if (!in->session)
        return in->sink ? in->sink->rows(in->sink, &piece) : EMB_OK;
    emb_scratch_reset(&in->session->scratch);
    if (emb_restore_rows(in->session, in->draft, &piece) != EMB_OK)
        return emb_error_prefix(in->error, "%s: in the rows from %zu on", in->file.file.path,
                                first);
    return EMB_OK;
}

static emb_status read_table(input *in)
{
    EMB_TRY(read_outline(in));
    if (in->session &&
        emb_restore_begin(in->session, &in->outline, in->renumber, &in->draft) != EMB_OK) {
        in->draft = NULL;
        return emb_error_prefix(in->error, "%s", in->file.file.path);
    }
    emb_head head;
    if (in->sink && emb_head_of_image(&in->outline, &head, in->error) != EMB_OK)
        return emb_error_prefix(in->error, "%s", in->file.file.path);
    if (in->sink)
        EMB_TRY(in->sink->begin(in->sink, &head));
    column columns[EMB_MAX_TENSORS];
    size_t piece_rows;
    EMB_TRY(prepare_columns(in, columns, &piece_rows));
    for (size_t first = 0; first < in->entry->rows; first += piece_rows)
        EMB_TRY(read_piece(in, columns, first, EMB_MIN(piece_rows, in->entry->rows - first)));
    for (size_t i = 0; i < in->outline.column_count; i++)
        EMB_TRY(check_hash(in, columns[i].place->name, columns[i].expected_hash,
                           XXH3_64bits_digest(&columns[i].state)));
    return EMB_OK;
}

static emb_status read_file(input *in, const char *folder, const emb_manifest *manifest,
                            size_t index)
{
    in->entry = &manifest->tables[index];
    in->outline = in->entry->outline;
    EMB_TRY(
        emb_safetensors_open(&in->file, emb_manifest_table_path(folder, index).text, in->error));
    emb_status status = read_table(in);
    emb_safetensors_close(&in->file);
    emb_scratch_release(&in->memory);
    return status;
}

emb_status emb_snapshot_verify(const char *folder, const emb_manifest *manifest, size_t index,
                               emb_error *error)
{
    return read_file(&(input){.error = error}, folder, manifest, index);
}

emb_status emb_snapshot_stream(const char *folder, const emb_manifest *manifest, size_t index,
                               emb_row_sink *sink, emb_progress progress, emb_error *error)
{
    return read_file(&(input){.progress = progress, .error = error, .sink = sink}, folder, manifest,
                     index);
}

emb_status emb_snapshot_restore(const char *folder, const emb_manifest *manifest, size_t index,
                                emb_session *session, bool renumber, emb_progress progress,
                                emb_table **draft)
{
    input in = {
        .progress = progress, .error = &session->error, .session = session, .renumber = renumber};
    emb_status status = read_file(&in, folder, manifest, index);
    if (status != EMB_OK && in.draft)
        emb_table_release(in.draft);
    *draft = status == EMB_OK ? in.draft : NULL;
    return status;
}

emb_status emb_snapshot_install(const char *folder, const emb_manifest *manifest, size_t index,
                                emb_session *session, emb_progress progress)
{
    emb_table *draft;
    EMB_TRY(emb_snapshot_restore(folder, manifest, index, session, false, progress, &draft));
    const char *name = emb_outline_field(&manifest->tables[index].outline, "name");
    emb_status status = emb_store_publish(session, draft, emb_bytes_of(name));
    emb_table_release(draft);
    return status;
}
