/* Reads through views. A run of elements is followed down the whole chain of them to its source, so
 * no view in between is ever computed. */
#include "expr/remap.h"

/* `count` elements, `step` apart; or as many times the padding. */
typedef struct run {
    size_t first, step, count;
    const void *padding;
} run;

/* Shortens a run that goes along one axis to where it stays on one side of the padding's edge. */
static size_t count_along(const emb_axis_map *map, int64_t index, size_t step, size_t count)
{
    if (step == 0 || index >= (int64_t)map->size)
        return count;
    size_t room = index < 0 ? (size_t)-index : map->size - (size_t)index;
    return EMB_MIN(count, step == 1 ? room : (room - 1) / step + 1);
}

/* A run of adjacent elements needs no work for each axis there. */
static run follow_repeats(const emb_node *view, run self)
{
    const size_t repeats = view->remap->repeats;
    const size_t size = view->args[0]->count;
    size_t first = self.first / repeats % size;
    size_t room = repeats == 1 ? size - first : repeats - self.first % repeats;
    return (run){first, repeats == 1, EMB_MIN(self.count, room), NULL};
}

/* Turns a run of the view into one of its operand, which may be shorter. */
static void follow(const emb_node *view, run *self)
{
    const emb_remap *remap = view->remap;
    if (!remap)
        return;
    if (remap->repeats && self->step == 1) {
        *self = follow_repeats(view, *self);
        return;
    }
    run next = {remap->offset, 0, self->count, NULL};
    /* Positions fit 32 bits, and divide much faster so. */
    uint32_t rest = (uint32_t)self->first;
    for (size_t axis = view->dims.rank, below = 1; axis-- > 0;) {
        const emb_axis_map *map = &remap->axes[axis];
        const uint32_t size = (uint32_t)view->dims.sizes[axis];
        const size_t own = axis ? rest % size : rest;
        int64_t index =
            (int64_t)(map->over == 1 ? own * map->times : own * map->times / map->over) +
            map->shift;
        if (self->step >= below && self->step < below * size) {
            size_t by = below == 1 ? self->step : self->step / below;
            bool is_even = by * below == self->step && map->over == 1;
            size_t room = by == 1 ? size - own : (size - own - 1) / by + 1;
            next.count =
                is_even ? count_along(map, index, by * map->times, EMB_MIN(next.count, room)) : 1;
            next.step = by * map->times * map->stride;
        }
        if (index < 0 || index >= (int64_t)map->size)
            next.padding = &remap->padding;
        next.first += (size_t)index * map->stride;
        rest = axis ? rest / size : 0;
        below *= size;
    }
    *self = next;
}

emb_node *emb_node_source(emb_node *node, bool *rereads)
{
    for (; node->is_view; node = node->args[0])
        *rereads |= node->remap && node->remap->rereads;
    return node;
}

/* May shorten the run. */
static emb_status copy_run(emb_graph *graph, emb_node *source, run *self, char *out)
{
    size_t reach = (self->count - 1) * self->step + 1;
    const char *from = emb_node_fetch(graph, source, self->first, &reach);
    if (!from)
        return graph->error->code;
    if (self->step == 0) {
        emb_compute_repeat(emb_node_work(source), from, 1, self->count, out);
    } else if (self->step == 1) {
        self->count = reach;
        memcpy(out, from, emb_node_bytes(source, reach));
    } else {
        self->count = (reach - 1) / self->step + 1;
        bool is_narrow = emb_node_work(source) == EMB_F32;
        for (size_t i = 0; i < self->count; i++)
            if (is_narrow)
                memcpy(out + i * sizeof(float), from + i * self->step * sizeof(float),
                       sizeof(float));
            else
                memcpy(out + i * sizeof(double), from + i * self->step * sizeof(double),
                       sizeof(double));
    }
    return EMB_OK;
}

