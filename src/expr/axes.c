/* The operators that work along an axis. Each reads its operands once and in order. */
#include "expr/rules.h"
#include "tensor/scalar.h"

/* What normalize divides a row by, at the least. */
#define LEAST_NORM 1e-12

void emb_node_drop_axis(emb_node *node, const emb_dims *from, size_t axis)
{
    node->kept = *from;
    node->kept.sizes[axis] = 1;
    node->dims.rank = 0;
    for (size_t i = 0; i < from->rank; i++)
        if (i != axis)
            node->dims.sizes[node->dims.rank++] = from->sizes[i];
    node->length = from->sizes[axis];
    node->unit = node->inner = emb_dims_count(from, axis + 1);
}

emb_node *emb_shape_reduce(emb_graph *graph, emb_node *node)
{
    const emb_node *x = node->args[0];
    int64_t keep = 0;
    size_t axis;
    if (node->args[1] == &emb_left_out) {
        for (; node->kept.rank < x->dims.rank; node->kept.rank++)
            node->kept.sizes[node->kept.rank] = 1;
        node->length = x->count;
        node->inner = 1;
    } else if (emb_node_axis(graph, node, 1, &axis)) {
        emb_node_drop_axis(node, &x->dims, axis);
    } else {
        return NULL;
    }
    if (!emb_node_integer(graph, node, 2, &keep))
        return NULL;
    if (node->length == 0 && node->op->map == EMB_MAP_MAXIMUM)
        return EMB_REFUSE(graph, "expected at least one value, got the shape %s",
                          EMB_DIMS(&x->dims));
    node->dims = keep ? node->kept : node->dims;
    node->cost = node->length;
    return emb_node_add(graph, node);
}

emb_node *emb_shape_mean(emb_graph *graph, emb_node *node)
{
    emb_node *sum = EMB_CALL(graph, "sum", node->args[0], node->args[1], node->args[2]);
    return sum ? EMB_CALL(graph, "divide", sum, emb_node_whole(graph, (int64_t)sum->length)) : NULL;
}

/* Reduces `length` runs of `inner` elements, from `first` on, to one run. */
static emb_status reduce_runs(emb_graph *graph, const emb_node *node, size_t first, char *out)
{
    EMB_TRY(emb_node_copy(graph, node->args[0], first, node->inner, out));
    for (size_t done = node->inner, count; done < node->length * node->inner; done += count) {
        char *total = out + emb_node_bytes(node, done % node->inner);
        count = node->inner - done % node->inner;
        const char *values = emb_node_fetch(graph, node->args[0], first + done, &count);
        if (!values)
            return graph->error->code;
        EMB_TRY(emb_node_map(graph, node->op->map, node->dtype, total, values, count, total));
    }
    return EMB_OK;
}

/* Reduces `length` adjacent floats in pieces, whose total is kept in f64. */
static emb_status reduce_long(emb_graph *graph, const emb_node *node, emb_fold_kernel *fold,
                              size_t first, char *out)
{
    double total = node->op->map == EMB_MAP_ADD ? 0 : -INFINITY;
    for (size_t end = first + node->length, count; first < end; first += count) {
        count = EMB_MIN(end - first, EMB_BLOCK);
        emb_strided piece = {emb_node_fetch(graph, node->args[0], first, &count), 0};
        if (!piece.first)
            return graph->error->code;
        fold(piece, piece, 1, count, out);
        double part = emb_real_load(node->dtype, out, 0);
        (void)emb_compute_map(node->op->map, EMB_F64, &total, &part, 1, &total);
    }
    emb_real_store(node->dtype, out, 0, total);
    return EMB_OK;
}

static emb_status reduce_rows(emb_graph *graph, const emb_node *node, size_t row, size_t end,
                              char *out)
{
    const size_t length = node->length;
    emb_fold_kernel *fold =
        emb_compute_fold(node->op->map == EMB_MAP_ADD ? EMB_FOLD_SUM : EMB_FOLD_MAX, node->dtype);
    for (size_t rows; row < end; row += rows, out += emb_node_bytes(node, rows)) {
        size_t count = (end - row) * length;
        emb_strided values = {emb_node_fetch(graph, node->args[0], row * length, &count),
                              emb_node_bytes(node, length)};
        if (!values.first)
            return graph->error->code;
        rows = length <= EMB_BLOCK ? count / length : 0;
        if (rows > 0)
            fold(values, values, rows, length, out);
        else
            EMB_TRY(reduce_long(graph, node, fold, row * length, out));
        rows += rows == 0;
    }
    return EMB_OK;
}

