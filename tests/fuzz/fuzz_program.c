/* Any text as a program: parsed, built, differentiated and run, on inputs and tables that every
 * name has. What a value prints as must read back to the same shape. */
#include <stdlib.h>

#include "expr/graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { DIM = 3, MOST_WORK = 300000 };

static emb_status read_rows(void *context, void *table, emb_read *read)
{
    (void)context;
    (void)table;
    memset(read->rows, 0x3c,
           read->ids.count * emb_row_bytes(read->dtype, read->dot_with.first ? 1 : DIM));
    return EMB_OK;
}

/* The first letter of a name chooses what it stands for. */
static void bind_names(emb_program *program, emb_scratch *scratch, emb_error *error)
{
    static const char *const literals[] = {"2", "[1,0,-1]", "[[0.5,2,3],[4,5,6]]", "[]", "1e300"};
    for (const emb_name *input = program->inputs.first; input; input = input->next) {
        const char *literal = literals[(uint8_t)*input->text.data % EMB_COUNT_OF(literals)];
        emb_value value;
        if (emb_value_parse(emb_bytes_of(literal), scratch, &value, error) != EMB_OK ||
            emb_program_bind(program, input->text, &value, error) != EMB_OK)
            abort();
    }
    for (emb_name *table = program->tables.first; table; table = table->next) {
        uint8_t letter = table->text.size ? (uint8_t)*table->text.data : 0;
        table->value = (emb_value){.dtype = letter % EMB_DTYPE_COUNT, .dims = {1, {DIM}}};
    }
}

static void read_and_print(emb_graph *graph, emb_node *node)
{
    size_t most_bytes = emb_value_text_bytes(node->dtype, &node->dims);
    if (most_bytes > MOST_WORK)
        return;
    /* From malloc, so that the sanitizer sees their ends. */
    char *values = malloc(emb_row_bytes(node->dtype, node->count) + 1);
    char *text = malloc(most_bytes);
    emb_value value = {.dtype = node->dtype, .dims = node->dims, .data = values};
    emb_value again;
    if (values && text && emb_graph_read(graph, node, node->dtype, values) == EMB_OK) {
        emb_bytes printed = {text, emb_value_format(&value, text)};
        if (node->count > 0 &&
            emb_value_parse(printed, graph->scratch, &again, graph->error) == EMB_OK &&
            !emb_dims_equal(&again.dims, &node->dims))
            abort();
    }
    free(values);
    free(text);
}

static void run(emb_graph *graph, emb_node *result)
{
    emb_graph_want(result);
    bool learns = emb_graph_differentiate(graph, result) == EMB_OK;
    for (emb_node *node = graph->first; learns && node; node = node->later)
        if (node->table && node->gradient)
            emb_graph_want(node->gradient);
    if (emb_graph_plan(graph) != EMB_OK || graph->work > MOST_WORK)
        return;
    read_and_print(graph, result);
    for (emb_node *node = graph->first; learns && node; node = node->later)
        if (node->table && node->gradient)
            read_and_print(graph, node->gradient);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    emb_scratch scratch = {0};
    emb_error error;
    emb_program program;
    emb_graph graph = {.scratch = &scratch, .error = &error, .read = read_rows};
    if (emb_program_parse((emb_bytes){(const char *)data, size}, &scratch, &program, &error) ==
        EMB_OK) {
        bind_names(&program, &scratch, &error);
        emb_node *result = emb_graph_build(&graph, program.statements.last->term);
        if (result)
            run(&graph, result);
    }
    emb_scratch_release(&scratch);
    return 0;
}
