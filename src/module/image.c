/* A table as a value of the host's: its size, its end, and its image in an RDB file or an AOF.
 *
 * Format 1 is the encoded outline, then for each piece the number of columns and those columns, and
 * then 0. Saving may run in a forked child. It needs no thread and none of the store's locks, only
 * the table's own, which the main thread alone takes and never holds at a fork. */
#include <stdlib.h>

#include "module/module.h"
#include "store/query.h"
#include "store/staging.h"

enum { FORMAT = 1, TYPE_METHODS_VERSION = 3, SLOW_TO_FREE_BYTES = 4 * 1024 * 1024 };
enum { MOST_TRUSTED_ROWS = 4 * 1024 * 1024 };

host_type *emb_module_type;

typedef struct saver {
    host_io *io;
    host_string *key; /* for an AOF; NULL for an RDB file */
    const emb_outline *outline;
} saver;

static void put(const saver *self, const char *kind, const emb_bytes *strings, size_t count)
{
    if (!self->key) {
        for (size_t i = 0; i < count; i++)
            host.SaveStringBuffer(self->io, strings[i].data, strings[i].size);
        return;
    }
    host_string *words[EMB_MAX_TENSORS];
    for (size_t i = 0; i < count; i++)
        words[i] = host.CreateString(NULL, strings[i].data, strings[i].size);
    host.EmitAOF(self->io, EMB_APPLY, "scv", self->key, kind, words, count);
    for (size_t i = 0; i < count; i++)
        host.FreeString(NULL, words[i]);
}

static emb_status put_piece(void *context, const emb_piece *piece, emb_error *error)
{
    (void)error;
    const saver *self = context;
    size_t count = self->outline->column_count;
    emb_bytes columns[EMB_MAX_TENSORS];
    for (size_t i = 0; i < count; i++)
        columns[i] = (emb_bytes){piece->columns[i],
                                 piece->count * emb_tensor_row_bytes(&self->outline->columns[i])};
    if (!self->key)
        host.SaveUnsigned(self->io, count);
    put(self, EMB_APPLY_ROWS, columns, count);
    return EMB_OK;
}

emb_status emb_module_spell(emb_session *session, emb_outline outline, emb_bytes *encoded)
{
    /* A table that was loaded and never used has no name of its own. */
    for (size_t i = 0; i < outline.field_count; i++)
        if (strcmp(outline.fields[i].name, "name") == 0)
            outline.fields[i].text = EMB_ANY_NAME;
    char *bytes =
        emb_scratch_take(&session->scratch, emb_outline_encode(&outline, NULL), 1, &session->error);
    if (!bytes)
        return EMB_OOM;
    *encoded = (emb_bytes){bytes, emb_outline_encode(&outline, bytes)};
    return EMB_OK;
}

static emb_status put_image(emb_session *session, saver *self, emb_image *image)
{
    emb_bytes encoded;
    self->outline = emb_image_outline(image);
    EMB_TRY(emb_module_spell(session, *self->outline, &encoded));
    put(self, EMB_APPLY_IMAGE, &encoded, 1);
    return emb_image_drain(session, image);
}

static void rewrite(host_io *io, host_string *key, void *table)
{
    emb_session session = emb_module_session();
    saver self = {io, key, NULL};
    emb_image *image = NULL;
    if (emb_image_begin(&session, table, put_piece, &self, &image) != EMB_OK ||
        put_image(&session, &self, image) != EMB_OK) {
        /* Only the allocator can fail here. The host offers no way to fail a save, and itself ends
         * when memory does; going on would replace a good file with one that lacks rows. */
        host.LogIOError(io, "warning", "cannot save a table: %s", session.error.message);
        abort();
    }
    emb_image_end(image);
    emb_scratch_release(&session.scratch);
}

static void save(host_io *io, void *table)
{
    rewrite(io, NULL, table);
    host.SaveUnsigned(io, 0);
}

