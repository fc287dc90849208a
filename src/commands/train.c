/* One step of training: a program's loss, its gradients, and a push to each table. */
#include <xxhash.h>

#include "commands/programs.h"
#include "store/query.h"
#include "tensor/literal.h"
#include "tensor/scalar.h"

static bool is_trained_gather(const emb_node *node, const emb_name *table)
{
    return node->table && node->gradient && (!table || node->table == table);
}

/* What was sent, and not the gradients: those of a resend would differ. */
static emb_status make_mark(emb_call *call, emb_mark *mark)
{
    emb_span inputs = emb_arg_span(call, &emb_param_inputs);
    uint64_t digest = 0;
    for (size_t i = 0; i < inputs.count; i++)
        digest = XXH3_64bits_withSeed(inputs.words[i].data, inputs.words[i].size, digest);
    emb_record sent = {.kind = EMB_RECORD_GROUP,
                       .parts = {[EMB_PART_NAME] = emb_arg(call, &emb_param_predictor),
                                 [EMB_PART_VALUES] = {(const char *)&digest, sizeof digest}}};
    return emb_arg_mark(call, &sent, mark);
}

/* One push with all that was gathered from the table. Its ids are NULL if no gradient reaches it.
 */
static emb_status collect(emb_job *job, const emb_name *table, emb_record *push)
{
    const emb_dtype work = emb_dtypes[table->value.dtype].work;
    const size_t row_bytes = emb_row_bytes(work, table->value.dims.sizes[0]);
    size_t count = 0;
    bool is_reached = false;
    for (const emb_node *node = job->graph.first; node; node = node->later) {
        is_reached |= is_trained_gather(node, table);
        count += is_trained_gather(node, table) ? node->args[0]->count : 0;
    }
    *push = (emb_record){.kind = EMB_RECORD_PUSH, .dtype = work};
    if (!is_reached)
        return EMB_OK;
    char *ids = emb_call_take(job->call, count, sizeof(int64_t));
    char *rows = emb_call_take(job->call, count, row_bytes);
    if (!ids || !rows)
        return EMB_OOM;
    push->parts[EMB_PART_IDS] = (emb_bytes){ids, count * sizeof(int64_t)};
    push->parts[EMB_PART_VALUES] = (emb_bytes){rows, count * row_bytes};
    for (emb_node *node = job->graph.first; node; node = node->later) {
        if (!is_trained_gather(node, table))
            continue;
        EMB_TRY(emb_graph_read(&job->graph, node->args[0], EMB_I64, ids));
        EMB_TRY(emb_graph_read(&job->graph, node->gradient, work, rows));
        ids += node->args[0]->count * sizeof(int64_t);
        rows += node->args[0]->count * row_bytes;
    }
    return EMB_OK;
}

static emb_status plan(emb_job *job, emb_node *loss)
{
    emb_error *error = job->graph.error;
    size_t values = 0;
    EMB_TRY(emb_graph_differentiate(&job->graph, loss));
    emb_graph_want(loss);
    for (emb_node *node = job->graph.first; node; node = node->later) {
        if (!is_trained_gather(node, NULL))
            continue;
        if (node->table->value.dtype == EMB_Q8)
            return emb_fail(error, EMB_ERR,
                            "position %zu: a q8 table cannot be trained; put its rows in detach()",
                            node->position);
        emb_graph_want(node->args[0]);
        emb_graph_want(node->gradient);
        job->graph.held_bytes += emb_row_bytes(emb_dtypes[node->dtype].work, node->count) +
                                 node->args[0]->count * sizeof(int64_t);
        values += node->count + node->args[0]->count * 64;
    }
    emb_call_expect_work(job->call, 1, values * 4, false);
    return emb_job_plan(job);
}

/* Every table gets the mark, so that two sends that overlap cannot both change any of them. */
static emb_status step(emb_job *job, emb_node *loss, const emb_mark *mark, emb_f64_bits *value)
{
    emb_session *session = job->call->session;
    EMB_TRY(plan(job, loss));
    double held;
    EMB_TRY(emb_graph_read(&job->graph, loss, emb_dtypes[loss->dtype].work, &held));
    value->value = emb_real_load(emb_dtypes[loss->dtype].work, &held, 0);
    if (!isfinite(value->value))
        return emb_fail(&session->error, EMB_ERR, "expected a finite loss, got %f", value->value);
    emb_write *writes = emb_call_take(job->call, job->program.tables.count, sizeof *writes);
    if (!writes)
        return EMB_OOM;
    size_t count = 0;
    for (const emb_name *table = job->program.tables.first; table; table = table->next) {
        emb_record *push = &writes[count].record;
        EMB_TRY(collect(job, table, push));
        push->parts[EMB_PART_ONCE] = (emb_bytes){(const char *)mark, sizeof *mark};
        push->parts[EMB_PART_RESULT] = (emb_bytes){(const char *)value, sizeof *value};
        writes[count].table = table->table;
        count += push->parts[EMB_PART_IDS].data != NULL;
    }
    if (emb_store_write(session, writes, count) != EMB_OK)
        return emb_error_prefix(&session->error, "pushing the gradients");
    value->bits = (uint64_t)writes->result;
    return EMB_OK;
}

emb_status emb_job_train(emb_job *job)
{
    emb_call *call = job->call;
    const emb_name *named = emb_names_find(&job->program.statements, emb_bytes_of("loss"));
    if (!named)
        return emb_fail(job->graph.error, EMB_ERR,
                        "expected the program to have a statement `loss = ...`");
    emb_node *loss = emb_graph_build(&job->graph, named->term);
    if (!loss)
        return job->graph.error->code;

    emb_mark mark;
    emb_f64_bits value;
    bool is_marked = emb_arg_given(call, &emb_param_once);
    bool is_resend = false;
    if (is_marked)
        EMB_TRY(make_mark(call, &mark));
    for (const emb_name *table = job->program.tables.first; is_marked && !is_resend && table;
         table = table->next)
        EMB_TRY(emb_table_recall(call->session, table->table, &mark, &is_resend,
                                 (int64_t *)&value.bits));
    if (!is_resend)
        EMB_TRY(step(job, loss, is_marked ? &mark : NULL, &value));
    char digits[EMB_NUMBER_BYTES];
    emb_dtype work = emb_dtypes[loss->dtype].work;
    call->reply->ops->real(
        call->reply,
        (emb_bytes){digits, emb_float_format(emb_real_round(work, value.value), work, digits)});
    return EMB_OK;
}
