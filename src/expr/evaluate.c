/* Decides what is held whole, and computes blocks as they are asked for. */
#include <inttypes.h>
#include <time.h>

#include "expr/rules.h"
#include "tensor/convert.h"
#include "tensor/scalar.h"

/* A longer chain of lazy nodes is cut by holding one, which bounds the stack. */
enum { MOST_LAZINESS = 24 };

/* Each block of a gather begins by waiting for memory, so those are larger. */
enum { GATHERED_BLOCK = 8 * EMB_BLOCK };

static void add_reader(emb_node *node)
{
    bool rereads = false;
    emb_node *source = emb_node_source(node, &rereads);
    node->is_needed = source->is_needed = true;
    source->readers++;
    source->is_held |= rereads;
}

void emb_graph_want(emb_node *node)
{
    add_reader(node);
}

void emb_graph_hold(emb_node *node)
{
    add_reader(node);
    node->is_held = true;
}

/* A view reads for its user, and the two sides of `x * x` are read in step. */
static size_t operands_read(const emb_node *node)
{
    if (!node->op || node->is_view)
        return 0;
    bool in_step = node->args[0] == node->args[1] && node->op->kernel != emb_run_concat;
    return node->op->operand_count - in_step;
}

static void find_readers(const emb_graph *graph)
{
    for (emb_node *node = graph->last; node; node = node->earlier)
        for (size_t i = 0; node->is_needed && i < operands_read(node); i++)
            add_reader(node->args[i]);
}

static uint64_t work_of(const emb_node *node)
{
    uint64_t each = 1 + node->op->cost + node->cost;
    for (const emb_node *view = node; view->is_view; view = view->args[0])
        each += view->remap ? EMB_VIEW_COST : 0;
    return EMB_MIN(node->count * each, EMB_MAX_WORK + 1);
}

static void plan_node(emb_node *node)
{
    bool unused = false;
    for (size_t i = 0; i < node->op->operand_count; i++) {
        const emb_node *operand = node->is_view ? emb_node_source(node, &unused) : node->args[i];
        if (!operand->is_held)
            node->laziness = EMB_MAX(node->laziness, operand->laziness + 1);
    }
    node->is_held |= node->readers > 1 || node->laziness > MOST_LAZINESS;
    size_t row = emb_dims_last(&node->dims);
    size_t unit = EMB_MAX(node->unit, row <= EMB_BLOCK || node->needs_whole_rows ? row : 1);
    unit = EMB_MAX(unit, 1);
    node->block = EMB_MAX((node->table ? GATHERED_BLOCK : EMB_BLOCK) / unit, 1) * unit;
}

static size_t window_bytes(const emb_node *node)
{
    return emb_node_bytes(node, node->is_held ? node->count : EMB_MIN(node->block, node->count));
}

