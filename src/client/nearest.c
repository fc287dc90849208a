/* Nearest neighbours, which the server finds. */
#include "client/client.h"
#include "tensor/scalar.h"

/* `query` is two or four words. */
static emb_status search(emb_table_handle *table, const emb_bytes *query, size_t count, size_t k,
                         emb_metric metric, redisReply **reply)
{
    static const char *const metrics[] = {
        [EMB_METRIC_COSINE] = "COSINE", [EMB_METRIC_DOT] = "DOT", [EMB_METRIC_L2] = "L2"};
    if ((unsigned)metric >= EMB_COUNT_OF(metrics))
        return emb_fail(&table->client->error, EMB_ERR, "expected an emb_metric, got %d",
                        (int)metric);
    char digits[EMB_NUMBER_BYTES];
    emb_bytes words[9] = {
        EMB_WORD("EMB.TOPK"), table->name, {digits, emb_integer_format((int64_t)k, digits)}};
    emb_bytes *end = mempcpy(words + 3, query, count * sizeof *query);
    *end++ = EMB_WORD("METRIC");
    *end++ = emb_bytes_of(metrics[metric]);
    return emb_client_call(table->client, words, (size_t)(end - words), true, reply);
}

static bool read_pair(const redisReply *pair, size_t k, int64_t *ids, double *scores, size_t *found)
{
    if (pair->elements != 2)
        return false;
    const redisReply *packed = pair->element[1];
    *found = pair->element[0]->len / sizeof *ids;
    emb_dtype dtype = packed->len == *found * sizeof(double) ? EMB_F64 : EMB_F32;
    if (*found > k || packed->len != emb_row_bytes(dtype, *found))
        return false;
    for (size_t i = 0; i < *found; i++) {
        ids[i] = emb_whole_load(EMB_I64, pair->element[0]->str, i);
        scores[i] = emb_real_load(dtype, packed->str, i);
    }
    return true;
}

emb_status emb_topk(emb_table_handle *table, const void *queries, size_t count, emb_dtype dtype,
                    size_t k, emb_metric metric, int64_t *ids, double *scores, size_t *found)
{
    size_t bytes;
    redisReply *reply;
    *found = 0;
    EMB_TRY(emb_handle_measure(table, dtype, count, &bytes));
    emb_bytes words[] = {
        EMB_WORD("BLOB"), {queries, bytes}, EMB_WORD("AS"), emb_bytes_of(emb_dtypes[dtype].name)};
    EMB_TRY(search(table, words, EMB_COUNT_OF(words), k, metric, &reply));
    emb_status status = reply->elements == count ? EMB_OK : emb_handle_outdated(table);
    for (size_t i = 0; status == EMB_OK && i < count; i++)
        if (!read_pair(reply->element[i], k, ids + i * k, scores + i * k, found))
            status = emb_fail(&table->client->error, EMB_IO,
                              "expected at most %zu ids and as many scores", k);
    freeReplyObject(reply);
    return status;
}

emb_status emb_topk_id(emb_table_handle *table, int64_t id, size_t k, emb_metric metric,
                       int64_t *ids, double *scores, size_t *found)
{
    char digits[EMB_NUMBER_BYTES];
    redisReply *reply;
    *found = 0;
    emb_bytes words[] = {EMB_WORD("ID"), {digits, emb_integer_format(id, digits)}};
    EMB_TRY(search(table, words, EMB_COUNT_OF(words), k, metric, &reply));
    emb_status status = EMB_OK;
    for (; status == EMB_OK && *found < EMB_MIN(k, reply->elements / 2); ++*found) {
        ids[*found] = reply->element[2 * *found]->integer;
        status = emb_real_parse(emb_reply_bytes(reply->element[2 * *found + 1]), &scores[*found],
                                &table->client->error);
        /* The text has only the digits that the table's work dtype needs. */
        scores[*found] = emb_real_round(emb_dtypes[table->dtype].work, scores[*found]);
    }
    freeReplyObject(reply);
    return status;
}
