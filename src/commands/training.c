/* The commands that a trainer pulls and pushes with. */
#include "commands/groups.h"
#include "commands/operands.h"
#include "store/query.h"
#include "tensor/literal.h"

static const emb_param offsets = {.name = "offsets", .token = "OFFSETS"};
static const emb_param weights = {
    .name = "weights",
    .token = "WEIGHTS",
    .optional = true,
    .summary = "With `BLOB`: an f32 for each id, packed, that multiplies its row."};
static const emb_param mode = {.name = "mode"};
static const emb_param pooled = {.name = "pool",
                                 .token = "POOL",
                                 .type = EMB_PARAM_BLOCK,
                                 .optional = true,
                                 .children = EMB_PARAMS(&mode, &offsets),
                                 .summary =
                                     "With `BLOB`: the backward step of `EMB.POOL` with `SUM`, "
                                     "`MEAN` or `SQRTN`. There is one gradient for each bag."};
static const emb_param rate = {.name = "x",
                               .token = "LR",
                               .type = EMB_PARAM_DOUBLE,
                               .optional = true,
                               .summary = "The learning rate of this push alone."};
static const emb_param step = {
    .name = "t",
    .token = "STEP",
    .type = EMB_PARAM_INTEGER,
    .optional = true,
    .summary =
        "The optimizer's step, from 1, in place of the table's next. The table keeps the highest."};

static const emb_param text_bags = {.name = "bag", .multiple = true};
static const emb_param blob_bags = {.name = "blob",
                                    .token = "BLOB",
                                    .type = EMB_PARAM_BLOCK,
                                    .children = EMB_PARAMS(&emb_param_packed_ids, &offsets)};
static const emb_param bags = {
    .name = "bags", .type = EMB_PARAM_ONEOF, .children = EMB_PARAMS(&text_bags, &blob_bags)};
static const emb_param peek = {.name = "peek",
                               .token = "PEEK",
                               .type = EMB_PARAM_TOKEN,
                               .optional = true,
                               .summary = "Creates no rows."};

static emb_status parse_bags(emb_call *call, emb_ids *ids, emb_bytes *starts)
{
    emb_error *error = &call->session->error;
    emb_span span = emb_arg_span(call, &text_bags);
    size_t most = emb_span_bytes(span) / 2;
    int64_t *parsed = emb_call_take(call, most, sizeof *parsed);
    int64_t *bag_starts = emb_call_take(call, span.count, sizeof *bag_starts);
    if (!parsed || !bag_starts)
        return EMB_OOM;
    emb_call_expect_work(call, most, 0, true);
    size_t id_count = 0;
    size_t bag = 0;
    for (; span.count > 0; bag++) {
        emb_bytes text;
        size_t size;
        EMB_TRY(emb_span_next_vector(call, &span, &text));
        if (emb_id_list_parse(text, most - id_count, parsed + id_count, &size, error) != EMB_OK)
            return emb_error_prefix(error, "bag %zu", bag);
        bag_starts[bag] = (int64_t)id_count;
        id_count += size;
    }
    *ids = (emb_ids){parsed, id_count};
    *starts = (emb_bytes){(const char *)bag_starts, bag * sizeof *bag_starts};
    return EMB_OK;
}

static emb_status read_bags(emb_call *call, emb_pooled_read *read)
{
    emb_error *error = &call->session->error;
    emb_pool_mode how;
    emb_bytes starts = emb_arg(call, &offsets);
    emb_bytes factors = emb_arg(call, &weights);
    EMB_TRY(emb_pool_mode_parse(emb_arg(call, &mode), &how, error));
    if (factors.data && !emb_call_is_blob(call))
        return emb_fail(error, EMB_ERR, "WEIGHTS needs BLOB");
    EMB_TRY(emb_call_is_blob(call) ? emb_arg_ids(call, &read->ids)
                                   : parse_bags(call, &read->ids, &starts));
    return emb_bags_make(how, read->ids.count, starts, factors.data ? &factors : NULL, &read->bags,
                         error);
}

static emb_status reply_blob(emb_call *call, emb_pooled_read *read, size_t dim)
{
    emb_reply *reply = call->reply;
    size_t bytes = read->bags.count * emb_row_bytes(read->dtype, dim);
    read->rows = reply->ops->open_blob(reply, bytes, &call->session->error);
    if (!read->rows)
        return call->session->error.code;
    EMB_TRY(emb_table_pool(call->session, call->table, read));
    (void)reply->ops->advance(reply, bytes);
    return EMB_OK;
}

