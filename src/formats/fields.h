/* What a field of a text file looks like, before it is parsed. */
#ifndef EMB_FORMATS_FIELDS_H
#define EMB_FORMATS_FIELDS_H

#include "base/bytes.h"

static inline bool emb_is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

emb_bytes emb_trim(emb_bytes text);

/* Whether `text` is a number, finite or not. */
bool emb_is_number(emb_bytes text);
bool emb_is_integer(emb_bytes text);

/* Whether `text` has only bytes that occur in lists of numbers, and a digit among them. */
bool emb_looks_like_numbers(emb_bytes text);

#endif
