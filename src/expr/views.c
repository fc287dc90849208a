/* The shape rules of the views. Each only says how its indices map to its operand's. */
#include "expr/remap.h"
#include "tensor/scalar.h"

static emb_remap identity(const emb_dims *dims)
{
    emb_remap remap = {0};
    for (size_t axis = 0; axis < dims->rank; axis++)
        remap.axes[axis] =
            (emb_axis_map){1, 1, 0, dims->sizes[axis], emb_dims_count(dims, axis + 1)};
    return remap;
}

static emb_node *add_view(emb_graph *graph, emb_node *node, const emb_remap *remap)
{
    emb_remap *kept =
        remap ? emb_scratch_take(graph->scratch, 1, sizeof *kept, graph->error) : NULL;
    if (remap && !kept)
        return NULL;
    node->remap = remap ? memcpy(kept, remap, sizeof *kept) : NULL;
    node->is_view = true;
    return emb_node_add(graph, node);
}

static emb_node view_of(emb_node *operand, const char *name, const emb_dims *dims)
{
    return (emb_node){.op = emb_operator_find(emb_bytes_of(name)),
                      .dtype = operand->dtype,
                      .dims = *dims,
                      .args = {operand}};
}

/* Reads a shape. With `free_axis`, one size may be -1: it is read as 1, and its axis noted. */
static bool read_dims(emb_graph *graph, emb_node *node, size_t *free_axis)
{
    emb_dims *dims = &node->dims;
    dims->rank = EMB_MAX_RANK;
    if (!emb_node_wholes(graph, node, 1, (int64_t *)dims->sizes, &dims->rank))
        return false;
    for (size_t axis = 0; free_axis && *free_axis == EMB_MAX_RANK && axis < dims->rank; axis++)
        if (dims->sizes[axis] == SIZE_MAX)
            dims->sizes[ *free_axis = axis] = 1;
    return emb_dims_check(dims, graph->error) == EMB_OK;
}

emb_node *emb_node_reshape(emb_graph *graph, emb_node *node, const emb_dims *dims)
{
    if (!node || emb_dims_equal(&node->dims, dims))
        return node;
    emb_node view = view_of(node, "reshape", dims);
    return add_view(graph, &view, NULL);
}

emb_node *emb_shape_reshape(emb_graph *graph, emb_node *node)
{
    emb_node *x = node->args[0];
    size_t free_axis = EMB_MAX_RANK;
    if (!read_dims(graph, node, &free_axis))
        return NULL;
    size_t given = emb_dims_count(&node->dims, 0);
    bool is_free = free_axis < EMB_MAX_RANK;
    bool fits = is_free ? given > 0 && x->count % given == 0 : given == x->count;
    if (is_free)
        node->dims.sizes[free_axis] = fits ? x->count / given : SIZE_MAX;
    if (!fits)
        return EMB_REFUSE(graph, "cannot reshape %s to %s", EMB_DIMS(&x->dims),
                          EMB_DIMS(&node->dims));
    return emb_node_reshape(graph, x, &node->dims);
}

emb_node *emb_shape_detach(emb_graph *graph, emb_node *node)
{
    node->dims = node->args[0]->dims;
    return add_view(graph, node, NULL);
}

/* A broadcast has `repeats` unless it stretches an axis between two that it keeps. */
static size_t repeats_of(const emb_remap *remap, const emb_dims *dims, size_t operand_count)
{
    size_t axis = dims->rank;
    while (axis > 0 && remap->axes[axis - 1].times == 0)
        axis--;
    size_t repeats = emb_dims_count(dims, axis);
    size_t kept = 1;
    for (; axis > 0 && remap->axes[axis - 1].size == dims->sizes[axis - 1]; axis--)
        kept *= dims->sizes[axis - 1];
    return kept == operand_count ? repeats : 0;
}

emb_node *emb_node_broadcast(emb_graph *graph, emb_node *node, const emb_dims *dims)
{
    if (!node || emb_dims_equal(&node->dims, dims))
        return node;
    const emb_dims *from = &node->dims;
    const emb_remap own = identity(from);
    emb_remap remap = {.rereads = true};
    bool fits = dims->rank >= from->rank;
    for (size_t axis = 0; fits && axis < dims->rank; axis++) {
        size_t added = dims->rank - from->rank;
        size_t size = axis < added ? 1 : from->sizes[axis - added];
        remap.axes[axis] = size == 1 ? (emb_axis_map){0, 1, 0, 1, 0} : own.axes[axis - added];
        fits = size == 1 || size == dims->sizes[axis];
    }
    if (!fits)
        return EMB_REFUSE(graph, "cannot broadcast %s to %s", EMB_DIMS(from), EMB_DIMS(dims));
    if (emb_dims_check(dims, graph->error) != EMB_OK)
        return NULL;
    remap.repeats = repeats_of(&remap, dims, node->count);
    emb_node view = view_of(node, "broadcast", dims);
    return add_view(graph, &view, emb_dims_count(dims, 0) == node->count ? NULL : &remap);
}

