/* Lookups and writes, which go to the partitions that have their ids. */
#include "client/cluster/rows.h"
#include "tensor/convert.h"

static size_t share_count(const emb_split *split, size_t partition)
{
    return split->deal.starts[partition + 1] - split->deal.starts[partition];
}

bool emb_rows_involve(const emb_split *split, size_t partition)
{
    return share_count(split, partition) || (partition == 0 && split->deal.count == 0);
}

emb_bytes emb_rows_ids(const emb_split *split, size_t partition)
{
    const emb_deal *deal = &split->deal;
    return emb_deal_share(deal, (emb_bytes){(const char *)deal->ids, deal->count * sizeof(int64_t)},
                          partition);
}

emb_status emb_rows_begin(emb_split *split, size_t ids_at, emb_draft *draft)
{
    emb_draft_begin(draft, split);
    EMB_TRY(emb_deal_ids(split, ids_at));
    return emb_split_begin(split, split->partitions);
}

static emb_status plan_ids(emb_split *split)
{
    emb_draft draft;
    emb_errand *errand;
    EMB_TRY(emb_rows_begin(split, EMB_IDS_AT, &draft));
    size_t item_bytes = split->request->sinks->capacity_bytes / EMB_MAX(split->deal.count, 1);
    /* In one piece: many smaller ones would go back to the kernel, and be faulted in every call. */
    char *items = emb_split_take(split, split->deal.count, item_bytes);
    if (!items)
        return EMB_OOM;
    for (size_t partition = 0; partition < split->partitions; partition++) {
        if (!emb_rows_involve(split, partition))
            continue;
        draft.words[EMB_IDS_AT] = emb_rows_ids(split, partition);
        EMB_TRY(emb_split_add_checked(split, partition, &draft, &errand));
        errand->request.sink_count = split->request->sink_count;
        errand->request.sinks[0] = (emb_sink){items + split->deal.starts[partition] * item_bytes,
                                              share_count(split, partition) * item_bytes, 0};
    }
    return EMB_OK;
}

/* In the middle of a swap, only some partitions may have the dtype that ACCEPT names. Their rows
 * get the form of the others'. */
static emb_status widen_share(emb_split *split, size_t count, size_t item_bytes, emb_bytes *items)
{
    size_t at = emb_split_option(split, EMB_IDS_AT + 1, "ACCEPT");
    if (!at || at + 1 == split->word_count)
        return emb_split_mismatch(split);
    emb_dtype from;
    emb_dtype to = EMB_F32;
    int64_t dim;
    EMB_TRY(emb_dtype_parse(split->words[at], &from, split->error));
    EMB_TRY(emb_integer_parse(split->words[at + 1], 1, EMB_MAX_DIM, &dim, split->error));
    EMB_TRY(emb_rows_dtype(split, EMB_IDS_AT + 1, &to));
    if (items->size != count * emb_row_bytes(from, dim) || item_bytes != emb_row_bytes(to, dim))
        return emb_split_mismatch(split);
    emb_matrix rows = {items->data, from, count, dim};
    char *wide = emb_split_take(split, count, item_bytes);
    *items = (emb_bytes){wide, count * item_bytes};
    return wide ? emb_matrix_convert(rows, to, EMB_FRACTIONS_ROUNDED, wide, split->error) : EMB_OOM;
}

static emb_status join_lookup(emb_split *split)
{
    const emb_errand *errands = split->fanout.errands;
    size_t item_bytes = 0;
    for (const emb_errand *errand = errands; errand < errands + split->fanout.count; errand++) {
        size_t count = EMB_MAX(share_count(split, errand->partition), 1);
        item_bytes = EMB_MAX(item_bytes, emb_errand_blob(errand).size / count);
    }
    char *out = emb_split_open_blob(split, split->deal.count * item_bytes);
    if (!out)
        return EMB_OOM;
    for (const emb_errand *errand = errands; errand < errands + split->fanout.count; errand++) {
        emb_bytes items = emb_errand_blob(errand);
        size_t count = share_count(split, errand->partition);
        const uint32_t *positions = split->deal.positions + split->deal.starts[errand->partition];
        if (!items.data)
            return emb_split_mismatch(split);
        if (items.size != count * item_bytes)
            EMB_TRY(widen_share(split, count, item_bytes, &items));
        for (size_t i = 0; i < count; i++)
            memcpy(out + positions[i] * item_bytes, items.data + i * item_bytes, item_bytes);
    }
    return emb_split_close_blob(split, (emb_bytes){out, split->deal.count * item_bytes});
}

emb_status emb_rows_dtype(emb_split *split, size_t options_at, emb_dtype *dtype)
{
    size_t at = emb_split_option(split, options_at, "AS");
    return at ? emb_dtype_parse(split->words[at], dtype, split->error) : EMB_OK;
}

emb_status emb_rows_check(emb_split *split, size_t count)
{
    emb_dtype dtype = EMB_U8;
    emb_bytes rows = split->words[EMB_ROWS_AT];
    EMB_TRY(emb_rows_dtype(split, EMB_ROWS_AT + 1, &dtype));
    size_t row_bytes = count ? rows.size / count : 0;
    size_t dim = (row_bytes - emb_dtypes[dtype].extra_bytes) / emb_dtypes[dtype].value_bytes;
    if (row_bytes * count != rows.size ||
        (count && (dim > EMB_MAX_DIM * sizeof(double) || emb_row_bytes(dtype, dim) != row_bytes)))
        return emb_fail(split->error, EMB_ERR, "expected %zu rows of one size, got %zu bytes",
                        count, rows.size);
    return count ? emb_matrix_check((emb_matrix){rows.data, dtype, count, dim}, split->error)
                 : EMB_OK;
}

