/* The calls on whole tables, and their handles. */
#include <stdlib.h>
#include <utlist.h>

#include "base/words.h"
#include "client/client.h"
#include "tensor/optimizer.h"

enum { MAX_WORDS = 96 };

static emb_status check_dtype(emb_client *client, emb_dtype dtype)
{
    if ((unsigned)dtype < EMB_DTYPE_COUNT)
        return EMB_OK;
    return emb_fail(&client->error, EMB_ERR, "expected an emb_dtype, got %d", (int)dtype);
}

emb_status emb_handle_measure(const emb_table_handle *table, emb_dtype dtype, size_t count,
                              size_t *rows_bytes)
{
    EMB_TRY(check_dtype(table->client, dtype));
    if (count > PTRDIFF_MAX / sizeof(int64_t) ||
        __builtin_mul_overflow(count, emb_row_bytes(dtype, table->dim), rows_bytes))
        return emb_fail(&table->client->error, EMB_ERR, "no array can hold %zu rows", count);
    return EMB_OK;
}

emb_status emb_handle_bags(const emb_table_handle *table, const emb_pooling *pooling, size_t count,
                           emb_bags *bags)
{
    emb_error *error = &table->client->error;
    size_t bytes;
    EMB_TRY(emb_handle_measure(table, EMB_U8, count, &bytes));
    EMB_TRY(emb_handle_measure(table, EMB_U8, pooling->bag_count, &bytes));
    if ((unsigned)pooling->mode >= EMB_POOL_MODE_COUNT)
        return emb_fail(error, EMB_ERR, "expected an emb_pool_mode, got %d", (int)pooling->mode);
    emb_bytes offsets = {(const char *)pooling->offsets, pooling->bag_count * sizeof(int64_t)};
    emb_bytes weights = {(const char *)pooling->weights, count * sizeof(float)};
    return emb_bags_make(pooling->mode, count, offsets, weights.data ? &weights : NULL, bags,
                         error);
}

size_t emb_bags_words(const emb_bags *bags, emb_bytes *words)
{
    words[0] = EMB_WORD("OFFSETS");
    words[1] = (emb_bytes){(const char *)bags->offsets, bags->count * sizeof(int64_t)};
    if (!bags->weights)
        return 2;
    words[2] = EMB_WORD("WEIGHTS");
    words[3] = (emb_bytes){(const char *)bags->weights, bags->id_count * sizeof(float)};
    return 4;
}

size_t emb_handle_state_bytes(const emb_table_handle *table)
{
    return emb_row_bytes(emb_dtypes[table->dtype].work, table->state_dim);
}

emb_status emb_handle_outdated(const emb_table_handle *table)
{
    return emb_fail(&table->client->error, EMB_ERR,
                    "expected table %s to have dim %zu, as when it was opened: open it again",
                    EMB_QUOTE(table->name), table->dim);
}

emb_status emb_handle_make(emb_client *client, emb_bytes name, const emb_table_stats *stats,
                           emb_table_handle **table)
{
    emb_table_handle *made = malloc(sizeof *made + name.size + 1);
    if (!made)
        return emb_fail(&client->error, EMB_OOM, "no memory for a table handle");
    *made = (emb_table_handle){
        .client = client, .dim = stats->dim, .dtype = stats->dtype, .state_dim = stats->state_dim};
    made->name = (emb_bytes){memcpy(made->name_text, name.data, name.size), name.size};
    made->name_text[name.size] = '\0';
    DL_APPEND(client->tables, made);
    *table = made;
    return EMB_OK;
}

void emb_table_close(emb_table_handle *table)
{
    if (table)
        DL_DELETE(table->client->tables, table);
    free(table);
}

size_t emb_table_dim(const emb_table_handle *table)
{
    return table->dim;
}

emb_dtype emb_table_dtype(const emb_table_handle *table)
{
    return table->dtype;
}

size_t emb_table_state_dim(const emb_table_handle *table)
{
    return table->state_dim;
}

static emb_status add_words(emb_words line, emb_bytes words[MAX_WORDS], size_t *count,
                            emb_error *error)
{
    for (; *count < MAX_WORDS; ++*count) {
        EMB_TRY(emb_words_next(&line, &words[*count], error));
        if (!words[*count].data)
            return EMB_OK;
    }
    return emb_fail(error, EMB_ERR, "expected a command of under %d words", MAX_WORDS);
}

/* Runs the first `count` of `words`, followed by those of `options`. */
static emb_status call_with_options(emb_client *client, emb_bytes words[MAX_WORDS], size_t count,
                                    const char *options, bool repeatable)
{
    char *line = strdup(options ? options : "");
    if (!line)
        return emb_fail(&client->error, EMB_OOM, "no memory for the options");
    emb_status status =
        add_words((emb_words){line, strchr(line, '\0')}, words, &count, &client->error);
    if (status == EMB_OK)
        status = emb_client_call(client, words, count, repeatable, NULL);
    free(line);
    return status;
}

