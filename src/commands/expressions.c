/* The commands that run programs. */
#include "commands/programs.h"

static const emb_param program = {.name = "program"};
static const emb_param operator_name = {.name = "operator", .optional = true};
static const emb_param as_blob = {.name = "blob",
                                  .token = "BLOB",
                                  .type = EMB_PARAM_TOKEN,
                                  .optional = true,
                                  .summary = "Gives a value packed, in row-major order."};
static const emb_param with_shape = {.name = "withshape",
                                     .token = "WITHSHAPE",
                                     .type = EMB_PARAM_TOKEN,
                                     .optional = true,
                                     .summary = "Gives a value as `[dtype, shape, value]`."};
static const emb_param as = {
    .name = "dtype",
    .token = "AS",
    .optional = true,
    .summary = "The dtype to give a value in. A float dtype leaves integers as they are."};
static const emb_param outputs = {.name = "names",
                                  .token = "OUTPUT",
                                  .optional = true,
                                  .summary =
                                      "The statements to give, with commas between, in place of "
                                      "the outputs. Only the inputs that they use are needed."};
static const emb_param profile = {.name = "profile",
                                  .token = "PROFILE",
                                  .type = EMB_PARAM_TOKEN,
                                  .optional = true,
                                  .summary = "Makes the reply a pair, whose second half maps "
                                             "operators to the nanoseconds that they took."};

static emb_status choose_dtype(emb_call *call, const emb_node *node, emb_dtype *dtype)
{
    emb_error *error = &call->session->error;
    *dtype = node->dtype;
    if (emb_arg_given(call, &as) && emb_dtype_parse(emb_arg(call, &as), dtype, error) != EMB_OK)
        return emb_error_prefix(error, "AS");
    if (*dtype == EMB_Q8)
        return emb_fail(error, EMB_ERR, "AS: expected a dtype of single values, got q8");
    if (emb_dtypes[*dtype].is_float && !emb_dtypes[node->dtype].is_float)
        *dtype = node->dtype;
    return EMB_OK;
}

static emb_status reply_text(emb_job *job, emb_node *node, emb_dtype dtype)
{
    emb_call *call = job->call;
    size_t most_bytes = emb_value_text_bytes(dtype, &node->dims);
    EMB_TRY(call->reply->ops->allow(call->reply, most_bytes, job->graph.error));
    emb_call_expect_work(call, 1, most_bytes / 16, true);
    void *values = emb_call_take(call, 1, emb_row_bytes(dtype, node->count));
    char *text = emb_call_take(call, most_bytes, 1);
    if (!values || !text)
        return EMB_OOM;
    EMB_TRY(emb_graph_read(&job->graph, node, dtype, values));
    emb_value value = {.dtype = dtype, .dims = node->dims, .data = values};
    return emb_reply_bulk(call->reply, (emb_bytes){text, emb_value_format(&value, text)});
}

static emb_status reply_value(emb_job *job, emb_node *node)
{
    emb_reply *reply = job->call->reply;
    emb_dtype dtype;
    EMB_TRY(choose_dtype(job->call, node, &dtype));
    if (emb_arg_given(job->call, &with_shape)) {
        emb_reply_array(reply, 3);
        emb_reply_text(reply, emb_dtypes[dtype].name);
        emb_reply_text(reply, EMB_DIMS(&node->dims));
    }
    if (!emb_arg_given(job->call, &as_blob))
        return reply_text(job, node, dtype);
    size_t bytes = emb_row_bytes(dtype, node->count);
    char *out = reply->ops->open_blob(reply, bytes, job->graph.error);
    if (!out)
        return job->graph.error->code;
    EMB_TRY(emb_graph_read(&job->graph, node, dtype, out));
    reply->ops->advance(reply, bytes);
    return EMB_OK;
}

static void reply_profile(emb_job *job)
{
    size_t count = 0;
    for (int is_replying = 0; is_replying < 2; is_replying++) {
        if (is_replying)
            emb_reply_map(job->call->reply, count);
        for (const emb_operator *op = emb_operators; op->name; op++) {
            int64_t time_ns = emb_graph_time_ns(&job->graph, op);
            count += time_ns >= 0;
            if (is_replying && time_ns >= 0) {
                emb_reply_text(job->call->reply, op->name);
                emb_reply_integer(job->call->reply, time_ns);
            }
        }
    }
}