static emb_status plan_slices(emb_split *split, bool to_all)
{
    emb_draft draft;
    emb_bytes rows;
    emb_bytes state = {0};
    size_t state_at = emb_split_option(split, EMB_ROWS_AT + 1, "STATE");
    EMB_TRY(emb_rows_begin(split, EMB_IDS_AT, &draft));
    EMB_TRY(emb_rows_check(split, split->deal.count));
    EMB_TRY(emb_deal_items(split, EMB_ROWS_AT, &rows));
    if (state_at)
        EMB_TRY(emb_deal_items(split, state_at, &state));
    for (size_t partition = 0; partition < split->partitions; partition++) {
        if (!to_all && !emb_rows_involve(split, partition))
            continue;
        draft.words[EMB_IDS_AT] = emb_rows_ids(split, partition);
        draft.words[EMB_ROWS_AT] = emb_deal_share(&split->deal, rows, partition);
        if (state_at)
            draft.words[state_at] = emb_deal_share(&split->deal, state, partition);
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    }
    return EMB_OK;
}

static emb_status plan_write(emb_split *split)
{
    return plan_slices(split, false);
}

static emb_status join_first(emb_split *split)
{
    return emb_split_adopt(split, split->fanout.errands);
}

static emb_status join_integers(emb_split *split, bool adds)
{
    long long *result = &split->fanout.errands->request.reply->integer;
    for (size_t i = 1; i < split->fanout.count; i++) {
        long long value = split->fanout.errands[i].request.reply->integer;
        *result = adds ? (long long)((uint64_t)*result + value) : EMB_MAX(*result, value);
    }
    return join_first(split);
}

static emb_status join_sum(emb_split *split)
{
    return join_integers(split, true);
}

static emb_status join_highest(emb_split *split)
{
    return join_integers(split, false);
}

/* Every partition takes every step, as Adam's bias correction depends on the count. */
static emb_status plan_push(emb_split *split)
{
    size_t mode_at = emb_split_option(split, EMB_ROWS_AT + 1, "POOL");
    return mode_at ? emb_plan_pooled_push(split, mode_at) : plan_slices(split, true);
}

/* A push that some partitions took is a step for those that refused it too. */
static emb_status mend_push(emb_split *split)
{
    bool refused[EMB_MAX_PARTITIONS] = {0};
    bool was_taken = false;
    for (size_t i = 0; i < split->fanout.count; i++) {
        const emb_errand *errand = &split->fanout.errands[i];
        emb_status code = errand->request.error.code;
        was_taken |= code == EMB_OK;
        refused[errand->partition] = code != EMB_OK && errand->request.reply && !errand->in_doubt;
    }
    size_t step_at = emb_split_option(split, EMB_ROWS_AT + 1, "STEP");
    emb_draft empty = {{EMB_WORD("EMB.PUSH"), [2] = EMB_WORD("BLOB"), EMB_WORD(""), EMB_WORD(""),
                        EMB_WORD("STEP"), split->words[step_at]},
                       step_at ? 7 : 5};
    EMB_TRY(emb_split_begin(split, split->partitions));
    split->fanout.repeatable = false; /* it has no ONCE, which stays free for the real one */
    for (size_t partition = 0; was_taken && partition < split->partitions; partition++)
        if (refused[partition])
            EMB_TRY(emb_split_add_checked(split, partition, &empty, NULL));
    return emb_split_run(split);
}

/* EMB.FILL table ids column... The module knows a resend by its ids. */
static emb_status plan_fill(emb_split *split)
{
    enum { IDS_AT = 2 };
    emb_draft draft;
    emb_bytes columns[EMB_MOST_SPLIT_WORDS];
    const size_t word_count = split->word_count;
    split->request->repeatable = true;
    EMB_TRY(emb_rows_begin(split, IDS_AT, &draft));
    for (size_t at = IDS_AT; at < word_count; at++)
        EMB_TRY(emb_deal_items(split, at, &columns[at]));
    for (size_t partition = 0; partition < split->partitions; partition++) {
        if (!emb_rows_involve(split, partition))
            continue;
        for (size_t at = IDS_AT; at < word_count; at++)
            draft.words[at] = emb_deal_share(&split->deal, columns[at], partition);
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    }
    return EMB_OK;
}

const emb_route emb_row_routes[] = {
    {"EMB.GET", 4, 2, .plan = plan_ids, .join = join_lookup},
    {"EMB.PEEK", 4, 2, .plan = plan_ids, .join = join_lookup},
    {"EMB.EXISTS", 4, 2, .plan = plan_ids, .join = join_lookup},
    {"EMB.POOL", 5, 3, .plan = emb_plan_pool, .join = emb_join_pool},
    {"EMB.MSET", 5, 2, .writes = true, .plan = plan_write, .join = join_first},
    {"EMB.MERGE", 5, 2, .writes = true, .plan = plan_write, .join = join_first},
    {"EMB.PUSH", 5, 2, .writes = true, .plan = plan_push, .join = join_highest, .mend = mend_push},
    {"EMB.DEL", 4, 2, .writes = true, .plan = plan_ids, .join = join_sum},
    {"EMB.FILL", 4, .writes = true, .plan = plan_fill, .join = join_first},
    {0},
};
