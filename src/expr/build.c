/* Turns terms into nodes, which have a shape and a dtype. */
#include "expr/rules.h"
#include "tensor/convert.h"
#include "tensor/scalar.h"

const emb_node emb_left_out;

static emb_node *append(emb_graph *graph, const emb_node *model)
{
    emb_node *node = emb_scratch_take(graph->scratch, 1, sizeof *node, graph->error);
    if (!node)
        return NULL;
    *node = *model;
    node->earlier = graph->last;
    node->later = node->gradient = NULL;
    *(graph->last ? &graph->last->later : &graph->first) = node;
    return graph->last = node;
}

emb_node *emb_node_add(emb_graph *graph, const emb_node *node)
{
    emb_node made = *node;
    if (emb_dims_check(&made.dims, graph->error) != EMB_OK)
        return NULL;
    made.count = emb_dims_count(&made.dims, 0);
    made.position = graph->position;
    for (size_t i = 0; made.op && i < made.op->operand_count; i++) {
        emb_node *operand = made.args[i];
        /* Each user of a view reads through a window of its own, so that none need be held. */
        if (!operand ||
            (operand->is_view && !made.is_view && !(made.args[i] = append(graph, operand))))
            return NULL;
        made.learns |= operand->learns && (made.op->gradient || made.op->gradients[i]);
    }
    made.learns &= emb_dtypes[made.dtype].is_float;
    return append(graph, &made);
}

static emb_node *leaf(emb_graph *graph, const emb_value *value)
{
    emb_node *node = emb_node_add(
        graph, &(emb_node){.dtype = value->dtype, .dims = value->dims, .text = value->text});
    if (!node || !value->data)
        return node;
    node->window = (char *)value->data;
    node->end = node->count;
    if (node->dtype == emb_node_work(node) || node->count == 0)
        return node;
    emb_matrix values = {value->data, value->dtype, 1, node->count};
    node->window =
        emb_scratch_take(graph->scratch, emb_node_bytes(node, node->count), 1, graph->error);
    if (!node->window || emb_matrix_convert(values, emb_node_work(node), EMB_FRACTIONS_REFUSED,
                                            node->window, graph->error) != EMB_OK)
        return NULL;
    return node;
}

emb_node *emb_node_whole(emb_graph *graph, int64_t value)
{
    int64_t *kept = emb_scratch_take(graph->scratch, 1, sizeof *kept, graph->error);
    if (!kept)
        return NULL;
    *kept = value;
    return leaf(graph, &(emb_value){.dtype = EMB_I64, .data = kept});
}

emb_node *emb_node_convert(emb_graph *graph, emb_node *node, emb_dtype dtype)
{
    if (!node || node->dtype == dtype || emb_node_work(node) == dtype)
        return node;
    return EMB_CALL(graph, "cast", node, &(emb_node){.dtype = dtype});
}

emb_node *emb_shape_cast(emb_graph *graph, emb_node *node)
{
    const emb_node *from = node->args[0];
    node->dtype = node->args[1]->dtype;
    node->args[1] = NULL;
    node->dims = from->dims;
    if (node->dtype == EMB_Q8)
        return EMB_REFUSE(graph, "expected a dtype of single values, got q8");
    if (node->dtype != EMB_F64 || from->dtype != EMB_F32 || !from->text.data)
        return emb_node_add(graph, node);
    emb_value wide = {.dims = from->dims, .text = from->text};
    return emb_value_widen(&wide, graph->scratch, graph->error) == EMB_OK ? leaf(graph, &wide)
                                                                          : NULL;
}

static emb_dtype common_dtype(const emb_node *node)
{
    if (node->op->dtypes != EMB_WIDENS && node->op->dtypes != EMB_MAKES_FLOATS)
        return node->args[0]->dtype;
    emb_dtype dtype = node->op->dtypes == EMB_MAKES_FLOATS ? EMB_F32 : EMB_I64;
    for (size_t i = 0; i < node->op->operand_count; i++)
        if (dtype != EMB_F64 && emb_node_work(node->args[i]) != EMB_I64)
            dtype = emb_node_work(node->args[i]);
    return dtype;
}

