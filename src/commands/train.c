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

static size_t bytes_of(const emb_node *node)
{
    return emb_row_bytes(emb_dtypes[node->dtype].work, node->count);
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

/* The gathers from one table that a gradient reaches. */
typedef struct gathers {
    size_t count, ids;
    emb_node *last;
} gathers;

static gathers gathers_from(const emb_job *job, const emb_name *table)
{
    gathers found = {0};
    for (emb_node *node = job->graph.first; node; node = node->later)
        if (is_trained_gather(node, table))
            found = (gathers){found.count + 1, found.ids + node->args[0]->count, node};
    return found;
}

/* Writes the ids and the gradients of all of them, one after another. */
static emb_status join(emb_job *job, const emb_name *table, char *ids, char *rows)
{
    for (emb_node *node = job->graph.first; ids && rows && node; node = node->later) {
        if (!is_trained_gather(node, table))
            continue;
        EMB_TRY(emb_graph_read(&job->graph, node->args[0], EMB_I64, ids));
        EMB_TRY(emb_graph_read(&job->graph, node->gradient, emb_dtypes[node->dtype].work, rows));
        ids += bytes_of(node->args[0]);
        rows += bytes_of(node);
    }
    return ids && rows ? EMB_OK : EMB_OOM;
}

/* One push with all that was gathered from the table. A sole gather's is read where it lies. */
static emb_status collect(emb_job *job, const emb_name *table, gathers found, emb_record *push)
{
    const emb_dtype work = emb_dtypes[table->value.dtype].work;
    emb_bytes ids = {NULL, found.ids * sizeof(int64_t)};
    emb_bytes rows = {NULL, found.ids * emb_row_bytes(work, table->value.dims.sizes[0])};
    if (found.count > 1) {
        char *own_ids = emb_call_take(job->call, ids.size, 1);
        char *own_rows = emb_call_take(job->call, rows.size, 1);
        EMB_TRY(join(job, table, own_ids, own_rows));
        ids.data = own_ids;
        rows.data = own_rows;
    } else if (!(ids.data = emb_graph_values(&job->graph, found.last->args[0])) ||
               !(rows.data = emb_graph_values(&job->graph, found.last->gradient))) {
        return job->graph.error->code;
    }
    *push = (emb_record){.kind = EMB_RECORD_PUSH,
                         .dtype = work,
                         .parts = {[EMB_PART_IDS] = ids, [EMB_PART_VALUES] = rows}};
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
        bool is_sole = gathers_from(job, node->table).count == 1;
        (is_sole ? emb_graph_hold : emb_graph_want)(node->args[0]);
        (is_sole ? emb_graph_hold : emb_graph_want)(node->gradient);
        job->graph.held_bytes += is_sole ? 0 : bytes_of(node) + bytes_of(node->args[0]);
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
        gathers found = gathers_from(job, table);
        if (found.count == 0)
            continue;
        emb_record *push = &writes[count].record;
        EMB_TRY(collect(job, table, found, push));
        push->parts[EMB_PART_ONCE] = (emb_bytes){(const char *)mark, sizeof *mark};
        push->parts[EMB_PART_RESULT] = (emb_bytes){(const char *)value, sizeof *value};
        writes[count++].table = table->table;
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
