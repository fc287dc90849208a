#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "formats/safetensors.h"
#include "persist/snapshot.h"

/* Handing this much at a time to the disk keeps the last sync short, and the log's syncs too. */
#define WRITEBACK_BYTES (4 * EMB_MIB)

/* A table's file, from its first row to its last. It holds no descriptor, since writers can have
 * begun any number of them. */
typedef struct output {
    XXH3_state_t column_states[EMB_MAX_TENSORS];
    emb_safetensor tensors[2 * EMB_MAX_TENSORS]; /* the columns, then the extras */
    emb_manifest_table entry;
    size_t rows_written;
    size_t dirty_bytes;
} output;

typedef struct part {
    const emb_snapshot *snapshot;
    emb_image *image; /* or, for a table that is elsewhere: */
    const emb_outline *outline;
    output *output;
} part;

struct emb_snapshot {
    emb_path path;
    emb_path unfinished;
    part *parts;
    size_t count;
};

static emb_path path_of_part(const part *table)
{
    const emb_snapshot *snapshot = table->snapshot;
    return emb_manifest_table_path(snapshot->unfinished.text, (size_t)(table - snapshot->parts));
}

static emb_status plan_file(output *out, emb_bytes *header, emb_error *error)
{
    const emb_outline *outline = &out->entry.outline;
    size_t columns = outline->column_count;
    size_t count = columns + outline->extra_count;
    for (size_t i = 0; i < count; i++) {
        const emb_tensor *from = i < columns ? &outline->columns[i] : &outline->extras[i - columns];
        out->tensors[i] = (emb_safetensor){.name = from->name,
                                           .dtype = from->dtype,
                                           .axes = from->dim ? 2 : 1,
                                           .count = from->count,
                                           .dim = from->dim};
    }
    json_t *metadata = emb_manifest_fields(outline);
    emb_status status = json_object_set_new(metadata, EMB_SAFETENSORS_FORMAT_KEY,
                                            json_sprintf("%d", EMB_FORMAT)) == 0
                            ? emb_safetensors_plan(out->tensors, count, metadata, header, error)
                            : emb_fail(error, EMB_OOM, "no memory for a table's fields");
    json_decref(metadata);
    EMB_TRY(status);
    out->entry.header_hash = XXH3_64bits(header->data, header->size);
    out->entry.file_bytes = header->size;
    for (size_t i = 0; i < count; i++)
        out->entry.file_bytes += out->tensors[i].bytes;
    return EMB_OK;
}

static emb_status write_all_but_columns(output *out, const emb_file *file, emb_bytes header,
                                        emb_error *error)
{
    const emb_outline *outline = &out->entry.outline;
    EMB_TRY(emb_file_reserve(file, 0, out->entry.file_bytes, error));
    EMB_TRY(emb_file_write(file, 0, header, error));
    for (size_t i = 0; i < outline->extra_count; i++) {
        const emb_safetensor *place = &out->tensors[outline->column_count + i];
        emb_bytes data = {outline->extras[i].data, place->bytes};
        out->entry.extra_hashes[i] = XXH3_64bits(data.data, data.size);
        EMB_TRY(emb_file_write(file, place->offset, data, error));
    }
    return EMB_OK;
}

static emb_status begin_file(part *table, const emb_file *file, emb_error *error)
{
    output *out = table->output = aligned_alloc(_Alignof(output), sizeof *out);
    if (!out)
        return emb_fail(error, EMB_OOM, "%s: no memory to write it", file->path);
    *out = (output){.entry.outline =
                        table->image ? *emb_image_outline(table->image) : *table->outline};
    out->entry.rows = out->entry.outline.columns[0].count;
    for (size_t i = 0; i < out->entry.outline.column_count; i++)
        XXH3_64bits_reset(&out->column_states[i]);
    emb_bytes header;
    EMB_TRY(plan_file(out, &header, error));
    emb_status status = write_all_but_columns(out, file, header, error);
    free((void *)header.data);
    return status;
}

static emb_status write_rows(output *out, const emb_file *file, const emb_piece *piece,
                             emb_error *error)
{
    for (size_t i = 0; piece->count > 0 && i < out->entry.outline.column_count; i++) {
        size_t row_bytes = emb_safetensor_row_bytes(&out->tensors[i]);
        emb_bytes data = {piece->columns[i], piece->count * row_bytes};
        XXH3_64bits_update(&out->column_states[i], data.data, data.size);
        EMB_TRY(emb_file_write(file, out->tensors[i].offset + out->rows_written * row_bytes, data,
                               error));
        out->dirty_bytes += data.size;
    }
    out->rows_written += piece->count;
    if (out->dirty_bytes >= WRITEBACK_BYTES) {
        /* Only a hint: the sync at the end reports any failure. */
        (void)sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        out->dirty_bytes = 0;
    }
    return EMB_OK;
}

static emb_status write_piece(part *table, const emb_piece *piece, emb_error *error)
{
    emb_file file;
    EMB_TRY(emb_file_open(&file, path_of_part(table).text,
                          table->output ? O_WRONLY : O_WRONLY | O_CREAT | O_EXCL, error));
    emb_status status = table->output ? EMB_OK : begin_file(table, &file, error);
    if (status == EMB_OK)
        status = write_rows(table->output, &file, piece, error);
    emb_file_close(&file);
    return status;
}

static emb_status sink(void *table, const emb_piece *piece, emb_error *error)
{
    return write_piece(table, piece, error);
}

