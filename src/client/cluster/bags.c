/* Pooling and its backward step. A partition gets only the bags that have ids there, and sums them:
 * the divisor of a mean depends on the whole bag, so it is applied here. */
#include <float.h>
#include <math.h>

#include "client/cluster/rows.h"
#include "tensor/convert.h"
#include "tensor/pool.h"

/* The pieces of the bags, by partition. */
typedef struct pieces {
    emb_bags bags;
    size_t *starts;    /* of each partition's pieces, and then the end */
    size_t *bag_of;    /* for each piece */
    int64_t *offsets;  /* for each piece, among its partition's ids */
    size_t offsets_at; /* the words that have these */
    size_t weights_at;
    emb_dtype dtype, work;
} pieces;

static emb_status read_bags(emb_split *split, size_t mode_at, size_t options_at, pieces *cut)
{
    emb_pool_mode mode;
    cut->offsets_at = emb_split_option(split, options_at, "OFFSETS");
    cut->weights_at = emb_split_option(split, options_at, "WEIGHTS");
    if (!cut->offsets_at)
        return emb_fail(split->error, EMB_ERR, "expected OFFSETS");
    EMB_TRY(emb_pool_mode_parse(split->words[mode_at], &mode, split->error));
    return emb_bags_make(mode, split->deal.count, split->words[cut->offsets_at],
                         cut->weights_at ? &split->words[cut->weights_at] : NULL, &cut->bags,
                         split->error);
}

static emb_status cut_bags(emb_split *split, pieces *cut)
{
    const emb_deal *deal = &split->deal;
    size_t *bag_at = emb_split_take(split, deal->count, sizeof *bag_at);
    cut->starts = emb_split_take(split, split->partitions + 1, sizeof *cut->starts);
    cut->bag_of = emb_split_take(split, deal->count, sizeof *cut->bag_of);
    cut->offsets = emb_split_take(split, deal->count, sizeof *cut->offsets);
    if (!bag_at || !cut->starts || !cut->bag_of || !cut->offsets)
        return EMB_OOM;
    for (size_t bag = 0, i = 0; bag < cut->bags.count; bag++)
        for (size_t end = emb_bags_start(&cut->bags, bag + 1); i < end; i++)
            bag_at[i] = bag;
    size_t count = 0;
    for (size_t partition = 0; partition < split->partitions; partition++) {
        size_t first = deal->starts[partition];
        cut->starts[partition] = count;
        for (size_t i = first; i < deal->starts[partition + 1]; i++) {
            size_t bag = bag_at[deal->positions[i]];
            if (i > first && bag == cut->bag_of[count - 1])
                continue;
            cut->bag_of[count] = bag;
            cut->offsets[count++] = (int64_t)(i - first);
        }
    }
    cut->starts[split->partitions] = count;
    return EMB_OK;
}

static emb_bytes pieces_of(const pieces *cut, const void *items, size_t item_bytes,
                           size_t partition)
{
    size_t start = cut->starts[partition];
    return (emb_bytes){(const char *)items + start * item_bytes,
                       (cut->starts[partition + 1] - start) * item_bytes};
}

/* Returns the index of an option's value, after adding the option if the draft lacks it. */
static size_t ensure_option(emb_draft *draft, size_t at, emb_bytes keyword)
{
    if (at)
        return at;
    draft->words[draft->count++] = keyword;
    return draft->count++;
}

emb_status emb_plan_pool(emb_split *split)
{
    enum { MODE_AT = 2, IDS_AT = 4 };
    emb_draft draft;
    emb_bytes weights = {0};
    pieces *cut = split->notes = emb_split_take(split, 1, sizeof *cut);
    if (!cut)
        return EMB_OOM;
    cut->dtype = EMB_F32;
    EMB_TRY(emb_rows_begin(split, IDS_AT, &draft));
    EMB_TRY(emb_rows_dtype(split, IDS_AT + 1, &cut->dtype));
    EMB_TRY(read_bags(split, MODE_AT, IDS_AT + 1, cut));
    EMB_TRY(cut_bags(split, cut));
    if (cut->weights_at)
        EMB_TRY(emb_deal_items(split, cut->weights_at, &weights));
    cut->work = cut->dtype == EMB_F64 ? EMB_F64 : EMB_F32;
    draft.words[ensure_option(&draft, emb_split_option(split, IDS_AT + 1, "AS"), EMB_WORD("AS"))] =
        emb_bytes_of(emb_dtypes[cut->work].name);
    if (cut->bags.mode != EMB_POOL_MAX)
        draft.words[MODE_AT] = EMB_WORD("SUM");
    for (size_t partition = 0; partition < split->partitions; partition++) {
        if (!emb_rows_involve(split, partition))
            continue;
        draft.words[IDS_AT] = emb_rows_ids(split, partition);
        /* With no ids at all, one empty bag tells the dim. */
        draft.words[cut->offsets_at] =
            split->deal.count ? pieces_of(cut, cut->offsets, sizeof(int64_t), partition)
                              : (emb_bytes){(const char *)&(int64_t){0}, sizeof(int64_t)};
        if (cut->weights_at)
            draft.words[cut->weights_at] = emb_deal_share(&split->deal, weights, partition);
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    }
    return EMB_OK;
}

