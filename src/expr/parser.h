/* What the grammar, in parse.c, builds a program with. `at` is the token that an error points to. A
 * function that gives NULL has set the error. */
#ifndef EMB_EXPR_PARSER_H
#define EMB_EXPR_PARSER_H

#include "expr/lexer.h"
#include "expr/program.h"

typedef struct emb_composer {
    emb_bytes text;
    const char *end;
    emb_token token;
    emb_program *program;
    emb_scratch *scratch;
    emb_error *error;
    size_t nesting, term_count;
} emb_composer;

/* Gives the error its position, and returns NULL. */
void *emb_composer_blame(const emb_composer *self, emb_token token);
#define EMB_FAIL_AT(self, at, ...)                                                                 \
    (emb_error_set((self)->error, EMB_ERR, __VA_ARGS__), emb_composer_blame(self, at))

emb_term *emb_composer_term(emb_composer *self, emb_token at);
emb_term *emb_composer_literal(emb_composer *self, emb_token at, emb_bytes text);

/* Fills in the defaults. */
emb_term *emb_composer_call(emb_composer *self, emb_token at, const emb_operator *op,
                            emb_term *const args[EMB_MAX_ARGS]);

/* These two add the name, unless the program has it. */
emb_name *emb_composer_table(emb_composer *self, emb_token at);
emb_term *emb_composer_input(emb_composer *self, emb_token at);

/* `at` is its first token: its name, if it is `named`. */
emb_name *emb_composer_statement(emb_composer *self, emb_token at, bool named, emb_term *term);

#endif