/* Follows `self` down to the node that has its elements, or to a padding. */
static emb_node *follow_all(emb_node *node, run *self)
{
    for (; node->is_view && !self->padding; node = node->args[0])
        follow(node, self);
    return node;
}

/* Writes many rows at once of a view that stretches the last axes, and lowers `count` to what it
 * wrote. That is 0 unless the elements that they repeat lie side by side. */
static emb_status copy_repeats(emb_graph *graph, emb_node *node, size_t first, size_t *count,
                               char *out)
{
    const size_t repeats = node->remap ? node->remap->repeats : 0;
    size_t rows = repeats > 1 && first % repeats == 0 ? *count / repeats : 0;
    *count = 0;
    if (rows == 0)
        return EMB_OK;
    size_t row = first / repeats % node->args[0]->count;
    run next = {row, 1, EMB_MIN(rows, node->args[0]->count - row), NULL};
    emb_node *source = follow_all(node->args[0], &next);
    if (next.padding || next.step != 1)
        return EMB_OK;
    const char *values = emb_node_fetch(graph, source, next.first, &next.count);
    if (!values)
        return graph->error->code;
    emb_compute_repeat(emb_node_work(node), values, next.count, repeats, out);
    *count = next.count * repeats;
    return EMB_OK;
}

emb_status emb_run_view(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out)
{
    for (size_t end = first + count; first < end;
         first += count, out += emb_node_bytes(node, count)) {
        count = end - first;
        EMB_TRY(copy_repeats(graph, node, first, &count, out));
        if (count > 0)
            continue;
        run next = {first, 1, end - first, NULL};
        emb_node *source = follow_all(node, &next);
        if (next.padding)
            emb_compute_repeat(emb_node_work(node), next.padding, 1, next.count, out);
        else
            EMB_TRY(copy_run(graph, source, &next, out));
        count = next.count;
    }
    return EMB_OK;
}

static void add_run(emb_dtype work, const char *values, run to, char *out)
{
    const size_t bytes = emb_dtypes[work].value_bytes;
    double sum;
    out += to.first * bytes;
    if (to.step == 0) {
        emb_strided all = {values, 0};
        emb_compute_fold(EMB_FOLD_SUM, work)(all, all, 1, to.count, &sum);
        (void)emb_compute_map(EMB_MAP_ADD, work, out, &sum, 1, out);
        return;
    }
    size_t together = to.step == 1 ? to.count : 1;
    for (size_t i = 0; i < to.count; i += together, out += to.step * bytes)
        (void)emb_compute_map(EMB_MAP_ADD, work, out, values + i * bytes, together, out);
}

/* Adds each element of a view's gradient to the place that the view took it from. */
static emb_status run_unview(emb_graph *graph, emb_node *node, size_t first, size_t count,
                             char *out)
{
    const emb_node *view = node->args[1];
    memset(out, 0, emb_node_bytes(node, count));
    for (; first < view->count; first += count) {
        run next = {first, 1, EMB_MIN(view->count - first, EMB_BLOCK), NULL};
        const char *values = emb_node_fetch(graph, node->args[0], first, &next.count);
        if (!values)
            return graph->error->code;
        follow(view, &next);
        if (!next.padding)
            add_run(emb_node_work(node), values, next, out);
        count = next.count;
    }
    return EMB_OK;
}

emb_node *emb_gradient_view(emb_graph *graph, emb_node *node, size_t operand)
{
    static const emb_operator unview = {
        .name = "a view's gradient", .operand_count = 1, .kernel = run_unview};
    const emb_node *source = node->args[operand];
    if (!node->remap)
        return emb_node_reshape(graph, node->gradient, &source->dims);
    return emb_node_add(
        graph, &(emb_node){.op = &unview,
                           .dtype = emb_node_work(node),
                           .dims = source->dims,
                           .args = {node->gradient, node},
                           .unit = source->count,
                           .cost = EMB_VIEW_COST * (1 + node->count / EMB_MAX(source->count, 1))});
}