static emb_node *finish_call(emb_graph *graph, emb_node *node)
{
    const emb_operator *op = node->op;
    for (size_t i = 0; i < EMB_MAX_ARGS; i++)
        if (!node->args[i] && (i == 0 || i < op->operand_count || op->params[i].name))
            return NULL;
    node->dtype = common_dtype(node);
    for (size_t i = 0; i < op->operand_count; i++)
        if (!(node->args[i] = emb_node_convert(graph, node->args[i], node->dtype)))
            return NULL;
    return op->shape(graph, node);
}

emb_node *emb_node_call(emb_graph *graph, const emb_operator *op, emb_node *const *args)
{
    emb_node node = {.op = op};
    memcpy(node.args, args, sizeof node.args);
    return finish_call(graph, &node);
}

/* Not inlined, to keep the frames of the recursion small. */
static __attribute__((noinline)) emb_node *build_call(emb_graph *graph, const emb_term *term)
{
    emb_node node = {.op = term->op, .table = term->name};
    for (size_t i = 0; i < EMB_MAX_ARGS && term->op->params[i].name; i++)
        node.args[i] = term->args[i] ? term->args[i]->node : (emb_node *)&emb_left_out;
    emb_node *built = finish_call(graph, &node);
    if (!built)
        (void)emb_error_prefix(graph->error, "position %zu: %s", graph->position, term->op->name);
    return built;
}

emb_node *emb_graph_build(emb_graph *graph, emb_term *term)
{
    if (term->node)
        return term->node;
    for (size_t i = 0; i < EMB_MAX_ARGS; i++)
        if (term->args[i] && !emb_graph_build(graph, term->args[i]))
            return NULL;
    /* A gradient's program is no text of the user's, so its nodes keep their operator's position.
     */
    if (!graph->is_differentiating)
        graph->position = term->position;
    if (term->op)
        return term->node = build_call(graph, term);
    if (term->name && !term->name->value.data)
        return EMB_REFUSE(graph, "position %zu: input %s was not given", term->position,
                          EMB_QUOTE(term->name->text));
    return term->node = leaf(graph, term->name ? &term->name->value : &term->value);
}

bool emb_node_wholes(emb_graph *graph, const emb_node *node, size_t index, int64_t *values,
                     size_t *count)
{
    const emb_node *arg = node->args[index];
    if (arg == &emb_left_out)
        return true;
    if (arg->op || emb_node_work(arg) != EMB_I64 || arg->dims.rank > 1 || arg->count > *count) {
        emb_error_set(
            graph->error, EMB_ERR,
            "expected a literal or an input of at most %zu whole number%s for %s, got %s%s %s",
            *count, *count == 1 ? "" : "s", node->op->params[index].name,
            arg->op ? "a computed " : "", emb_dtypes[arg->dtype].name, EMB_DIMS(&arg->dims));
        return false;
    }
    *count = arg->count;
    memcpy(values, arg->window, arg->count * sizeof *values);
    return true;
}

bool emb_node_integer(emb_graph *graph, const emb_node *node, size_t index, int64_t *value)
{
    size_t count = 1;
    if (!emb_node_wholes(graph, node, index, value, &count))
        return false;
    if (count == 0)
        emb_error_set(graph->error, EMB_ERR, "expected a whole number for %s, got []",
                      node->op->params[index].name);
    return count == 1;
}

bool emb_node_axis(emb_graph *graph, const emb_node *node, size_t index, size_t *axis)
{
    const emb_dims *dims = &node->args[0]->dims;
    int64_t rank = (int64_t)dims->rank;
    int64_t given = 0;
    if (!emb_node_integer(graph, node, index, &given))
        return false;
    if (given < -rank || given >= rank) {
        emb_error_set(graph->error, EMB_ERR, "the shape %s has no axis %lld", EMB_DIMS(dims),
                      (long long)given);
        return false;
    }
    *axis = (size_t)(given < 0 ? given + rank : given);
    return true;
}
