#include "store/staging.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "store/table.h"

emb_status emb_staged_token(uint64_t *token, emb_error *error)
{
    if (getentropy(token, sizeof *token) != 0)
        return emb_fail(error, EMB_ERR, "the kernel gave no random name");
    return EMB_OK;
}

emb_staged_name emb_staged_name_of(uint64_t token, uint64_t number)
{
    emb_staged_name name;
    /* With no precision, 0 has no digits. */
    (void)snprintf(name.text, sizeof name.text, EMB_STAGED_PREFIX "%016" PRIx64 ":%.0" PRIu64,
                   token, number);
    return name;
}

void emb_staged_drop(emb_session *session, const char *prefix)
{
    const emb_store *store = session->store;
    for (bool found = true; found;) {
        char name[EMB_MAX_NAME_BYTES + 1];
        found = false;
        emb_names_lock(session);
        for (size_t i = 0; i < store->table_count && !found; i++) {
            found = strncmp(store->by_name[i]->name, prefix, strlen(prefix)) == 0;
            if (found)
                memcpy(name, store->by_name[i]->name, sizeof name);
        }
        emb_names_unlock(session);
        found = found && emb_store_drop(session, emb_bytes_of(name)) == EMB_OK;
    }
}

emb_status emb_staged_add(emb_session *session, emb_table *table, const emb_bytes *columns,
                          size_t count)
{
    if (count != emb_table_saved_columns(table))
        return emb_fail(&session->error, EMB_ERR, "expected %zu columns, got %zu",
                        emb_table_saved_columns(table), count);
    emb_piece piece = {.count = columns[EMB_COLUMN_IDS].size / sizeof(int64_t)};
    for (size_t i = 0; i < count; i++) {
        const emb_column *column = &table->columns[i];
        if (columns[i].size != piece.count * column->bytes)
            return emb_fail(&session->error, EMB_ERR, "expected %zu bytes of '%s', got %zu",
                            piece.count * column->bytes, column->tensor.name, columns[i].size);
        piece.columns[i] = columns[i].data;
    }
    return emb_restore_rows(session, table, &piece);
}

static emb_status copy_rows(emb_session *session, emb_bytes staged, emb_record *record)
{
    emb_table *table;
    EMB_TRY(emb_store_find(session, staged, &table));
    uint64_t cursor = 0;
    emb_piece piece = {0};
    emb_status status = emb_table_scan(session, table, &cursor,
                                       emb_table_counter(table, EMB_COUNT_ROWS) + 1, false, &piece);
    *record = (emb_record){.kind = EMB_RECORD_SET, .dtype = table->created.recipe.dtype};
    record->parts[EMB_PART_IDS] =
        (emb_bytes){piece.columns[EMB_COLUMN_IDS], piece.count * sizeof(int64_t)};
    record->parts[EMB_PART_VALUES] = (emb_bytes){
        piece.columns[EMB_COLUMN_VALUES], piece.count * table->columns[EMB_COLUMN_VALUES].bytes};
    emb_table_release(table);
    return status;
}

/* A wrong name must not cost the staged table. */
static emb_status check_fit(emb_session *session, emb_bytes staged, emb_bytes name)
{
    uint32_t dims[2];
    for (size_t i = 0; i < EMB_COUNT_OF(dims); i++) {
        emb_table *table;
        EMB_TRY(emb_store_find(session, i ? name : staged, &table));
        dims[i] = table->created.recipe.dim;
        emb_table_release(table);
    }
    if (emb_bytes_equal(staged, name))
        return emb_fail(&session->error, EMB_ERR, "expected another table than the staged one");
    if (dims[0] != dims[1])
        return emb_fail(&session->error, EMB_ERR,
                        "expected a table of DIM %" PRIu32 ", got one of DIM %" PRIu32, dims[0],
                        dims[1]);
    return EMB_OK;
}

emb_status emb_staged_apply(emb_session *session, emb_bytes staged, emb_bytes name)
{
    emb_record record;
    EMB_TRY(check_fit(session, staged, name));
    emb_session_will_block(session);
    EMB_TRY(copy_rows(session, staged, &record));
    /* First, so that its memory can go to the new rows. */
    EMB_TRY(emb_store_drop(session, staged));
    emb_status status;
    do {
        emb_table *table;
        int64_t unused;
        EMB_TRY(emb_store_find(session, name, &table));
        session->outdated = false;
        status = emb_table_write(session, table, &record, &unused);
        emb_table_release(table);
    } while (status != EMB_OK && session->outdated);
    return status;
}
