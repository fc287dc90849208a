#include <inttypes.h>

#include "store/table.h"

const emb_counter_info emb_counters[EMB_COUNTER_COUNT] = {
    [EMB_COUNT_ROWS] = {"rows", "Rows stored.", true},
    [EMB_COUNT_BYTES] = {"bytes", "Memory held by the rows, their state and the index.", true},
    [EMB_COUNT_HITS] = {"hits", "Ids that the server looked up and found.", false},
    [EMB_COUNT_MISSES] = {"misses", "Ids that the server looked up and did not find.", false},
    [EMB_COUNT_CREATED] = {"creations", "Rows created, or loaded at the start.", false},
    [EMB_COUNT_DELETED] = {"deletions", "Rows deleted by a command.", false},
    [EMB_COUNT_EVICTED] = {"evictions", "Rows evicted or expired.", false},
    [EMB_COUNT_SKIPPED] = {"skipped", "Missing rows that a lookup could not store.", false},
    [EMB_COUNT_OVERFLOWS] = {"overflows", "Results kept at the largest finite value.", false},
    [EMB_COUNT_WRITES] = {"writes", "Batches set, merged, pushed or deleted.", false},
};

void emb_table_count(emb_table *table, emb_counter counter, uint64_t amount)
{
    if (amount)
        atomic_fetch_add_explicit(&table->counters[counter], amount, memory_order_relaxed);
}

uint64_t emb_table_counter(const emb_table *table, emb_counter counter)
{
    return atomic_load_explicit(&table->counters[counter], memory_order_relaxed);
}

const emb_spec *emb_table_created(const emb_table *table)
{
    return &table->created;
}

uint64_t emb_table_number(const emb_table *table)
{
    return table->number;
}

bool emb_table_is_swept(const emb_table *table)
{
    return table->is_swept;
}

static emb_view view_of(const emb_table *table)
{
    return (emb_view){.region = table->store->config.region, .descriptor = table->descriptor};
}

emb_row_recipe emb_table_recipe(emb_session *session, emb_table *table)
{
    emb_view view = view_of(table);
    emb_row_recipe recipe;
    return emb_view_recipe(&view, &recipe) == EMB_READ_DONE ? recipe
                                                            : emb_table_spec(session, table).recipe;
}

emb_spec emb_table_spec(emb_session *session, emb_table *table)
{
    emb_table_lock(session, table);
    emb_spec spec = table->spec;
    emb_table_unlock(table);
    return spec;
}

size_t emb_table_state_bytes(const emb_table *table)
{
    const emb_spec *spec = &table->created;
    return emb_row_bytes(emb_dtypes[spec->recipe.dtype].work,
                         emb_optimizer_state_dim(spec->optimizer.kind, spec->recipe.dim));
}

emb_creation emb_table_creation(const emb_table *table)
{
    return table->descriptor->creation;
}

static emb_status count_lookup(emb_table *table, size_t ids, size_t missing)
{
    emb_table_count(table, EMB_COUNT_HITS, ids - missing);
    emb_table_count(table, EMB_COUNT_MISSES, missing);
    return EMB_OK;
}

emb_status emb_table_read_uncounted(emb_session *session, emb_table *table, emb_read *read)
{
    emb_view view = view_of(table);
    emb_read_end end = emb_view_read(&view, read, &session->scratch, &session->error);
    if (end == EMB_READ_BUSY) {
        emb_table_lock(session, table);
        end = emb_view_read(&view, read, &session->scratch, &session->error);
        emb_table_unlock(table);
    }
    return end == EMB_READ_DONE ? EMB_OK : session->error.code;
}

emb_status emb_table_read(emb_session *session, emb_table *table, emb_read *read)
{
    EMB_TRY(emb_table_read_uncounted(session, table, read));
    return count_lookup(table, read->done, read->missing);
}

emb_status emb_table_pool(emb_session *session, emb_table *table, emb_pooled_read *read)
{
    emb_view view = view_of(table);
    emb_read_end end = emb_view_pool(&view, read, &session->scratch, &session->error);
    if (end == EMB_READ_BUSY) {
        emb_table_lock(session, table);
        end = emb_view_pool(&view, read, &session->scratch, &session->error);
        emb_table_unlock(table);
    }
    return end == EMB_READ_DONE ? count_lookup(table, read->ids.count, read->missing)
                                : session->error.code;
}

