/* Splits a line into words the way redis-cli and redis.conf do. */
#ifndef EMB_BASE_WORDS_H
#define EMB_BASE_WORDS_H

#include "base/error.h"

/* What is left of a line. Quoted words are unescaped in place. */
typedef struct emb_words {
    char *at;
    char *end;
} emb_words;

/* Takes the next word; at the end of the line, `word->data` is NULL. Within double quotes, \n, \r,
 * \t, \xHH, \" and \\ are escapes; within single quotes, only \' is. The byte after a word may be
 * overwritten, say with a NUL. */
emb_status emb_words_next(emb_words *words, emb_bytes *word, emb_error *error);

#endif