emb_status emb_run_reduce(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    if (node->length == 0) {
        memset(out, 0, emb_node_bytes(node, count));
        return EMB_OK;
    }
    if (node->inner == 1 && node->dtype != EMB_I64)
        return reduce_rows(graph, node, first, first + count, out);
    for (size_t done = 0; done < count; done += node->inner)
        EMB_TRY(reduce_runs(graph, node, (first + done) * node->length,
                            out + emb_node_bytes(node, done)));
    return EMB_OK;
}

emb_node *emb_shape_normalize(emb_graph *graph, emb_node *node)
{
    node->dims = node->args[0]->dims;
    if (node->dims.rank == 0)
        return EMB_REFUSE(graph, "expected at least one axis, got a single value");
    node->unit = emb_dims_last(&node->dims);
    node->args[0]->needs_whole_rows = true;
    return emb_node_add(graph, node);
}

static double norm_of(emb_dtype work, const char *row, size_t length)
{
    double squares;
    emb_strided all = {row, 0};
    emb_compute_fold(EMB_FOLD_SQUARES, work)(all, all, 1, length, &squares);
    return sqrt(emb_real_load(work, &squares, 0));
}

static void divide_row(emb_dtype work, const char *row, size_t length, double divisor, char *out)
{
    double divisors[256];
    const size_t most = EMB_MIN(length, EMB_COUNT_OF(divisors));
    emb_real_store(work, &divisor, 0, divisor);
    emb_compute_repeat(work, &divisor, 1, most, divisors);
    for (size_t done = 0; done < length; done += most)
        (void)emb_compute_map(EMB_MAP_DIVIDE, work, row + emb_row_bytes(work, done), divisors,
                              EMB_MIN(most, length - done), out + emb_row_bytes(work, done));
}

emb_status emb_run_normalize(emb_graph *graph, emb_node *node, size_t first, size_t count,
                             char *out)
{
    const emb_dtype work = node->dtype;
    size_t length = node->unit;
    for (size_t end = first + count; first < end;
         first += length, out += emb_node_bytes(node, length)) {
        const char *row = emb_node_fetch(graph, node->args[0], first, &length);
        if (!row)
            return graph->error->code;
        double norm = norm_of(work, row, length);
        if (isinf(norm)) {
            /* Shrunk so, no row has squares that overflow. */
            divide_row(work, row, length, work == EMB_F64 ? 0x1p600 : 0x1p80, out);
            norm = norm_of(work, row = out, length);
        }
        divide_row(work, row, length, norm < LEAST_NORM ? LEAST_NORM : norm, out);
    }
    return EMB_OK;
}

emb_node *emb_shape_concat(emb_graph *graph, emb_node *node)
{
    emb_node higher = *node;
    higher.args[0] = node->args[node->args[1]->dims.rank > node->args[0]->dims.rank];
    size_t axis;
    if (!emb_node_axis(graph, &higher, 2, &axis) ||
        !emb_node_match(graph, node, 1U << (higher.args[0]->dims.rank - 1 - axis)))
        return NULL;
    node->dims = node->args[0]->dims;
    node->dims.sizes[axis] += node->args[1]->dims.sizes[axis];
    node->length = node->args[0]->dims.sizes[axis];
    node->inner = emb_dims_count(&node->args[0]->dims, axis + 1);
    node->axis = axis;
    return emb_node_add(graph, node);
}

emb_status emb_run_concat(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    const size_t both = node->dims.sizes[node->axis] * node->inner;
    const size_t sides[] = {node->length * node->inner, both - node->length * node->inner};
    for (size_t end = first + count; first < end; first += count) {
        size_t side = first % both >= sides[0];
        size_t within = first % both - (side ? sides[0] : 0);
        count = EMB_MIN(end - first, sides[side] - within);
        EMB_TRY(emb_node_copy(graph, node->args[side], first / both * sides[side] + within, count,
                              out));
        out += emb_node_bytes(node, count);
    }
    return EMB_OK;
}

emb_node *emb_gradient_concat(emb_graph *graph, emb_node *node, size_t operand)
{
    emb_node *joint = emb_node_whole(graph, (int64_t)node->length);
    emb_node *open = (emb_node *)&emb_left_out;
    return EMB_CALL(graph, "slice", node->gradient, emb_node_whole(graph, (int64_t)node->axis),
                    operand ? joint : open, operand ? open : joint, open);
}
