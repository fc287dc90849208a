/* Builds "a, b, c" for an error that lists what would have been right. */
#ifndef EMB_BASE_CHOICES_H
#define EMB_BASE_CHOICES_H

#include <stddef.h>

/* Start it as zeros, or with the `text` that stands for an empty list. */
typedef struct emb_choices {
    char text[768];
    size_t used_bytes;
    size_t left_out;
} emb_choices;

/* A list that has grown long ends in "and 7 more". */
void emb_choices_add(emb_choices *choices, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends a list of plain names, and gives it as "a, b or c". */
const char *emb_choices_either(emb_choices *choices);

#endif
