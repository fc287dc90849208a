/* Splits a program into tokens. */
#ifndef EMB_EXPR_LEXER_H
#define EMB_EXPR_LEXER_H

#include "base/bytes.h"

/* Any other token is one byte, and is its own kind. */
enum { EMB_TOKEN_END = 256, EMB_TOKEN_NAME, EMB_TOKEN_NUMBER, EMB_TOKEN_QUOTED };

typedef struct emb_token {
    int kind;
    emb_bytes text; /* with its quotes, if it has any */
} emb_token;

/* The first token from `at` on, past spaces and comments. */
emb_token emb_token_at(const char *at, const char *end);

static inline emb_token emb_token_after(emb_token token, const char *end)
{
    return emb_token_at(token.text.data + token.text.size, end);
}

/* Writes what a quoted token stands for, which is shorter than the token, and returns its size. */
size_t emb_token_unquote(emb_token token, char *out);

#endif