static emb_status add_pieces(emb_split *split, const emb_pooler *pool, char *totals)
{
    const pieces *cut = split->notes;
    size_t row_bytes = emb_row_bytes(cut->work, pool->dim);
    for (size_t i = 0; split->deal.count && i < split->fanout.count; i++) {
        const emb_errand *errand = &split->fanout.errands[i];
        emb_bytes sums = emb_errand_blob(errand);
        size_t piece = cut->starts[errand->partition];
        if (sums.size != (cut->starts[errand->partition + 1] - piece) * row_bytes)
            return emb_split_mismatch(split);
        for (const char *sum = sums.data; sum < sums.data + sums.size; sum += row_bytes)
            emb_pool_add(pool, &(const void *){sum}, NULL, 1,
                         totals + cut->bag_of[piece++] * row_bytes);
    }
    return EMB_OK;
}

emb_status emb_join_pool(emb_split *split)
{
    const pieces *cut = split->notes;
    const emb_errand *first = split->fanout.errands;
    size_t count = cut->starts[first->partition + 1] - cut->starts[first->partition];
    size_t dim =
        emb_errand_blob(first).size / EMB_MAX(count, 1) / emb_dtypes[cut->work].value_bytes;
    if (dim < 1 || dim > EMB_MAX_DIM)
        return emb_split_mismatch(split);
    size_t row_bytes = emb_row_bytes(cut->work, dim);
    size_t out_bytes = cut->bags.count * emb_row_bytes(cut->dtype, dim);
    char *totals = emb_split_take(split, cut->bags.count, row_bytes);
    char *out = emb_split_open_blob(split, out_bytes);
    emb_pooler pool;
    if (!totals || !out)
        return EMB_OOM;
    EMB_TRY(emb_pool_make(cut->bags.mode, cut->work, dim, &pool, split->error));
    for (size_t bag = 0; bag < cut->bags.count; bag++)
        emb_pool_start(&pool, totals + bag * row_bytes);
    EMB_TRY(add_pieces(split, &pool, totals));
    for (size_t bag = 0; bag < cut->bags.count; bag++)
        emb_pool_finish(&pool, emb_bags_divisor(&cut->bags, bag), totals + bag * row_bytes);
    EMB_TRY(emb_matrix_convert((emb_matrix){totals, cut->work, cut->bags.count, dim}, cut->dtype,
                               EMB_FRACTIONS_ROUNDED, out, split->error));
    return emb_split_close_blob(split, (emb_bytes){out, out_bytes});
}

/* Each id's share of its bag's gradient, in the order of the deal. */
static emb_status share_out(emb_split *split, const pieces *cut, emb_bytes *weights)
{
    const emb_deal *deal = &split->deal;
    float *shares = emb_split_take(split, 2 * deal->count, sizeof *shares);
    if (!shares)
        return EMB_OOM;
    for (size_t bag = 0, i = 0; bag < cut->bags.count; bag++) {
        double divisor = emb_bags_divisor(&cut->bags, bag);
        for (size_t end = emb_bags_start(&cut->bags, bag + 1); i < end; i++)
            shares[deal->count + i] =
                (float)fmax(-FLT_MAX, fmin(FLT_MAX, emb_bags_share(&cut->bags, i, divisor)));
    }
    for (size_t i = 0; i < deal->count; i++)
        shares[i] = shares[deal->count + deal->positions[i]];
    *weights = (emb_bytes){(const char *)shares, deal->count * sizeof *shares};
    return EMB_OK;
}

emb_status emb_plan_pooled_push(emb_split *split, size_t mode_at)
{
    emb_draft draft;
    pieces cut;
    emb_bytes weights = {0};
    EMB_TRY(emb_rows_begin(split, EMB_IDS_AT, &draft));
    EMB_TRY(read_bags(split, mode_at, EMB_ROWS_AT + 1, &cut));
    EMB_TRY(emb_rows_check(split, cut.bags.count));
    EMB_TRY(cut_bags(split, &cut));
    if (cut.bags.mode == EMB_POOL_MEAN || cut.bags.mode == EMB_POOL_SQRTN || cut.weights_at) {
        draft.words[mode_at] = EMB_WORD("SUM");
        cut.weights_at = ensure_option(&draft, cut.weights_at, EMB_WORD("WEIGHTS"));
        EMB_TRY(share_out(split, &cut, &weights));
    }
    emb_bytes given = split->words[EMB_ROWS_AT];
    size_t row_bytes = given.size / EMB_MAX(cut.bags.count, 1);
    char *gradients = emb_split_take(split, cut.starts[split->partitions], row_bytes);
    if (!gradients)
        return EMB_OOM;
    for (size_t i = 0; i < cut.starts[split->partitions]; i++)
        memcpy(gradients + i * row_bytes, given.data + cut.bag_of[i] * row_bytes, row_bytes);
    for (size_t partition = 0; partition < split->partitions; partition++) {
        draft.words[EMB_IDS_AT] = emb_rows_ids(split, partition);
        draft.words[EMB_ROWS_AT] = pieces_of(&cut, gradients, row_bytes, partition);
        draft.words[cut.offsets_at] = pieces_of(&cut, cut.offsets, sizeof(int64_t), partition);
        if (cut.weights_at)
            draft.words[cut.weights_at] = emb_deal_share(&split->deal, weights, partition);
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    }
    return EMB_OK;
}
