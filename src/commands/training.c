/* The commands that a trainer pulls and pushes with. */
#include "commands/groups.h"
#include "commands/operands.h"
#include "store/query.h"

static const emb_param offsets = {.name = "offsets", .token = "OFFSETS"};
static const emb_param weights = {.name = "weights",
                                  .token = "WEIGHTS",
                                  .optional = true,
                                  .summary =
                                      "An f32 for each id, packed, that multiplies its row."};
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
