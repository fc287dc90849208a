/* Runs programs on shared memory. */

#include "client/local.h"
#include "client/programs.h"
#include "expr/graph.h"
#include "expr/predictor.h"

/* The client's own handle for a name, which has no dim and follows the name to any table. */
static emb_table_handle *handle_for(emb_client *client, emb_bytes name)
{
    emb_table_handle *table = client->tables;
    while (table && (table->dim || !emb_bytes_equal(table->name, name)))
        table = table->next;
    if (table || emb_handle_make(client, name, &(emb_table_stats){0}, &table) == EMB_OK)
        return table;
    return NULL;
}

static emb_status open_table(emb_client *client, emb_bytes name, emb_table_handle **table,
                             emb_row_recipe *recipe)
{
    emb_table_handle *found = *table = handle_for(client, name);
    if (!found)
        return EMB_OOM;
    if (!emb_local_view_holds(client, &found->view, found->view_epoch)) {
        found->view_epoch = 0;
        emb_status status = emb_local_locate(found);
        if (status != EMB_OK || !found->view_epoch) {
            emb_table_close(found);
            return status != EMB_OK ? status : EMB_ERR;
        }
    }
    return emb_view_recipe(&found->view, recipe) == EMB_READ_DONE ? EMB_OK : EMB_ERR;
}

static emb_status read_rows(void *context, void *table, emb_read *read)
{
    emb_client *client = context;
    const emb_table_handle *handle = table;
    if (emb_view_read(&handle->view, read, &client->scratch, &client->error) == EMB_READ_DONE)
        return EMB_OK;
    return emb_fail(&client->error, EMB_ERR, "shared memory did not serve");
}

static emb_status read_predictor(emb_client *client, emb_bytes name, emb_bytes *text)
{
    emb_table_handle *shelf;
    emb_row_recipe recipe;
    EMB_TRY(open_table(client, emb_bytes_of(EMB_PREDICTOR_TABLE), &shelf, &recipe));
    int64_t id = emb_predictor_id(name);
    char *row = emb_scratch_take(&client->scratch, EMB_PREDICTOR_ROW_BYTES, 1, &client->error);
    if (!row || !emb_predictor_fits(&recipe))
        return EMB_ERR;
    EMB_TRY(read_rows(
        client, shelf,
        &(emb_read){.ids = {&id, 1}, .rows = row, .dtype = EMB_U8, .fill = EMB_FILL_ZEROS}));
    *text = emb_predictor_program(row, name);
    return text->data ? EMB_OK : EMB_ERR;
}

static emb_status bind_names(emb_client *client, const emb_predictor *predictor,
                             emb_program *program)
{
    for (size_t i = 0; i < predictor->input_count; i++) {
        const emb_array *input = &predictor->inputs[i];
        emb_value value = {.dtype = input->dtype, .dims = input->dims, .data = input->data};
        EMB_TRY(emb_program_bind(program, emb_bytes_of(input->name), &value, &client->error));
    }
    for (emb_name *name = program->tables.first; name; name = name->next) {
        emb_table_handle *table;
        emb_row_recipe recipe;
        EMB_TRY(open_table(client, name->text, &table, &recipe));
        name->table = table;
        name->value = (emb_value){.dtype = recipe.dtype, .dims = {1, {recipe.dim}}};
    }
    return EMB_OK;
}

/* Whether all the tables still have their names, on a server that is still there. */
static bool all_hold(emb_client *client, const emb_program *program)
{
    for (const emb_name *name = program->tables.first; name; name = name->next) {
        const emb_table_handle *table = name->table;
        if (!emb_local_view_holds(client, &table->view, table->view_epoch))
            return false;
    }
    return true;
}

static emb_status compute(emb_client *client, const emb_query *query, const emb_program *program)
{
    const emb_predictor *predictor = &query->predictor;
    emb_graph graph = {
        .scratch = &client->scratch, .error = &client->error, .read = read_rows, .context = client};
    emb_node *nodes[EMB_MAX_NAMES];
    for (size_t i = 0; i < predictor->output_count; i++) {
        const emb_name *statement =
            query->program
                ? program->statements.last
                : emb_names_find(&program->statements, emb_bytes_of(predictor->outputs[i].name));
        if (!statement || !(nodes[i] = emb_graph_build(&graph, statement->term)))
            return EMB_ERR;
        emb_graph_want(nodes[i]);
    }
    EMB_TRY(emb_graph_plan(&graph));
    for (size_t i = 0; i < predictor->output_count; i++) {
        emb_array *output = &predictor->outputs[i];
        EMB_TRY(emb_output_fit(client, output, nodes[i]->dtype, &nodes[i]->dims));
        EMB_TRY(emb_graph_read(&graph, nodes[i], output->dtype, output->data));
    }
    return EMB_OK;
}

static emb_status run_here(emb_client *client, const emb_query *query)
{
    emb_bytes text = emb_bytes_of(query->program ? query->program : "");
    emb_program program;
    if (!query->program)
        EMB_TRY(read_predictor(client, emb_bytes_of(query->predictor.name), &text));
    EMB_TRY(emb_program_parse(text, &client->scratch, &program, &client->error));
    EMB_TRY(bind_names(client, &query->predictor, &program));
    /* Locating a table can reconnect, which ends the mapping that the earlier ones were in. */
    if (!all_hold(client, &program))
        return EMB_ERR;
    EMB_TRY(compute(client, query, &program));
    return all_hold(client, &program) ? EMB_OK : EMB_ERR;
}

static bool overlaps(const emb_array *input, const emb_array *output)
{
    uintptr_t in = (uintptr_t)input->data;
    uintptr_t out = (uintptr_t)output->data;
    return output->capacity && in < out + emb_row_bytes(output->dtype, output->capacity) &&
           out < in + emb_row_bytes(input->dtype, emb_dims_count(&input->dims, 0));
}

/* Here, inputs are read while outputs are written. The server has them all before it answers. */
static bool writes_over_inputs(const emb_predictor *predictor)
{
    for (size_t i = 0; i < predictor->input_count; i++)
        for (size_t j = 0; j < predictor->output_count; j++)
            if (overlaps(&predictor->inputs[i], &predictor->outputs[j]))
                return true;
    return false;
}

emb_status emb_local_query(emb_client *client, const emb_query *query, bool *is_done)
{
    /* Behind requests in flight, only the server keeps the order. */
    bool can_run = !client->link.channel.queue && !client->link.in_transaction &&
                   emb_link_check_region(&client->link) && !writes_over_inputs(&query->predictor);
    emb_status status = can_run ? run_here(client, query) : EMB_ERR;
    *is_done = status == EMB_OK;
    return status == EMB_IO || status == EMB_TIMEOUT ? status : EMB_OK;
}