static void end_part(part *table)
{
    if (table->image)
        emb_image_end(table->image);
    free(table->output);
    table->image = NULL;
    table->output = NULL;
}

static emb_status finish_part(part *table, emb_session *session, json_t *entries, uint64_t *bytes)
{
    if (table->image)
        EMB_TRY(emb_image_drain(session, table->image));
    /* An empty table has had no piece yet. */
    if (!table->output)
        EMB_TRY(write_piece(table, &(emb_piece){0}, &session->error));
    output *out = table->output;
    if (out->rows_written != out->entry.rows)
        return emb_fail(&session->error, EMB_ERR, "%s: expected %" PRIu64 " rows, got %zu",
                        path_of_part(table).text, out->entry.rows, out->rows_written);
    for (size_t i = 0; i < out->entry.outline.column_count; i++)
        out->entry.column_hashes[i] = XXH3_64bits_digest(&out->column_states[i]);
    *bytes += out->entry.file_bytes;
    EMB_TRY(emb_manifest_add(entries, &out->entry, &session->error));
    end_part(table);
    return EMB_OK;
}

emb_status emb_snapshot_begin(const char *path, emb_snapshot **snapshot, emb_error *error)
{
    emb_path unfinished = emb_path_of("%s" EMB_UNFINISHED, path);
    EMB_TRY(emb_path_remove(unfinished.text, error));
    if (mkdir(unfinished.text, S_IRWXU) != 0)
        return emb_fail_errno(error, unfinished.text, "create");
    *snapshot = malloc(sizeof **snapshot);
    if (!*snapshot)
        return emb_fail(error, EMB_OOM, "no memory for a snapshot");
    **snapshot = (emb_snapshot){.path = emb_path_of("%s", path), .unfinished = unfinished};
    return EMB_OK;
}

static emb_status begin_images(emb_snapshot *snapshot, emb_session *session,
                               emb_table *const *tables, size_t count)
{
    snapshot->parts = calloc(count + 1, sizeof *snapshot->parts);
    if (!snapshot->parts)
        return emb_fail(&session->error, EMB_OOM, "no memory for a snapshot of %zu tables", count);
    for (; snapshot->count < count; snapshot->count++) {
        part *table = &snapshot->parts[snapshot->count];
        table->snapshot = snapshot;
        EMB_TRY(emb_image_begin(session, tables[snapshot->count], sink, table, &table->image));
    }
    return EMB_OK;
}

emb_status emb_snapshot_cut(emb_snapshot *snapshot, emb_session *session, emb_table *const *tables,
                            size_t count)
{
    if (tables)
        return begin_images(snapshot, session, tables, count);
    emb_table **all;
    EMB_TRY(emb_store_list(session, &all, &count));
    emb_status status = begin_images(snapshot, session, all, count);
    for (size_t i = 0; i < count; i++)
        emb_table_release(all[i]);
    return status;
}

emb_status emb_snapshot_add(emb_snapshot *snapshot, const emb_outline *outline, emb_error *error)
{
    part *parts = reallocarray(snapshot->parts, snapshot->count + 1, sizeof *parts);
    if (!parts)
        return emb_fail(error, EMB_OOM, "no memory for a snapshot");
    snapshot->parts = parts;
    parts[snapshot->count++] = (part){.snapshot = snapshot, .outline = outline};
    return EMB_OK;
}

emb_status emb_snapshot_put(emb_snapshot *snapshot, const emb_piece *piece, emb_error *error)
{
    return write_piece(&snapshot->parts[snapshot->count - 1], piece, error);
}

/* Each fsync waits for the disk. Past a few hundred, it is quicker to sync other programs' files
 * too. */
static emb_status sync_files(const emb_snapshot *snapshot, emb_error *error)
{
    enum { MANY_FILES = 256 };
    bool at_once = snapshot->count > MANY_FILES;
    if (at_once)
        EMB_TRY(emb_path_sync_all(snapshot->unfinished.text, error));
    for (size_t i = 0; i < snapshot->count; i++) {
        emb_path path = path_of_part(&snapshot->parts[i]);
        EMB_TRY((at_once ? emb_path_check_written : emb_path_sync)(path.text, error));
    }
    return emb_path_sync(snapshot->unfinished.text, error);
}

static emb_status write_files(emb_snapshot *snapshot, emb_session *session, json_t *entries,
                              uint64_t *bytes)
{
    uint64_t table_bytes = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        EMB_TRY(finish_part(&snapshot->parts[i], session, entries, &table_bytes));
        emb_scratch_reset(&session->scratch);
    }
    EMB_TRY(emb_manifest_write(snapshot->unfinished.text, entries, bytes, &session->error));
    *bytes += table_bytes;
    return sync_files(snapshot, &session->error);
}

emb_status emb_snapshot_finish(emb_snapshot *snapshot, emb_session *session, uint64_t *bytes)
{
    json_t *entries = json_array();
    emb_status status = write_files(snapshot, session, entries, bytes);
    json_decref(entries);
    EMB_TRY(status);
    return emb_path_publish(snapshot->unfinished.text, snapshot->path.text, &session->error);
}

void emb_snapshot_end(emb_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        end_part(&snapshot->parts[i]);
    emb_error ignored;
    (void)emb_path_remove(snapshot->unfinished.text, &ignored);
    free(snapshot->parts);
    free(snapshot);
}