static emb_status reply_text(emb_call *call, emb_pooled_read *read, size_t dim)
{
    EMB_TRY(emb_call_allow_vectors(call, read->bags.count, read->dtype, dim));
    read->rows = emb_call_take(call, read->bags.count, emb_row_bytes(read->dtype, dim));
    if (!read->rows)
        return EMB_OOM;
    EMB_TRY(emb_table_pool(call->session, call->table, read));
    return emb_call_reply_vectors(call,
                                  (emb_matrix){read->rows, read->dtype, read->bags.count, dim});
}

static emb_status pool(emb_call *call)
{
    size_t dim = emb_table_created(call->table)->recipe.dim;
    bool as_text = !emb_call_is_blob(call);
    bool creates = !emb_arg_given(call, &peek);
    emb_pooled_read read = {0};
    EMB_TRY(emb_arg_dtype(call, EMB_F32, as_text, &read.dtype));
    EMB_TRY(read_bags(call, &read));
    if (creates && !(read.found = emb_call_take(call, read.ids.count, 1)))
        return EMB_OOM;
    emb_call_expect_work(call, read.ids.count, dim, false);
    emb_call_expect_work(call, read.bags.count, dim, as_text);
    EMB_TRY(as_text ? reply_text(call, &read, dim) : reply_blob(call, &read, dim));
    if (creates && call->reply->failure == EMB_OK)
        emb_call_create_missing(call, read.ids, read.found, read.missing);
    return EMB_OK;
}

static emb_status add_pooling(emb_call *call, emb_record *record)
{
    emb_error *error = &call->session->error;
    bool is_pooled = emb_arg_given(call, &pooled);
    if (is_pooled && !emb_call_is_blob(call))
        return emb_fail(error, EMB_ERR, "POOL needs BLOB");
    if (!is_pooled && emb_arg_given(call, &weights))
        return emb_fail(error, EMB_ERR, "WEIGHTS needs POOL");
    record->parts[EMB_PART_POOL] = emb_arg(call, &mode);
    record->parts[EMB_PART_OFFSETS] = emb_arg(call, &offsets);
    record->parts[EMB_PART_WEIGHTS] = emb_arg(call, &weights);
    return EMB_OK;
}

static emb_status push(emb_call *call)
{
    emb_record record = {.kind = EMB_RECORD_PUSH};
    emb_dtype stored = emb_table_created(call->table)->recipe.dtype;
    emb_dtype usual = stored == EMB_F64 && !emb_arg_given(call, &pooled) ? EMB_F64 : EMB_F32;
    double given_rate;
    int64_t given_step;
    EMB_TRY(add_pooling(call, &record));
    EMB_TRY(emb_arg_real(call, &rate, &given_rate));
    EMB_TRY(emb_arg_integer(call, &step, 1, INT64_MAX, &given_step));
    if (emb_arg_given(call, &rate))
        record.parts[EMB_PART_LR] = (emb_bytes){(const char *)&given_rate, sizeof given_rate};
    if (emb_arg_given(call, &step))
        record.parts[EMB_PART_STEP] = (emb_bytes){(const char *)&given_step, sizeof given_step};
    EMB_TRY(emb_arg_dtype(call, usual, !emb_call_is_blob(call), &record.dtype));
    EMB_TRY(emb_arg_slices(call, &record));
    int64_t table_step;
    EMB_TRY(emb_call_write(call, &record, &table_step));
    return emb_reply_integer(call->reply, table_step);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.POOL",
     .run = pool,
     .flags = EMB_READS | EMB_CREATES_ROWS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &mode, &bags, &weights, &peek, &emb_param_as),
     .summary = "Reduce each bag of ids to one row, creating the rows that are missing.",
     .details = "`mode` is `SUM`, `MEAN`, `SQRTN` or `MAX`. A text bag is `[3,7,9]`; `offsets` "
                "holds each bag's start as an int64. The result is f32 unless `AS` says otherwise. "
                "See [training](training.md).",
     .reply = "a row for each bag: an array of text vectors, or one blob"},
    {.name = "EMB.PUSH",
     .run = push,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_slices, &pooled, &weights, &emb_param_as,
                          &emb_param_scale, &rate, &step, &emb_param_once),
     .summary = "Apply gradients with the table's optimizer.",
     .details = "The gradients of duplicate ids are summed, and each row is then updated once. "
                "Gradients are f32 unless `AS` says otherwise; for an f64 table without `POOL`, "
                "f64. See [training](training.md).",
     .reply = "the table's step"},
    {0},
};

const emb_command_group emb_training_commands = {"Training", commands};
