/* Dot and matrix products. Each reads its operands once and in order, but for the right side of a
 * matrix product. */
#include "expr/rules.h"

emb_node *emb_shape_dot(emb_graph *graph, emb_node *node)
{
    const emb_dims *x = &node->args[0]->dims;
    const emb_dims *y = &node->args[1]->dims;
    size_t length = emb_dims_last(x);
    if (x->rank == 0 || y->rank == 0 || length != emb_dims_last(y))
        return EMB_REFUSE(graph, "expected last axes of one size, got %s and %s", EMB_DIMS(x),
                          EMB_DIMS(y));
    if (!emb_node_match(graph, node, 0))
        return NULL;
    if (node->dtype == EMB_I64 || length == 0 || length > EMB_BLOCK)
        return EMB_CALL(graph, "sum", EMB_CALL(graph, "multiply", node->args[0], node->args[1]),
                        emb_node_whole(graph, -1), emb_node_whole(graph, 0));
    emb_node_drop_axis(node, &node->args[0]->dims, node->args[0]->dims.rank - 1);
    node->cost = length;
    return emb_node_add(graph, node);
}

/* Lowers `rows` to how many there are from `row` on. One row that is broadcast is read in place. */
static emb_strided fetch_rows(emb_graph *graph, emb_node *node, size_t row, size_t *rows)
{
    size_t length = emb_dims_last(&node->dims);
    emb_node *source = node->args[0];
    if (node->is_view && node->op->shape == emb_shape_broadcast && !source->is_view &&
        source->count == length && emb_dims_last(&source->dims) == length)
        return (emb_strided){emb_node_fetch(graph, source, 0, &length), 0};
    size_t count = *rows * length;
    const char *first = emb_node_fetch(graph, node, row * length, &count);
    *rows = length ? count / length : *rows;
    return (emb_strided){first, emb_node_bytes(node, length)};
}

/* Rows that nothing else reads need no copy: they are multiplied where they lie in their table. */
static bool is_lone_gather(const emb_node *node)
{
    return node->table && !node->is_held;
}

emb_status emb_run_dot(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    /* The sides commute. The kernel is fastest with a row that is broadcast as the second. */
    bool swaps =
        is_lone_gather(node->args[1]) || (node->args[0]->is_view && !node->args[1]->is_view);
    emb_node *left = node->args[swaps];
    emb_node *right = node->args[!swaps];
    for (size_t end = first + count; first < end;
         first += count, out += emb_node_bytes(node, count)) {
        count = end - first;
        emb_strided y = fetch_rows(graph, right, first, &count);
        if (y.first && is_lone_gather(left) && left != right) {
            EMB_TRY(emb_node_gather(graph, left, first, count, y, out));
            continue;
        }
        emb_strided x = y.first ? fetch_rows(graph, left, first, &count) : y;
        if (!x.first)
            return graph->error->code;
        emb_compute_fold(EMB_FOLD_DOT, node->dtype)(x, y, count, node->length, out);
    }
    return EMB_OK;
}

/* The node itself is always [batch, rows, depth] times [batch, depth, columns]. */
emb_node *emb_shape_matmul(emb_graph *graph, emb_node *node)
{
    emb_node **args = node->args;
    const emb_dims x = args[0]->dims;
    const emb_dims y = args[1]->dims;
    size_t depth = emb_dims_last(&x);
    if (x.rank == 0 || y.rank == 0 || depth != y.sizes[y.rank > 1 ? y.rank - 2 : 0])
        return EMB_REFUSE(graph, "cannot multiply %s by %s", EMB_DIMS(&x), EMB_DIMS(&y));
    if (y.rank > 2 && !emb_node_match(graph, node, 3))
        return NULL;
    size_t columns = y.rank > 1 ? emb_dims_last(&y) : 1;
    emb_dims result = args[0]->dims;
    result.rank--;
    size_t rows = y.rank > 2 ? emb_dims_last(&result) : emb_dims_count(&result, 0);
    size_t batch = 1;
    for (size_t axis = 0; y.rank > 2 && axis + 1 < result.rank; axis++)
        batch *= result.sizes[axis];
    result.rank -= y.rank > 2 && x.rank == 1;
    if (y.rank > 1)
        result.sizes[result.rank++] = columns;

    args[0] = emb_node_reshape(graph, args[0], &(emb_dims){3, {batch, rows, depth}});
    args[1] = emb_node_reshape(graph, args[1], &(emb_dims){3, {batch, depth, columns}});
    node->dims = (emb_dims){3, {batch, rows, columns}};
    node->unit = columns;
    node->cost = depth * (node->dtype == EMB_I64 ? 4 : 1);
    emb_node *product = emb_node_add(graph, node);
    if (!product)
        return NULL;
    product->args[0]->needs_whole_rows = product->args[1]->is_held = true;
    return emb_node_reshape(graph, product, &result);
}

emb_status emb_run_matmul(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    const size_t batch_rows = node->dims.sizes[1];
    emb_product sizes = {0, emb_dims_last(&node->args[0]->dims), node->unit};
    for (size_t row = first / sizes.columns, end = row + count / sizes.columns; row < end;
         row += sizes.rows) {
        sizes.rows = EMB_MIN(end - row, batch_rows - row % batch_rows);
        size_t left = sizes.rows * sizes.depth;
        size_t right = sizes.depth * sizes.columns;
        const char *y = emb_node_fetch(graph, node->args[1], row / batch_rows * right, &right);
        const char *x = y ? emb_node_fetch(graph, node->args[0], row * sizes.depth, &left) : NULL;
        if (!x)
            return graph->error->code;
        sizes.rows = sizes.depth ? left / sizes.depth : sizes.rows;
        if (!emb_compute_product(node->dtype, sizes, x, y, out))
            return emb_fail(graph->error, EMB_ERR, "the result overflows i64");
        out += emb_node_bytes(node, sizes.rows * sizes.columns);
    }
    return EMB_OK;
}