emb_status emb_module_decode(emb_session *session, emb_bytes encoded, emb_outline *outline,
                             size_t *rows)
{
    EMB_TRY(emb_outline_decode(encoded, outline, &session->error));
    *rows = outline->columns[EMB_COLUMN_IDS].count;
    /* The host checks a file's checksum only at its end, and holds no allocation to maxmemory. */
    for (size_t i = 0; i < outline->column_count; i++)
        outline->columns[i].count = EMB_MIN(outline->columns[i].count, MOST_TRUSTED_ROWS);
    return EMB_OK;
}

emb_status emb_module_restore(emb_session *session, emb_bytes outline, emb_table **table,
                              size_t *rows)
{
    emb_outline decoded;
    EMB_TRY(emb_module_decode(session, outline, &decoded, rows));
    return emb_restore_begin(session, &decoded, true, table);
}

/* The first step makes the table from one string, and each later one adds a piece. */
static emb_status load_step(emb_session *session, host_io *io, size_t count, emb_table **table,
                            size_t *rows)
{
    emb_bytes strings[EMB_MAX_TENSORS] = {0};
    if (count > EMB_MAX_TENSORS)
        return emb_fail(&session->error, EMB_ERR, "expected at most %d columns, got %zu",
                        EMB_MAX_TENSORS, count);
    for (size_t i = 0; i < count; i++)
        strings[i].data = host.LoadStringBuffer(io, &strings[i].size);
    emb_status status = EMB_OK;
    if (!host.IsIOError(io))
        status = *table ? emb_staged_add(session, *table, strings, count)
                        : emb_module_restore(session, strings[0], table, rows);
    for (size_t i = 0; i < count; i++)
        host.Free((void *)strings[i].data);
    emb_scratch_reset(&session->scratch);
    return status;
}

static emb_status load_steps(emb_session *session, host_io *io, int format, emb_table **table)
{
    if (format != FORMAT)
        return emb_fail(&session->error, EMB_ERR, "expected format %d, got %d", FORMAT, format);
    size_t claimed = 0;
    for (size_t count = 1; count && !host.IsIOError(io); count = host.LoadUnsigned(io))
        EMB_TRY(load_step(session, io, count, table, &claimed));
    if (!*table || host.IsIOError(io))
        return emb_fail(&session->error, EMB_ERR, "its data ends early");
    size_t rows = emb_table_counter(*table, EMB_COUNT_ROWS);
    if (rows != claimed)
        return emb_fail(&session->error, EMB_ERR, "expected %zu rows, got %zu", claimed, rows);
    return EMB_OK;
}

static void *load(host_io *io, int format)
{
    emb_session session = emb_module_session();
    emb_table *table = NULL;
    if (load_steps(&session, io, format, &table) != EMB_OK) {
        host.LogIOError(io, "warning", "cannot load a table: %s", session.error.message);
        emb_table_release(table);
        table = NULL;
    }
    emb_scratch_release(&session.scratch);
    return table;
}

static size_t measure(const void *table)
{
    return emb_table_counter(table, EMB_COUNT_BYTES);
}

/* For 0, the host frees the value on another thread where it may. */
static size_t free_effort(host_string *key, const void *table)
{
    (void)key;
    return measure(table) < SLOW_TO_FREE_BYTES;
}

static void release(void *table)
{
    emb_table_release(table);
}

bool emb_module_add_type(host_context *context)
{
    static const host_type_methods methods = {.version = TYPE_METHODS_VERSION,
                                              .load = load,
                                              .save = save,
                                              .rewrite = rewrite,
                                              .measure = measure,
                                              .free = release,
                                              .free_effort = free_effort};
    /* A type's name has nine characters. */
    emb_module_type = host.CreateDataType(context, "emb-table", FORMAT, &methods);
    if (!emb_module_type)
        host.Log(context, "warning", "cannot add the type emb-table");
    return emb_module_type != NULL;
}
