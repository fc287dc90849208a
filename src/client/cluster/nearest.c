/* EMB.TOPK: each partition gives its best k, and the best k of those are the table's. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/cluster/split.h"
#include "tensor/scalar.h"
#include "view/partition.h"

enum { K_AT = 2, FORM_AT = 3, QUERY_AT = 4 };

typedef struct candidate {
    double cost; /* the least is best */
    int64_t id;
    emb_bytes score; /* as it came */
} candidate;

typedef struct contest {
    const emb_fanout *fanout;
    size_t k;
    double sign;
    candidate *candidates; /* room for all of one query's */
} contest;

/* Only one partition has the row that ID names. The others get its exact values as a VECTOR. */
static emb_status read_row(emb_split *split, size_t *home, emb_bytes *vector)
{
    int64_t id;
    uint16_t partition;
    emb_errand *errand;
    EMB_TRY(emb_id_parse(split->words[QUERY_AT], &id, split->error));
    emb_partition_ids((emb_ids){&id, 1}, split->partitions, &partition);
    emb_draft peek = {
        {EMB_WORD("EMB.PEEK"), [2] = split->words[QUERY_AT], EMB_WORD("AS"), EMB_WORD("f64")}, 5};
    EMB_TRY(emb_split_begin(split, 1));
    EMB_TRY(emb_split_add_checked(split, partition, &peek, &errand));
    EMB_TRY(emb_split_run(split));
    if (errand->request.reply->elements != 1)
        return emb_split_mismatch(split);
    emb_bytes text = emb_reply_bytes(errand->request.reply->element[0]);
    char *copy = emb_split_take(split, text.size, 1);
    if (!copy)
        return EMB_OOM;
    *home = partition;
    *vector = (emb_bytes){memcpy(copy, text.data, text.size), text.size};
    return EMB_OK;
}

emb_status emb_plan_nearest(emb_split *split)
{
    size_t home = 0;
    emb_bytes vector = {0};
    if (emb_bytes_is(split->words[FORM_AT], "ID"))
        EMB_TRY(read_row(split, &home, &vector));
    EMB_TRY(emb_split_begin(split, split->partitions));
    for (size_t partition = 0; partition < split->partitions; partition++) {
        emb_draft draft;
        emb_draft_begin(&draft, split);
        if (vector.data && partition != home) {
            draft.words[FORM_AT] = EMB_WORD("VECTOR");
            draft.words[QUERY_AT] = vector;
        }
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    }
    return EMB_OK;
}

static int by_rank(const void *one, const void *other)
{
    const candidate *first = one, *second = other;
    if (first->cost != second->cost)
        return first->cost < second->cost ? -1 : 1;
    return (first->id > second->id) - (first->id < second->id);
}

static size_t rank(const contest *self, size_t count)
{
    qsort(self->candidates, count, sizeof *self->candidates, by_rank);
    return EMB_MIN(count, self->k);
}

static void print_text_form(FILE *out, const void *context)
{
    const contest *self = context;
    size_t count = 0;
    for (size_t i = 0; i < self->fanout->count; i++) {
        const redisReply *best = self->fanout->errands[i].request.reply;
        for (size_t at = 0; at + 1 < best->elements; at += 2) {
            emb_bytes text = emb_reply_bytes(best->element[at + 1]);
            double score = 0;
            emb_error unused; /* the caller finds the same fault */
            (void)emb_real_parse(text, &score, &unused);
            self->candidates[count++] =
                (candidate){self->sign * score, best->element[at]->integer, text};
        }
    }
    count = rank(self, count);
    (void)fprintf(out, "*%zu\r\n", 2 * count);
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(out, ":%" PRId64 "\r\n", self->candidates[i].id);
        emb_print_bulk(out, &self->candidates[i].score);
    }
}

static size_t gather_pairs(const contest *self, size_t query)
{
    size_t count = 0;
    for (size_t i = 0; i < self->fanout->count; i++) {
        redisReply **pair = self->fanout->errands[i].request.reply->element[query]->element;
        size_t found = pair[0]->len / sizeof(int64_t);
        emb_dtype dtype = pair[1]->len == pair[0]->len ? EMB_F64 : EMB_F32;
        size_t score_bytes = emb_row_bytes(dtype, 1);
        for (size_t at = 0; at < found; at++)
            self->candidates[count++] =
                (candidate){self->sign * emb_real_load(dtype, pair[1]->str, at),
                            emb_whole_load(EMB_I64, pair[0]->str, at),
                            {pair[1]->str + at * score_bytes, score_bytes}};
    }
    return count;
}

static void print_blob_form(FILE *out, const void *context)
{
    const contest *self = context;
    const candidate *best = self->candidates;
    size_t queries = self->fanout->errands->request.reply->elements;
    (void)fprintf(out, "*%zu\r\n", queries);
    for (size_t query = 0; query < queries; query++) {
        size_t count = rank(self, gather_pairs(self, query));
        (void)fprintf(out, "*2\r\n$%zu\r\n", count * sizeof best->id);
        for (size_t i = 0; i < count; i++)
            (void)fwrite(&best[i].id, sizeof best->id, 1, out);
        (void)fprintf(out, "\r\n$%zu\r\n", count ? count * best->score.size : 0);
        for (size_t i = 0; i < count; i++)
            (void)fwrite(best[i].score.data, best[i].score.size, 1, out);
        (void)fputs("\r\n", out);
    }
}

/* The most neighbours that the reply has for a query, or SIZE_MAX if it is not as it should be. */
static size_t measure_pairs(const redisReply *reply, size_t queries)
{
    size_t most = 0;
    for (size_t query = 0; query < reply->elements; query++) {
        const redisReply *pair = reply->element[query];
        if (pair->elements != 2 || pair->element[1]->len < pair->element[0]->len / 2)
            return SIZE_MAX;
        most = EMB_MAX(most, pair->element[0]->len / sizeof(int64_t));
    }
    return reply->elements == queries ? most : SIZE_MAX;
}

emb_status emb_join_nearest(emb_split *split)
{
    const emb_fanout *fanout = &split->fanout;
    bool is_blob = emb_bytes_is(split->words[FORM_AT], "BLOB");
    int64_t k;
    size_t room = 0;
    EMB_TRY(emb_integer_parse(split->words[K_AT], 0, INT64_MAX, &k, split->error));
    for (size_t i = 0; i < fanout->count; i++) {
        const redisReply *reply = fanout->errands[i].request.reply;
        size_t most = is_blob ? measure_pairs(reply, fanout->errands->request.reply->elements)
                              : reply->elements / 2;
        if (most == SIZE_MAX)
            return emb_split_mismatch(split);
        room += most;
    }
    contest self = {fanout, (size_t)k, -1, emb_split_take(split, room, sizeof(candidate))};
    if (!self.candidates)
        return EMB_OOM;
    for (size_t at = QUERY_AT + 1; at + 1 < split->word_count; at++)
        if (emb_bytes_is(split->words[at], "METRIC") && emb_bytes_is(split->words[at + 1], "L2"))
            self.sign = 1;
    return emb_split_compose(split, is_blob ? print_blob_form : print_text_form, &self,
                             &split->request->reply);
}
