/* Runs a program whose inputs and tables are known. The server and its same-host clients run this
 * same code, and get the same bits.
 *
 * Building checks every shape and reads nothing. Evaluation is lazy, and goes block by block: only
 * a value that is read twice, or out of order, is held whole. So each row of a gather is read once,
 * and is never torn. A graph lives in its scratch, and serves one run. */
#ifndef EMB_EXPR_GRAPH_H
#define EMB_EXPR_GRAPH_H

#include "expr/program.h"
#include "view/read.h"

/* A unit is about one addition. */
#define EMB_MAX_WORK UINT64_C(4000000000)
#define EMB_MAX_HELD_BYTES (512 * EMB_MIB)

/* Start it as zeros, with the first five fields set. */
struct emb_graph {
    emb_scratch *scratch;
    emb_error *error;
    /* Carries out all of `read` on what an emb_name's `table` stands for, or sets `error`. */
    emb_status (*read)(void *context, void *table, emb_read *read);
    void *context;
    bool is_timed;

    emb_node *first, *last; /* operands come before their users */
    size_t held_bytes;      /* planning adds to it, and checks it */
    uint64_t work;          /* known once planned */
    size_t position;        /* of the term being built */
    bool is_differentiating;
    bool has_blamed;  /* the error has its position */
    int64_t inner_ns; /* what the operands of the running kernel took */
};

struct emb_node {
    emb_dtype dtype; /* its values are held in this dtype's work dtype */
    emb_dims dims;
    size_t count;
    const emb_operator *op; /* NULL for a literal or an input */
    size_t position;
    emb_node *earlier, *later;
    emb_node *args[EMB_MAX_ARGS];
    emb_node *gradient; /* of the loss; set by emb_graph_differentiate */
    int64_t time_ns;    /* with `is_timed` */

    /* For the operator. */
    emb_bytes text;                /* of a literal */
    const emb_name *table;         /* of a gather */
    const struct emb_remap *remap; /* of a view, unless it keeps the order of the elements */
    size_t axis, length,
        inner;     /* the axis that it works along, its size, and that of all after it */
    emb_dims kept; /* of a reduction: its shape, with 1 for the axes that it drops */
    size_t unit;   /* a block is a multiple of this many elements */
    size_t cost;   /* units of work beyond the operator's for each element */
    bool is_view;
    bool needs_whole_rows; /* a user reads it a row at a time */
    bool learns;           /* it depends on a table of floats */

    /* For the evaluator. `window` holds the elements from `first` up to `end`. */
    bool is_needed, is_held;
    size_t readers; /* that have not finished with it */
    size_t laziness, block;
    char *window;
    size_t first, end;
};

/* Builds what `term` needs; or gives NULL and an error that has the position and the shapes. */
emb_node *emb_graph_build(emb_graph *graph, emb_term *term);

/* Sets the `gradient` of each gather that the single value `loss` depends on. */
emb_status emb_graph_differentiate(emb_graph *graph, emb_node *loss);

/* Says that emb_graph_read will be called for the node, once. */
void emb_graph_want(emb_node *node);

/* The same for emb_graph_values. */
void emb_graph_hold(emb_node *node);

/* Call it after all of the above. Checks the limits, and reads nothing. */
emb_status emb_graph_plan(emb_graph *graph);

/* Writes a node's values, at any address, as `dtype`. Refuses one that it cannot represent. */
emb_status emb_graph_read(emb_graph *graph, emb_node *node, emb_dtype dtype, void *out);

/* Gives a node's values, in its work dtype and in the graph's own memory; or NULL and an error. */
const char *emb_graph_values(emb_graph *graph, emb_node *node);

/* With `is_timed`: what an operator has taken, without its operands; or -1 if the run has no use
 * for it. */
int64_t emb_graph_time_ns(const emb_graph *graph, const emb_operator *op);

#endif
