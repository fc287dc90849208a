/* Commands as data. One declaration gives a command's parsing, its errors, its COMMAND DOCS and its
 * place in the reference.
 *
 * Handlers are synchronous and do not care which thread runs them. */
#ifndef EMB_COMMANDS_COMMAND_H
#define EMB_COMMANDS_COMMAND_H

#include <stdio.h>

#include "commands/reply.h"
#include "store/store.h"

/* The kinds of argument, as COMMAND DOCS has them. */
typedef enum emb_param_type {
    EMB_PARAM_STRING,
    EMB_PARAM_KEY,
    EMB_PARAM_INTEGER,
    EMB_PARAM_DOUBLE,
    EMB_PARAM_TOKEN, /* a keyword alone */
    EMB_PARAM_ONEOF, /* the child whose keyword comes next, or else the one that has none */
    EMB_PARAM_BLOCK, /* all the children, in order */
    /* All the remaining words: the store's table options, or those of them that can be altered. */
    EMB_PARAM_OPTIONS,
    EMB_PARAM_ALTERABLE_OPTIONS
} emb_param_type;

/* Optional parameters that begin with a keyword come last, and in any order. A `multiple` one takes
 * the words up to such a keyword, and leaves telling them apart to the handler. */
typedef struct emb_param {
    const char *name;
    const char *token; /* the keyword before the value */
    emb_param_type type;
    bool optional;
    bool multiple;
    const struct emb_param *const *children; /* ends with NULL */
    const char *summary;
    /* For a `multiple` one whose items may hold keywords: how many of the words the next takes. */
    size_t (*item_words)(const emb_bytes *words, size_t count);
} emb_param;

#define EMB_PARAMS(...) ((const emb_param *const[]){__VA_ARGS__, NULL})

enum emb_command_flags {
    EMB_READS = 1 << 0,
    EMB_WRITES = 1 << 1,
    EMB_NEEDS_MEMORY = 1 << 2,
    EMB_CREATES_ROWS = 1 << 15, /* a read that stores missing rows, where it may */
    EMB_USES_TABLE = 1 << 3, /* the first argument names a table, which is found for the handler */
    EMB_ADMIN = 1 << 4,      /* refused, like a write, on a read-only connection */
    EMB_BEFORE_AUTH = 1 << 5,
    EMB_WHILE_LOADING = 1 << 6,
    EMB_NOT_QUEUED = 1 << 7, /* runs at once, also inside MULTI */
    EMB_NOT_IN_MULTI = 1 << 8,
    EMB_SECRET = 1 << 9 /* its arguments are never shown */
};

typedef struct emb_call emb_call;

typedef struct emb_command_spec {
    const char *name; /* "EMB.GET", or "CLIENT LIST" */
    emb_status (*run)(emb_call *call);
    unsigned flags;
    const emb_param *const *params; /* NULL for none */
    const char *summary;
    const char *details; /* more for the reference, in Markdown; may be NULL */
    const char *reply;
} emb_command_spec;

typedef struct emb_command_group {
    const char *title;
    const emb_command_spec *commands; /* ends with a row that has no name */
} emb_command_group;

/* The commands that every front end has. Ends with NULL. */
extern const emb_command_group *const emb_engine_groups[];

typedef struct emb_span {
    const emb_bytes *words; /* NULL if the parameter was not given */
    size_t count;
} emb_span;

enum { EMB_MOST_MATCHES = 24 };

struct emb_call {
    /* From the front end. */
    const emb_command_spec *command;
    emb_span args; /* after the command's name */
    emb_session *session;
    emb_reply *reply;
    bool read_only;
    struct emb_holdings *holdings; /* the client's; see commands/transfer.h */
    void *client;                  /* for the front end's own commands */

    emb_table *table; /* with EMB_USES_TABLE; pinned while the handler runs */
    size_t match_count;
    struct {
        const emb_param *param;
        emb_span span;
    } matches[EMB_MOST_MATCHES];
};

/* Parses the arguments and runs the handler. An error is left in the session, not replied. */
emb_status emb_command_run(emb_call *call);

/* Matches the arguments to the command's parameters. */
emb_status emb_call_parse(emb_call *call);

/* The words that a parameter took, without its keyword. */
emb_span emb_arg_span(const emb_call *call, const emb_param *param);

static inline bool emb_arg_given(const emb_call *call, const emb_param *param)
{
    return emb_arg_span(call, param).words != NULL;
}

/* Its one word; `data` is NULL if it was not given. */
static inline emb_bytes emb_arg(const emb_call *call, const emb_param *param)
{
    emb_span span = emb_arg_span(call, param);
    return span.count ? span.words[0] : (emb_bytes){0};
}

/* Leaves `value` alone if the parameter was not given. */
emb_status emb_arg_integer(emb_call *call, const emb_param *param, int64_t min, int64_t max,
                           int64_t *value);
emb_status emb_arg_real(emb_call *call, const emb_param *param, double *value);

/* The fewest arguments that the command takes, and whether it can take more. */
size_t emb_command_fewest_args(const emb_command_spec *command, bool *can_take_more);

/* The `index`th of `params`, where table options count as one parameter each. False past the end.
 */
bool emb_param_at(const emb_param *const *params, size_t index, emb_param *param);

/* Writes `EMB.GET table (id ... | BLOB ids) [AS dtype]`, or one parameter's part of that. */
void emb_command_print_usage(const emb_command_spec *command, FILE *out);

#endif