emb_status emb_graph_plan(emb_graph *graph)
{
    find_readers(graph);
    for (emb_node *node = graph->first; node; node = node->later) {
        if (!node->is_needed || !node->op)
            continue;
        plan_node(node);
        graph->work += work_of(node);
        graph->held_bytes += window_bytes(node);
        if (graph->work > EMB_MAX_WORK)
            return emb_fail(graph->error, EMB_ERR,
                            "position %zu: expected at most %" PRIu64 " units of work, got more",
                            node->position, EMB_MAX_WORK);
        if (graph->held_bytes > EMB_MAX_HELD_BYTES)
            return emb_fail(graph->error, EMB_ERR,
                            "position %zu: expected to hold at most %zu bytes of values, got %zu",
                            node->position, EMB_MAX_HELD_BYTES, graph->held_bytes);
    }
    return EMB_OK;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

emb_status emb_node_blame(emb_graph *graph, const emb_node *node)
{
    if (!graph->has_blamed)
        (void)emb_error_prefix(graph->error, "position %zu: %s", node->position, node->op->name);
    graph->has_blamed = true;
    return graph->error->code;
}

/* `first` is where a block begins. */
static emb_status compute(emb_graph *graph, emb_node *node, size_t first, size_t end, char *out)
{
    int64_t outer_ns = graph->inner_ns;
    int64_t started_ns = graph->is_timed ? now_ns() : 0;
    graph->inner_ns = 0;
    for (size_t at = first; at < end; at += node->block) {
        if (node->op->kernel(graph, node, at, EMB_MIN(node->block, end - at),
                             out + emb_node_bytes(node, at - first)) != EMB_OK)
            return emb_node_blame(graph, node);
    }
    int64_t took_ns = graph->is_timed ? now_ns() - started_ns : 0;
    node->time_ns += took_ns - graph->inner_ns;
    graph->inner_ns = outer_ns + took_ns;
    return EMB_OK;
}

/* A reshape of what lies whole in memory is that same memory. */
static bool borrow_window(emb_node *node)
{
    const emb_node *source = node;
    while (source->is_view && !source->remap)
        source = source->args[0];
    if (source == node || source->is_view || source->first > 0 || source->end < source->count)
        return false;
    node->window = source->window;
    node->first = 0;
    node->end = node->count;
    return true;
}

/* Says that the node will read its operands no more. */
static void release_operands(const emb_node *node)
{
    bool unused = false;
    for (size_t i = 0; i < operands_read(node); i++) {
        emb_node *source = emb_node_source(node->args[i], &unused);
        if (--source->readers == 0 && !source->is_held)
            release_operands(source);
    }
}

/* The last reader of a held value can write over it element by element, which spares the cache. */
static char *find_window(emb_graph *graph, const emb_node *node)
{
    bool is_in_place = node->is_held && node->op->kernel == emb_run_each;
    for (size_t i = 0; is_in_place && i < operands_read(node); i++) {
        const emb_node *operand = node->args[i];
        if (operand->op && !operand->is_view && operand->is_held && operand->readers == 1)
            return operand->window;
    }
    return emb_scratch_take(graph->scratch, window_bytes(node), 1, graph->error);
}

static emb_status move_window(emb_graph *graph, emb_node *node, size_t wanted)
{
    if (!node->op || borrow_window(node))
        return EMB_OK;
    if (!node->window && !(node->window = find_window(graph, node)))
        return EMB_OOM;
    size_t first = node->is_held ? 0 : wanted - wanted % node->block;
    size_t end = node->is_held ? node->count : EMB_MIN(first + node->block, node->count);
    EMB_TRY(compute(graph, node, first, end, node->window));
    node->first = first;
    node->end = end;
    if (node->is_held)
        release_operands(node);
    return EMB_OK;
}

const char *emb_node_fetch(emb_graph *graph, emb_node *node, size_t first, size_t *count)
{
    if (*count == 0)
        return "";
    if ((first < node->first || first >= node->end) && move_window(graph, node, first) != EMB_OK)
        return NULL;
    *count = EMB_MIN(*count, node->end - first);
    return node->window + emb_node_bytes(node, first - node->first);
}

emb_status emb_node_copy(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    for (size_t end = first + count; first < end; first += count) {
        count = end - first;
        const char *values = emb_node_fetch(graph, node, first, &count);
        if (!values)
            return graph->error->code;
        out = mempcpy(out, values, emb_node_bytes(node, count));
    }
    return EMB_OK;
}

/* In order, so that none has to wait for another on the stack. */
static emb_status compute_held(emb_graph *graph)
{
    for (emb_node *node = graph->first; node; node = node->later)
        if (node->is_needed && node->is_held && node->end < node->count)
            EMB_TRY(move_window(graph, node, 0));
    return EMB_OK;
}

const char *emb_graph_values(emb_graph *graph, emb_node *node)
{
    size_t count = node->count;
    return compute_held(graph) == EMB_OK ? emb_node_fetch(graph, node, 0, &count) : NULL;
}

/* The sign that arithmetic gives a NaN depends on the CPU, and on the compiler's order of operands.
 */
static void settle_nans(emb_dtype work, void *values, size_t count)
{
    emb_error which;
    if (count == 0 || emb_matrix_check((emb_matrix){values, work, 1, count}, &which) == EMB_OK)
        return;
    for (size_t i = 0; i < count; i++)
        if (isnan(emb_real_load(work, values, i)))
            emb_real_store(work, values, i, NAN);
}

emb_status emb_graph_read(emb_graph *graph, emb_node *node, emb_dtype dtype, void *out)
{
    EMB_TRY(compute_held(graph));
    if (dtype == emb_node_work(node)) {
        EMB_TRY(node->op && !node->is_held ? compute(graph, node, 0, node->count, out)
                                           : emb_node_copy(graph, node, 0, node->count, out));
        settle_nans(dtype, out, node->count);
        return EMB_OK;
    }
    for (size_t first = 0, count; first < node->count; first += count) {
        count = node->count - first;
        const char *values = emb_node_fetch(graph, node, first, &count);
        if (!values)
            return graph->error->code;
        EMB_TRY(emb_matrix_convert((emb_matrix){values, emb_node_work(node), 1, count}, dtype,
                                   EMB_FRACTIONS_ROUNDED, (char *)out + emb_row_bytes(dtype, first),
                                   graph->error));
    }
    return EMB_OK;
}

int64_t emb_graph_time_ns(const emb_graph *graph, const emb_operator *op)
{
    int64_t time_ns = -1;
    for (const emb_node *node = graph->first; node; node = node->later)
        if (node->op == op && node->is_needed)
            time_ns = EMB_MAX(time_ns, 0) + node->time_ns;
    return time_ns;
}