/* Builds and plans the `wanted` statements, and replies with a map of them or with the only one. */
static emb_status reply_statements(emb_job *job, const emb_name *const *wanted, size_t count,
                                   bool is_map)
{
    emb_reply *reply = job->call->reply;
    for (size_t i = 0; i < count; i++) {
        if (!emb_graph_build(&job->graph, wanted[i]->term))
            return job->graph.error->code;
        emb_graph_want(wanted[i]->term->node);
    }
    EMB_TRY(emb_job_plan(job));
    job->graph.is_timed = emb_arg_given(job->call, &profile);
    if (job->graph.is_timed)
        emb_reply_array(reply, 2);
    if (is_map)
        emb_reply_map(reply, count);
    for (size_t i = 0; i < count; i++) {
        if (is_map)
            emb_reply_bulk(reply, wanted[i]->text);
        EMB_TRY(reply_value(job, wanted[i]->term->node));
    }
    if (job->graph.is_timed)
        reply_profile(job);
    return EMB_OK;
}

static emb_status evaluate_last(emb_job *job)
{
    const emb_name *last = job->program.statements.last;
    return reply_statements(job, &last, 1, false);
}

static emb_status evaluate_outputs(emb_job *job)
{
    const emb_names *statements = &job->program.statements;
    const emb_name *wanted[EMB_MAX_NAMES];
    size_t count = 0;
    emb_bytes list = emb_arg(job->call, &outputs);
    for (const emb_name *name = statements->first; name && !list.data; name = name->next)
        if (!name->is_used)
            wanted[count++] = name;
    for (size_t at = 0; list.data && at <= list.size; count++) {
        const char *comma = memchr(list.data + at, ',', list.size - at);
        emb_bytes name = {list.data + at,
                          comma ? (size_t)(comma - list.data) - at : list.size - at};
        if (count == EMB_MAX_NAMES)
            return emb_fail(job->graph.error, EMB_ERR, "OUTPUT: expected at most %d names",
                            EMB_MAX_NAMES);
        if (!(wanted[count] = emb_names_get(statements, name, "a statement", job->graph.error)))
            return EMB_ERR;
        at += name.size + 1;
    }
    return reply_statements(job, wanted, count, true);
}

static emb_status eval(emb_call *call)
{
    return emb_job_run(call, emb_arg(call, &program), evaluate_last);
}

static emb_status run(emb_call *call)
{
    emb_bytes text;
    EMB_TRY(emb_arg_predictor(call, &text));
    return emb_job_run(call, text, evaluate_outputs);
}

static emb_status train(emb_call *call)
{
    emb_bytes text;
    EMB_TRY(emb_arg_predictor(call, &text));
    return emb_job_run(call, text, emb_job_train);
}

static emb_status reply_help(emb_call *call, const emb_operator *op)
{
    char line[512] = "";
    FILE *out = fmemopen(line, sizeof line - 1, "w");
    if (!out)
        return emb_fail(&call->session->error, EMB_OOM, "no memory for the help");
    emb_operator_print_help(op, out);
    (void)fclose(out);
    return emb_reply_status(call->reply, line);
}

static emb_status list_operators(emb_call *call)
{
    emb_bytes name = emb_arg(call, &operator_name);
    if (name.data) {
        const emb_operator *op = emb_operator_find(name);
        return op ? reply_help(call, op)
                  : emb_fail(&call->session->error, EMB_ERR, "no operator is named %s",
                             EMB_QUOTE(name));
    }
    size_t count = 0;
    while (emb_operators[count].name)
        count++;
    emb_reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++)
        EMB_TRY(reply_help(call, &emb_operators[i]));
    return EMB_OK;
}

static const emb_command_spec commands[] = {
    {.name = "EMB.EVAL",
     .run = eval,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&program, &emb_param_inputs, &as_blob, &with_shape, &as, &profile),
     .summary = "Compute an expression over tables and inputs.",
     .details = "It creates no rows. [Queries](queries.md) describes the language.",
     .reply = "the value of the last statement"},
    {.name = "EMB.RUN",
     .run = run,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&emb_param_predictor, &emb_param_inputs, &outputs, &as_blob, &with_shape,
                          &as, &profile),
     .summary = "Compute a predictor's outputs.",
     .reply = "a map from the outputs' names to their values"},
    {.name = "EMB.TRAIN",
     .run = train,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY,
     .params = EMB_PARAMS(&emb_param_predictor, &emb_param_inputs, &emb_param_once),
     .summary = "Push the gradients of a predictor's loss to its tables.",
     .details = "Each table takes one step of its own optimizer. All of them change, or none.",
     .reply = "the loss before the step"},
    {.name = "EMB.OPERATORS",
     .run = list_operators,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&operator_name),
     .summary = "Show what programs can use.",
     .reply = "a line of help for each operator, or for the one named"},
    {0},
};

const emb_command_group emb_expression_commands = {"Expressions", commands};