emb_node *emb_shape_broadcast(emb_graph *graph, emb_node *node)
{
    return read_dims(graph, node, NULL) ? emb_node_broadcast(graph, node->args[0], &node->dims)
                                        : NULL;
}

bool emb_node_match(emb_graph *graph, emb_node *node, unsigned spared)
{
    const emb_dims *given[] = {&node->args[0]->dims, &node->args[1]->dims};
    const size_t rank = EMB_MAX(given[0]->rank, given[1]->rank);
    emb_dims wanted[] = {{rank, {0}}, {rank, {0}}};
    for (size_t back = 0; back < rank; back++) {
        size_t x = back < given[0]->rank ? given[0]->sizes[given[0]->rank - 1 - back] : 1;
        size_t y = back < given[1]->rank ? given[1]->sizes[given[1]->rank - 1 - back] : 1;
        bool is_spared = spared >> back & 1;
        if (!is_spared && x != y && x != 1 && y != 1) {
            emb_error_set(graph->error, EMB_ERR, "cannot broadcast %s with %s", EMB_DIMS(given[0]),
                          EMB_DIMS(given[1]));
            return false;
        }
        wanted[0].sizes[rank - 1 - back] = x == 1 && !is_spared ? y : x;
        wanted[1].sizes[rank - 1 - back] = y == 1 && !is_spared ? x : y;
    }
    for (size_t i = 0; i < EMB_COUNT_OF(wanted); i++)
        if (!(node->args[i] = emb_node_broadcast(graph, node->args[i], &wanted[i])))
            return false;
    return true;
}

/* As Python has it: from the end if negative, and never outside the axis. */
static size_t slice_bound(int64_t bound, size_t size)
{
    bound += bound < 0 ? (int64_t)size : 0;
    return bound < 0 ? 0 : EMB_MIN((size_t)bound, size);
}

emb_node *emb_shape_slice(emb_graph *graph, emb_node *node)
{
    size_t axis;
    int64_t start = 0;
    int64_t stop = INT64_MAX;
    int64_t step = 1;
    if (!emb_node_axis(graph, node, 1, &axis) || !emb_node_integer(graph, node, 2, &start) ||
        !emb_node_integer(graph, node, 3, &stop) || !emb_node_integer(graph, node, 4, &step))
        return NULL;
    if (step < 1)
        return EMB_REFUSE(graph, "expected a step of 1 or more, got %lld", (long long)step);
    node->dims = node->args[0]->dims;
    emb_remap remap = identity(&node->dims);
    emb_axis_map *map = &remap.axes[axis];
    size_t first = slice_bound(start, map->size);
    size_t end = slice_bound(stop, map->size);
    map->times = EMB_MIN((size_t)step, EMB_MAX_ELEMENTS);
    map->shift = (int64_t)first;
    node->dims.sizes[axis] = end > first ? (end - first - 1) / map->times + 1 : 0;
    return node->dims.sizes[axis] == map->size ? node->args[0] : add_view(graph, node, &remap);
}

emb_node *emb_shape_split(emb_graph *graph, emb_node *node)
{
    const emb_dims *from = &node->args[0]->dims;
    size_t axis;
    int64_t index = 0;
    if (!emb_node_axis(graph, node, 1, &axis) || !emb_node_integer(graph, node, 2, &index))
        return NULL;
    int64_t size = (int64_t)from->sizes[axis];
    if (index < -size || index >= size)
        return EMB_REFUSE(graph, "axis %zu of %s has no index %lld", axis, EMB_DIMS(from),
                          (long long)index);
    const emb_remap own = identity(from);
    emb_remap remap = {.offset =
                           (size_t)(index < 0 ? index + size : index) * own.axes[axis].stride};
    for (size_t i = 0; i < from->rank; i++) {
        if (i == axis)
            continue;
        remap.axes[node->dims.rank] = own.axes[i];
        node->dims.sizes[node->dims.rank++] = from->sizes[i];
    }
    return add_view(graph, node, &remap);
}