size_t emb_piece_row_bytes(const emb_table *table, size_t column_count)
{
    const emb_column *last = &table->columns[column_count - 1];
    return last->offset_bytes + last->bytes;
}

emb_piece emb_piece_over(const emb_table *table, size_t column_count, char *memory, size_t rows)
{
    emb_piece piece = {.columns[EMB_COLUMN_IDS] = memory};
    for (size_t i = EMB_COLUMN_VALUES; i < column_count; i++)
        piece.columns[i] = memory + table->columns[i].offset_bytes * rows;
    return piece;
}

void emb_piece_add(emb_piece *piece, const emb_table *table, size_t column_count,
                   uint32_t row_number)
{
    const char *row = emb_row_at(&table->lens, row_number);
    ((emb_packed_i64 *)piece->columns[EMB_COLUMN_IDS])[piece->count] = emb_row_id(row);
    for (size_t i = EMB_COLUMN_VALUES; i < column_count && i < table->column_count; i++) {
        const emb_column *column = &table->columns[i];
        memcpy((char *)piece->columns[i] + piece->count * column->bytes, row + column->offset_bytes,
               column->bytes);
    }
    for (size_t i = table->column_count; i < column_count; i++) {
        const emb_tally *tally =
            i == table->column_count ? &table->ages.stamps : &table->ages.writes;
        ((emb_packed_i64 *)piece->columns[i])[piece->count] =
            imaxabs(*emb_tally_at(tally, row_number));
    }
    piece->count++;
}

/* Row numbers mean nothing in another table, or after a restart, so a cursor's upper bits say whose
 * they are. It stays below 2^53, for clients that hold it in a double. */
static uint64_t cursor_stamp(const emb_table *table)
{
    uint64_t hash;
    emb_hash_ids((emb_ids){&(int64_t){0}, 1}, table->lens.shape.hash_seed, &hash);
    return (hash >> 43 | 1) << 32;
}

static emb_status scan(emb_session *session, emb_table *table, uint64_t *cursor, size_t most,
                       size_t column_count, emb_piece *piece)
{
    uint64_t stamp = cursor_stamp(table);
    if (*cursor && *cursor - (uint32_t)*cursor != stamp)
        return emb_fail(&session->error, EMB_ERR,
                        "the cursor is not from this table as it is now, which a restart or a swap "
                        "explains; start again at 0");
    char *memory = emb_scratch_take(&session->scratch, most,
                                    emb_piece_row_bytes(table, column_count), &session->error);
    if (!memory)
        return EMB_OOM;
    *piece = emb_piece_over(table, column_count, memory, most);

    emb_table_lock(session, table);
    const emb_rows *rows = &table->rows;
    uint64_t number = emb_bit_next(rows->live, (uint32_t)*cursor, rows->high_water);
    for (; number < rows->high_water && piece->count < most;
         number = emb_bit_next(rows->live, number + 1, rows->high_water))
        emb_piece_add(piece, table, column_count, (uint32_t)number);
    *cursor = number < rows->high_water ? stamp | number : 0;
    emb_table_unlock(table);
    return EMB_OK;
}

emb_status emb_table_scan(emb_session *session, emb_table *table, uint64_t *cursor, size_t most,
                          bool with_state, emb_piece *piece)
{
    size_t column_count = EMB_COLUMN_STATE + (with_state && emb_table_state_bytes(table));
    return scan(session, table, cursor, most, column_count, piece);
}

emb_status emb_table_scan_saved(emb_session *session, emb_table *table, uint64_t *cursor,
                                size_t bytes, emb_bytes columns[EMB_MAX_TENSORS], size_t *count)
{
    emb_piece piece = {0};
    *count = emb_table_saved_columns(table);
    EMB_TRY(scan(session, table, cursor, bytes / emb_piece_row_bytes(table, *count) + 1, *count,
                 &piece));
    for (size_t i = 0; i < *count; i++)
        columns[i] = (emb_bytes){piece.columns[i], piece.count * table->columns[i].bytes};
    return EMB_OK;
}
