/* What the operators are made of, and what they may use. Only src/expr includes this.
 *
 * A function that gives a node gives NULL and an error instead if it fails, or is given NULL. */
#ifndef EMB_EXPR_RULES_H
#define EMB_EXPR_RULES_H

#include "expr/graph.h"

/* The elements in a block: few enough to stay in the cache. */
enum { EMB_BLOCK = 8192 };

/* The units of work for an element to pass one view, at worst. */
enum { EMB_VIEW_COST = 8 };

#define EMB_REFUSE(graph, ...) (emb_error_set((graph)->error, EMB_ERR, __VA_ARGS__), NULL)

static inline emb_dtype emb_node_work(const emb_node *node)
{
    return emb_dtypes[node->dtype].work;
}

static inline size_t emb_node_bytes(const emb_node *node, size_t count)
{
    return count * emb_dtypes[emb_node_work(node)].value_bytes;
}

/* Building */

/* Stands for an argument that was left out. */
extern const emb_node emb_left_out;

/* Checks the shape of a node that an operator made, and adds a copy of it to the graph. */
emb_node *emb_node_add(emb_graph *graph, const emb_node *node);

/* `args` has one for each parameter. */
emb_node *emb_node_call(emb_graph *graph, const emb_operator *op, emb_node *const *args);
#define EMB_CALL(graph, name, ...)                                                                 \
    emb_node_call(graph, emb_operator_find(emb_bytes_of(name)),                                    \
                  (emb_node *[EMB_MAX_ARGS]){__VA_ARGS__})

emb_node *emb_node_whole(emb_graph *graph, int64_t value);
emb_node *emb_node_convert(emb_graph *graph, emb_node *node, emb_dtype dtype);

/* These read the constant that is a call's `index`th argument. One that was left out changes
 * nothing. An axis may count from the end. */
bool emb_node_wholes(emb_graph *graph, const emb_node *node, size_t index, int64_t *values,
                     size_t *count);
bool emb_node_integer(emb_graph *graph, const emb_node *node, size_t index, int64_t *value);
bool emb_node_axis(emb_graph *graph, const emb_node *node, size_t index, size_t *axis);

emb_node *emb_node_reshape(emb_graph *graph, emb_node *node, const emb_dims *dims);
emb_node *emb_node_broadcast(emb_graph *graph, emb_node *node, const emb_dims *dims);

/* Gives a reduction of `from` along an axis its shape. */
void emb_node_drop_axis(emb_node *node, const emb_dims *from, size_t axis);

/* Broadcasts a call's two operands to one shape, but for the sizes of the axes in `spared`, whose
 * bit 0 is the last axis. */
bool emb_node_match(emb_graph *graph, emb_node *node, unsigned spared);

/* Evaluating */

/* Gives the address of element `first`, and lowers `count` to how many follow it there; or NULL and
 * an error. They stay until the next call for that node. */
const char *emb_node_fetch(emb_graph *graph, emb_node *node, size_t first, size_t *count);

/* The same, copying all `count` of them. */
emb_status emb_node_copy(emb_graph *graph, emb_node *node, size_t first, size_t count, char *out);

/* Reads `count` rows of a gather, from `row` on; or else their dot products with `dot_with`. */
emb_status emb_node_gather(emb_graph *graph, emb_node *node, size_t row, size_t count,
                           emb_strided dot_with, char *out);

/* Gives the error the node's position, unless it has one. */
emb_status emb_node_blame(emb_graph *graph, const emb_node *node);

/* The first node under a chain of views. Sets `rereads` if they do not read it in order. */
emb_node *emb_node_source(emb_node *node, bool *rereads);

/* emb_compute_map, with an error. */
emb_status emb_node_map(emb_graph *graph, emb_map map, emb_dtype work, const void *x, const void *y,
                        size_t count, void *out);

/* The operators' parts */

emb_shape_rule emb_shape_gather, emb_shape_each, emb_shape_cast, emb_shape_detach, emb_shape_reduce,
    emb_shape_mean, emb_shape_dot, emb_shape_matmul, emb_shape_normalize, emb_shape_concat,
    emb_shape_slice, emb_shape_split, emb_shape_reshape, emb_shape_permute, emb_shape_transpose,
    emb_shape_broadcast, emb_shape_translate, emb_shape_scale;

emb_kernel emb_run_gather, emb_run_each, emb_run_cast, emb_run_reduce, emb_run_dot, emb_run_matmul,
    emb_run_normalize, emb_run_concat, emb_run_view;

emb_node *emb_gradient_view(emb_graph *graph, emb_node *node, size_t operand);
emb_node *emb_gradient_concat(emb_graph *graph, emb_node *node, size_t operand);

#endif