static emb_node *reorder(emb_graph *graph, emb_node *node, const int64_t *axes, size_t count)
{
    const emb_dims *from = &node->args[0]->dims;
    const emb_remap own = identity(from);
    emb_remap remap = {.rereads = true};
    unsigned taken = 0;
    for (size_t i = 0; i < count; i++) {
        size_t axis = (size_t)axes[i] + (axes[i] < 0 ? from->rank : 0);
        if (axis >= from->rank)
            break;
        taken |= 1U << axis;
        remap.axes[i] = own.axes[axis];
        node->dims.sizes[node->dims.rank++] = from->sizes[axis];
    }
    if (count == from->rank && taken + 1 == 1U << count)
        return add_view(graph, node, &remap);
    emb_dims given = {.rank = count};
    memcpy(given.sizes, axes, count * sizeof *axes);
    return EMB_REFUSE(graph, "expected each axis of %s once, got %s", EMB_DIMS(from),
                      EMB_DIMS(&given));
}

emb_node *emb_shape_permute(emb_graph *graph, emb_node *node)
{
    int64_t axes[EMB_MAX_RANK];
    size_t count = EMB_MAX_RANK;
    return emb_node_wholes(graph, node, 1, axes, &count) ? reorder(graph, node, axes, count) : NULL;
}

emb_node *emb_shape_transpose(emb_graph *graph, emb_node *node)
{
    static const int64_t backwards[EMB_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8};
    return reorder(graph, node, backwards, node->args[0]->dims.rank);
}

/* Gives the operand a dtype that holds the padding. */
static bool read_padding(emb_graph *graph, emb_node *node, emb_remap *remap)
{
    const emb_node *padding = node->args[2];
    if (node->dtype == EMB_F64 && padding->text.data)
        padding = emb_node_convert(graph, node->args[2],
                                   padding->dtype == EMB_F32 ? EMB_F64 : padding->dtype);
    if (!padding)
        return false;
    if (padding->op || padding->count != 1) {
        emb_error_set(graph->error, EMB_ERR,
                      "expected a literal or an input of one number for padding");
        return false;
    }
    emb_dtype from = emb_node_work(padding);
    if (node->dtype != EMB_F64 && from != EMB_I64)
        node->dtype = from;
    if (from == EMB_I64 && node->dtype == EMB_I64)
        memcpy(&remap->padding, padding->window, sizeof remap->padding);
    else
        emb_real_store(node->dtype, &remap->padding, 0,
                       from == EMB_I64 ? (double)emb_whole_load(from, padding->window, 0)
                                       : emb_real_load(from, padding->window, 0));
    return (node->args[0] = emb_node_convert(graph, node->args[0], node->dtype)) != NULL;
}

emb_node *emb_shape_translate(emb_graph *graph, emb_node *node)
{
    const int64_t far = EMB_MAX_ELEMENTS;
    int64_t offsets[EMB_MAX_RANK];
    size_t count = EMB_MAX_RANK;
    node->dims = node->args[0]->dims;
    emb_remap remap = identity(&node->dims);
    if (!emb_node_wholes(graph, node, 1, offsets, &count) || !read_padding(graph, node, &remap))
        return NULL;
    if (count != node->dims.rank)
        return EMB_REFUSE(graph, "expected an offset for each axis of %s, got %zu",
                          EMB_DIMS(&node->dims), count);
    for (size_t axis = 0; axis < count; axis++)
        remap.axes[axis].shift = -EMB_MAX(EMB_MIN(offsets[axis], far), -far);
    return add_view(graph, node, &remap);
}

emb_node *emb_shape_scale(emb_graph *graph, emb_node *node)
{
    const emb_node *x = node->args[0];
    if (!read_dims(graph, node, NULL))
        return NULL;
    if (node->dims.rank != x->dims.rank || (x->count == 0 && emb_dims_count(&node->dims, 0) > 0))
        return EMB_REFUSE(graph, "cannot scale %s to %s", EMB_DIMS(&x->dims),
                          EMB_DIMS(&node->dims));
    emb_remap remap = identity(&x->dims);
    for (size_t axis = 0; axis < x->dims.rank; axis++) {
        size_t old = x->dims.sizes[axis];
        size_t new = EMB_MAX(node->dims.sizes[axis], 1);
        remap.axes[axis].times = old % new == 0 ? old / new : old;
        remap.axes[axis].over = old % new == 0 ? 1 : new;
        remap.rereads |= new > old;
    }
    return add_view(graph, node, &remap);
}
