/* Differentiates in reverse. A gradient is more nodes, so it is as lazy and as exact as the rest.
 */
#include "expr/rules.h"

/* A reduction's result as its operand sees it: with 1 for the axis that went. */
static emb_node *as_kept(emb_graph *graph, const emb_node *node, emb_node *result)
{
    if (node->kept.rank <= node->dims.rank)
        return result;
    return emb_node_reshape(graph, result, &node->kept);
}

static emb_node *meaning_of(emb_graph *graph, emb_node *node, emb_bytes name)
{
    for (size_t i = 0; i < EMB_MAX_ARGS && node->op->params[i].name; i++)
        if (emb_bytes_is(name, node->op->params[i].name))
            return node->args[i];
    return as_kept(graph, node, emb_bytes_is(name, "g") ? node->gradient : node);
}

static emb_node *by_formula(emb_graph *graph, emb_node *node, const char *formula)
{
    emb_program program;
    if (emb_program_parse(emb_bytes_of(formula), graph->scratch, &program, graph->error) != EMB_OK)
        return NULL;
    for (emb_name *input = program.inputs.first; input; input = input->next)
        if (!(input->term->node = meaning_of(graph, node, input->text)))
            return NULL;
    return emb_graph_build(graph, program.statements.last->term);
}

static emb_status pass_back(emb_graph *graph, emb_node *node, size_t index)
{
    const emb_operator *op = node->op;
    emb_node *operand = node->args[index];
    graph->position = node->position;
    emb_node *part = op->gradient ? op->gradient(graph, node, index)
                                  : by_formula(graph, node, op->gradients[index]);
    part = emb_node_broadcast(graph, emb_node_convert(graph, part, emb_node_work(operand)),
                              &operand->dims);
    operand->gradient = operand->gradient ? EMB_CALL(graph, "add", operand->gradient, part) : part;
    return operand->gradient ? EMB_OK : graph->error->code;
}

emb_status emb_graph_differentiate(emb_graph *graph, emb_node *loss)
{
    if (loss->count != 1)
        return emb_fail(graph->error, EMB_ERR,
                        "expected loss to be a single value, got the shape %s",
                        EMB_DIMS(&loss->dims));
    if (!loss->learns)
        return emb_fail(graph->error, EMB_ERR, "expected loss to depend on a table of floats");
    graph->is_differentiating = true;
    emb_node *one = emb_node_convert(graph, emb_node_whole(graph, 1), emb_node_work(loss));
    if (!(loss->gradient = emb_node_reshape(graph, one, &loss->dims)))
        return graph->error->code;
    for (emb_node *node = loss; node; node = node->earlier)
        for (size_t i = 0; node->gradient && i < node->op->operand_count; i++)
            if (node->args[i]->learns && (node->op->gradient || node->op->gradients[i]))
                EMB_TRY(pass_back(graph, node, i));
    return EMB_OK;
}
