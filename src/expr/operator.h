/* Operators as data. One declaration gives an operator's parsing, its checks, its evaluation, its
 * gradient, its help and its place in the reference. */
#ifndef EMB_EXPR_OPERATOR_H
#define EMB_EXPR_OPERATOR_H

#include <stdio.h>

#include "tensor/compute.h"

enum { EMB_MAX_ARGS = 5, EMB_MAX_OPERANDS = 2 };

typedef struct emb_graph emb_graph;
typedef struct emb_node emb_node;

/* Which dtypes an operator's operands are brought to, and so which it gives. */
typedef enum emb_dtype_rule {
    EMB_KEEPS_DTYPE,
    EMB_WIDENS,       /* to the widest of i64, f32 and f64 among them */
    EMB_MAKES_FLOATS, /* the same, but at least f32 */
    EMB_READS_TABLE,  /* it takes integers, and gives the table's dtype */
    EMB_SETS_DTYPE    /* by its second parameter, which is a dtype's name */
} emb_dtype_rule;

typedef struct emb_operator_param {
    const char *name;
    const char *initial; /* a literal; "" if it may be left out, NULL if it may not */
} emb_operator_param;

/* Checks the arguments of `node` and gives it its shape. It returns `node`, or another that has
 * the result; or NULL and an error. */
typedef emb_node *emb_shape_rule(emb_graph *graph, emb_node *node);

/* Writes `count` elements of `node` from `first` on, in its work dtype. */
typedef emb_status emb_kernel(emb_graph *graph, emb_node *node, size_t first, size_t count,
                              char *out);

typedef struct emb_operator {
    const char *name;
    const char *symbol; /* its sign in a program, if it has one */
    const char *alias;
    emb_operator_param params[EMB_MAX_ARGS];
    size_t operand_count; /* the first parameters are values; the others are constants */
    bool chains;          /* it takes any number of operands, two at a time */
    emb_dtype_rule dtypes;
    emb_shape_rule *shape;
    emb_kernel *kernel; /* NULL for one that its shape rule builds from others */
    emb_map map;        /* for the kernel */
    unsigned cost;      /* units of work for an element, beyond the first */
    /* For each operand, a program over the parameters, the result `out` and its gradient `g`; or
     * else a function. With neither, no gradient passes. */
    const char *gradients[EMB_MAX_OPERANDS];
    emb_node *(*gradient)(emb_graph *graph, emb_node *node, size_t operand);
    const char *help;
} emb_operator;

/* Ends with a row that has no name. */
extern const emb_operator emb_operators[];

/* By name, alias or symbol; NULL if there is none. */
const emb_operator *emb_operator_find(emb_bytes name);

/* Writes the usage and the help, as one line with no end. */
void emb_operator_print_help(const emb_operator *op, FILE *out);

/* Writes a Markdown table of them all. */
void emb_operators_print_reference(FILE *out);

#endif