emb_status emb_create(emb_client *client, const char *name, size_t dim, emb_dtype dtype,
                      const char *options, emb_table_handle **table)
{
    if (table)
        *table = NULL;
    EMB_TRY(check_dtype(client, dtype));
    char digits[EMB_NUMBER_BYTES];
    emb_bytes words[MAX_WORDS] = {
        EMB_WORD("EMB.CREATE"), emb_bytes_of(name),
        EMB_WORD("DIM"),        {digits, emb_integer_format((int64_t)dim, digits)},
        EMB_WORD("DTYPE"),      emb_bytes_of(emb_dtypes[dtype].name)};
    EMB_TRY(call_with_options(client, words, 6, options, true));
    if (!table)
        return EMB_OK;
    /* An existing table may have an optimizer that `options` did not mention. */
    emb_table_stats stats;
    EMB_TRY(emb_info(client, name, &stats));
    if (stats.dim != dim || stats.dtype != dtype)
        return emb_fail(&client->error, EMB_ERR, "table %s was replaced while it was being opened",
                        EMB_QUOTE(words[1]));
    return emb_handle_make(client, emb_bytes_of(name), &stats, table);
}

emb_status emb_alter(emb_client *client, const char *name, const char *options)
{
    emb_bytes words[MAX_WORDS] = {EMB_WORD("EMB.ALTER"), emb_bytes_of(name)};
    return call_with_options(client, words, 2, options, false);
}

static emb_status read_stats(const redisReply *map, emb_table_stats *stats, emb_error *error)
{
    emb_bytes dtype = EMB_WORD("");
    emb_optimizer_kind optimizer = EMB_SGD;
    *stats = (emb_table_stats){0};
    for (size_t i = 0; i + 1 < map->elements; i += 2) {
        emb_bytes key = emb_reply_bytes(map->element[i]);
        const redisReply *value = map->element[i + 1];
        if (emb_bytes_is(key, "dim"))
            stats->dim = value->integer;
        else if (emb_bytes_is(key, "dtype"))
            dtype = emb_reply_bytes(value);
        else if (emb_bytes_is(key, "rows"))
            stats->rows = value->integer;
        else if (emb_bytes_is(key, "bytes"))
            stats->bytes = value->integer;
        else if (emb_bytes_is(key, "step"))
            stats->step = value->integer;
        else if (emb_bytes_is(key, "optimizer"))
            EMB_TRY(emb_optimizer_parse(emb_reply_bytes(value), &optimizer, error));
    }
    if (stats->dim < 1 || stats->dim > EMB_MAX_DIM)
        return emb_fail(error, EMB_IO, "expected a dim from 1 to %d in the reply, got %zu",
                        EMB_MAX_DIM, stats->dim);
    stats->state_dim = emb_optimizer_state_dim(optimizer, stats->dim);
    return emb_dtype_parse(dtype, &stats->dtype, error);
}

emb_status emb_info(emb_client *client, const char *name, emb_table_stats *stats)
{
    emb_bytes words[] = {EMB_WORD("EMB.INFO"), emb_bytes_of(name)};
    redisReply *reply;
    EMB_TRY(emb_client_call(client, words, EMB_COUNT_OF(words), true, &reply));
    emb_status status = read_stats(reply, stats, &client->error);
    freeReplyObject(reply);
    return status;
}

emb_status emb_open(emb_client *client, const char *name, emb_table_handle **table)
{
    emb_table_stats stats;
    *table = NULL;
    EMB_TRY(emb_info(client, name, &stats));
    return emb_handle_make(client, emb_bytes_of(name), &stats, table);
}

emb_status emb_client_list(emb_client *client, const emb_bytes *words, size_t count,
                           emb_response **names)
{
    redisReply *reply = NULL;
    emb_status status = emb_client_call(client, words, count, true, &reply);
    *names = (emb_response *)reply;
    return status;
}

emb_status emb_list(emb_client *client, emb_response **names)
{
    return emb_client_list(client, &EMB_WORD("EMB.LIST"), 1, names);
}

emb_status emb_client_drop(emb_client *client, const emb_bytes *words, size_t count, bool *existed)
{
    redisReply *reply;
    EMB_TRY(emb_client_call(client, words, count, false, &reply));
    if (existed)
        *existed = reply->integer != 0;
    freeReplyObject(reply);
    return EMB_OK;
}

emb_status emb_drop(emb_client *client, const char *name, bool *existed)
{
    emb_bytes words[] = {EMB_WORD("EMB.DROP"), emb_bytes_of(name)};
    return emb_client_drop(client, words, EMB_COUNT_OF(words), existed);
}

emb_status emb_rename(emb_client *client, const char *from, const char *to, bool replace)
{
    emb_bytes words[] = {EMB_WORD("EMB.RENAME"), emb_bytes_of(from), emb_bytes_of(to),
                         EMB_WORD("REPLACE")};
    return emb_client_call(client, words, replace ? 4 : 3, false, NULL);
}
