/* The operators that treat each element, or each id, by itself. */
#include "expr/rules.h"
#include "tensor/scalar.h"

enum { LOOKUP_COST = 64 };

emb_node *emb_shape_gather(emb_graph *graph, emb_node *node)
{
    const emb_node *ids = node->args[0];
    const emb_value *row = &node->table->value;
    if (emb_node_work(ids) != EMB_I64)
        return EMB_REFUSE(graph, "expected whole numbers for ids, got %s",
                          emb_dtypes[ids->dtype].name);
    if (ids->dims.rank == EMB_MAX_RANK)
        return EMB_REFUSE(graph, "expected ids of under %d axes, got %s", EMB_MAX_RANK,
                          EMB_DIMS(&ids->dims));
    node->dtype = emb_dtypes[row->dtype].wire;
    node->dims = ids->dims;
    node->unit = node->dims.sizes[node->dims.rank++] = row->dims.sizes[0];
    node->cost = LOOKUP_COST / node->unit;
    node->learns = true;
    return emb_node_add(graph, node);
}

emb_status emb_node_gather(emb_graph *graph, emb_node *node, size_t row, size_t count,
                           emb_strided dot_with, char *out)
{
    for (size_t end = row + count; row < end; row += count) {
        count = end - row;
        const void *ids = emb_node_fetch(graph, node->args[0], row, &count);
        if (!ids)
            return graph->error->code;
        emb_read read = {
            .ids = {ids, count}, .rows = out, .dtype = emb_node_work(node), .dot_with = dot_with};
        if (graph->read(graph->context, node->table->table, &read) != EMB_OK) {
            (void)emb_error_prefix(graph->error, "%s", EMB_QUOTE(node->table->text));
            return emb_node_blame(graph, node);
        }
        out += emb_node_bytes(node, dot_with.first ? count : count * node->unit);
        if (dot_with.first)
            dot_with = emb_strided_from(dot_with, count);
    }
    return EMB_OK;
}

emb_status emb_run_gather(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    return emb_node_gather(graph, node, first / node->unit, count / node->unit, (emb_strided){0},
                           out);
}

emb_node *emb_shape_each(emb_graph *graph, emb_node *node)
{
    if (node->op->operand_count > 1 && !emb_node_match(graph, node, 0))
        return NULL;
    node->dims = node->args[0]->dims;
    return emb_node_add(graph, node);
}

emb_status emb_node_map(emb_graph *graph, emb_map map, emb_dtype work, const void *x, const void *y,
                        size_t count, void *out)
{
    if (emb_compute_map(map, work, x, y, count, out))
        return EMB_OK;
    return emb_fail(graph->error, EMB_ERR,
                    map == EMB_MAP_REMAINDER ? "an integer is divided by 0"
                                             : "the result overflows i64");
}

emb_status emb_run_each(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    for (size_t end = first + count; first < end; first += count) {
        count = end - first;
        const char *x = emb_node_fetch(graph, node->args[0], first, &count);
        const char *y = x && node->op->operand_count > 1
                            ? emb_node_fetch(graph, node->args[1], first, &count)
                            : x;
        if (!y)
            return graph->error->code;
        EMB_TRY(emb_node_map(graph, node->op->map, node->dtype, x, y, count, out));
        out += emb_node_bytes(node, count);
    }
    return EMB_OK;
}

/* Infinite if it is beyond the dtype's range, as in NumPy. */
static double cast_to_float(emb_dtype from, const void *values, size_t i, emb_dtype to)
{
    double value = from != EMB_I64 ? emb_real_load(from, values, i)
                   : to == EMB_F32 ? (float)emb_whole_load(from, values, i)
                                   : (double)emb_whole_load(from, values, i);
    value = emb_real_round(to, value);
    return emb_real_fits(to, value) || isnan(value) ? value : copysign(INFINITY, value);
}

static bool cast_to_whole(emb_dtype from, const void *values, size_t i, emb_dtype to,
                          int64_t *whole)
{
    if (to == EMB_BOOL)
        *whole = cast_to_float(from, values, i, EMB_F64) != 0;
    else if (from == EMB_I64)
        *whole = emb_whole_load(from, values, i);
    else if (!emb_real_is_whole(trunc(emb_real_load(from, values, i)), whole))
        return false;
    return emb_whole_fits(to, *whole);
}

emb_status emb_run_cast(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    const emb_dtype from = emb_node_work(node->args[0]);
    const emb_dtype work = emb_node_work(node);
    for (size_t end = first + count; first < end; first += count) {
        count = end - first;
        const char *values = emb_node_fetch(graph, node->args[0], first, &count);
        if (!values)
            return graph->error->code;
        for (size_t i = 0; i < count; i++) {
            int64_t whole;
            if (work != EMB_I64)
                emb_real_store(work, out, i, cast_to_float(from, values, i, node->dtype));
            else if (cast_to_whole(from, values, i, node->dtype, &whole))
                emb_whole_store(work, out, i, whole);
            else
                return emb_fail(graph->error, EMB_ERR, "expected %s, got %g",
                                emb_dtype_describe(node->dtype).text,
                                cast_to_float(from, values, i, EMB_F64));
        }
        out += emb_node_bytes(node, count);
    }
    return EMB_OK;
}
