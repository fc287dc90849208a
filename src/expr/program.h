/* A program as it was written: statements over inputs and tables, whose shapes are not yet known.
 * It borrows its text, and lives in the scratch that it was parsed with. */
#ifndef EMB_EXPR_PROGRAM_H
#define EMB_EXPR_PROGRAM_H

#include "expr/array.h"
#include "expr/operator.h"

enum {
    EMB_MAX_PROGRAM_BYTES = 65536,
    EMB_MAX_NESTING = 64, /* of brackets, calls and signs */
    EMB_MAX_CHAIN = 256,  /* operators on the way from an input to a result */
    EMB_MAX_TERMS = 2048, /* operators, literals and inputs in all */
    EMB_MAX_NAMES = 128   /* of each kind: inputs, tables, statements */
};

/* The name of a last statement that has none. */
#define EMB_RESULT_NAME "result"

typedef struct emb_term {
    size_t position; /* of its first byte or its sign, from 1 */
    size_t chain;
    const emb_operator *op;              /* for a call */
    struct emb_term *args[EMB_MAX_ARGS]; /* NULL for one that is left out */
    struct emb_name *name;               /* for an input, or the table of a gather */
    emb_value value;                     /* for a literal; a dtype's name has no data */
    emb_node *node;                      /* the graph's */
} emb_term;

typedef struct emb_name {
    struct emb_name *next;
    emb_bytes text;
    emb_term *term;
    bool is_used; /* a statement that a later one refers to, and so no output */
    /* Whoever runs the program sets these. For an input, `value.data` is NULL until then. For a
     * table, `value` has the dtype and the one axis of a row. */
    emb_value value;
    void *table;
} emb_name;

/* In the order in which they first appear. */
typedef struct emb_names {
    emb_name *first, *last;
    size_t count;
} emb_names;

typedef struct emb_program {
    emb_names inputs, tables, statements;
} emb_program;

/* Takes any bytes. The error gives the position. */
emb_status emb_program_parse(emb_bytes text, emb_scratch *scratch, emb_program *program,
                             emb_error *error);

/* NULL if there is none. */
emb_name *emb_names_find(const emb_names *names, emb_bytes text);

/* The same, with an error that lists the names; `kind` is "an input", say. */
emb_name *emb_names_get(const emb_names *names, emb_bytes text, const char *kind, emb_error *error);

/* Gives an input its value, which must outlive the run. Refuses NaN and infinity. */
emb_status emb_program_bind(emb_program *program, emb_bytes name, const emb_value *value,
                            emb_error *error);

#endif
