#include "client/narrow.h"

#include "tensor/convert.h"

enum { LEAST_SAVED_BYTES = 512, BLOCK_BYTES = 8 * 1024 };

static bool pays(const emb_table_handle *table, emb_dtype dtype, size_t most)
{
    size_t stored_bytes = emb_row_bytes(table->dtype, table->dim);
    size_t wide_bytes = emb_row_bytes(dtype, table->dim);
    return 2 * stored_bytes <= wide_bytes &&
           most * (wide_bytes - stored_bytes) >= LEAST_SAVED_BYTES &&
           emb_convert_is_total(table->dtype, dtype);
}

size_t emb_narrow_offer(const emb_table_handle *table, emb_dtype dtype, size_t most,
                        emb_bytes *words, char *digits)
{
    if (!pays(table, dtype, most))
        return 0;
    words[0] = EMB_WORD("ACCEPT");
    words[1] = emb_bytes_of(emb_dtypes[table->dtype].name);
    words[2] = (emb_bytes){digits, emb_integer_format((int64_t)table->dim, digits)};
    return EMB_ACCEPT_WORDS;
}

emb_status emb_narrow_widen(const emb_table_handle *table, emb_dtype dtype, const emb_sink *sink,
                            size_t count)
{
    size_t stored_bytes = emb_row_bytes(table->dtype, table->dim);
    size_t wide_bytes = emb_row_bytes(dtype, table->dim);
    if (sink->got_bytes == count * wide_bytes)
        return EMB_OK;
    if (sink->got_bytes != count * stored_bytes ||
        !pays(table, dtype, sink->capacity_bytes / wide_bytes))
        return emb_handle_outdated(table);

    /* In place, from the end: a block then overwrites only itself and the rows that are done. */
    emb_error *error = &table->client->error;
    size_t block_rows = EMB_MAX(BLOCK_BYTES / stored_bytes, 1);
    emb_scratch *memory = &table->client->scratch; /* in the cache, unlike each request's own */
    char *block = emb_scratch_take(memory, block_rows, stored_bytes, error);
    if (!block)
        return EMB_OOM;
    char *rows = sink->data;
    emb_status status = EMB_OK;
    while (count > 0 && status == EMB_OK) {
        emb_matrix part = {block, table->dtype, EMB_MIN(count, block_rows), table->dim};
        count -= part.count;
        memcpy(block, rows + count * stored_bytes, part.count * stored_bytes);
        status = emb_matrix_convert(part, dtype, EMB_FRACTIONS_ROUNDED, rows + count * wide_bytes,
                                    error);
    }
    emb_scratch_undo(memory);
    return status;
}
