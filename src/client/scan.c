/* One page of a scan, received into the caller's arrays. */
#include "client/narrow.h"

enum { CURSOR, IDS, ROWS, STATE };

/* A larger array is only partly filled, which keeps a page far below the server's reply limit. */
#define LARGEST_PAGE_BYTES (64 * EMB_MIB)

static emb_status read_page(const emb_table_handle *table, const emb_sink *sinks, emb_dtype dtype,
                            uint64_t *cursor, size_t *count)
{
    emb_error *error = &table->client->error;
    size_t id_count = sinks[IDS].got_bytes / sizeof(int64_t);
    int64_t next;
    if (sinks[CURSOR].got_bytes > sinks[CURSOR].capacity_bytes ||
        sinks[IDS].got_bytes > sinks[IDS].capacity_bytes)
        return emb_fail(error, EMB_IO, "expected a cursor and at most %zu ids, got %zu",
                        sinks[IDS].capacity_bytes / sizeof(int64_t), id_count);
    EMB_TRY(emb_narrow_widen(table, dtype, &sinks[ROWS], id_count));
    if (sinks[STATE].data && sinks[STATE].got_bytes != id_count * emb_handle_state_bytes(table))
        return emb_fail(
            error, EMB_ERR,
            "expected table %s to have the optimizer that it was opened with: open it again",
            EMB_QUOTE(table->name));
    EMB_TRY(emb_id_parse((emb_bytes){sinks[CURSOR].data, sinks[CURSOR].got_bytes}, &next, error));
    *cursor = (uint64_t)next;
    *count = id_count;
    return EMB_OK;
}

emb_status emb_scan_state(emb_table_handle *table, uint64_t *cursor, size_t capacity, int64_t *ids,
                          void *rows, emb_dtype dtype, void *state, size_t *count)
{
    size_t state_bytes = state ? emb_handle_state_bytes(table) : 0;
    size_t row_bytes;
    *count = 0;
    EMB_TRY(emb_handle_measure(table, dtype, 1, &row_bytes));
    capacity = EMB_MIN(capacity, LARGEST_PAGE_BYTES / (row_bytes + state_bytes + sizeof *ids));
    char from[EMB_NUMBER_BYTES], most[EMB_NUMBER_BYTES], next[EMB_NUMBER_BYTES];
    char dim[EMB_NUMBER_BYTES];
    emb_bytes words[9 + EMB_ACCEPT_WORDS] = {EMB_WORD("EMB.SCAN"),
                                             table->name,
                                             {from, emb_integer_format((int64_t)*cursor, from)},
                                             EMB_WORD("COUNT"),
                                             {most, emb_integer_format((int64_t)capacity, most)},
                                             EMB_WORD("BLOB"),
                                             EMB_WORD("AS"),
                                             emb_bytes_of(emb_dtypes[dtype].name),
                                             EMB_WORD("WITHSTATE")};
    size_t word_count = state ? 9 : 8;
    word_count += emb_narrow_offer(table, dtype, capacity, words + word_count, dim);
    emb_pending *pending;
    EMB_TRY(emb_pending_take(table->client, &pending));
    emb_request *request = &pending->request;
    request->repeatable = true;
    request->sinks[CURSOR] = (emb_sink){next, sizeof next, 0};
    request->sinks[IDS] = (emb_sink){ids, capacity * sizeof *ids, 0};
    request->sinks[ROWS] = (emb_sink){rows, capacity * row_bytes, 0};
    request->sinks[STATE] = (emb_sink){state, capacity * state_bytes, 0};
    request->sink_count = state ? 4 : 3;
    EMB_TRY(emb_pending_start(pending, words, word_count));
    emb_status status = emb_pending_await(pending);
    if (status == EMB_OK)
        status = read_page(table, request->sinks, dtype, cursor, count);
    emb_pending_release(pending);
    return status;
}

emb_status emb_scan(emb_table_handle *table, uint64_t *cursor, size_t capacity, int64_t *ids,
                    void *rows, emb_dtype dtype, size_t *count)
{
    return emb_scan_state(table, cursor, capacity, ids, rows, dtype, NULL, count);
}
