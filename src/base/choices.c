#include "base/choices.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The rest of the text is room for the ending. */
enum { FULL_BYTES = 400, ITEM_BYTES = 320 };

void emb_choices_add(emb_choices *choices, const char *format, ...)
{
    char *end = choices->text + choices->used_bytes;
    if (choices->used_bytes >= FULL_BYTES) {
        (void)snprintf(end, sizeof choices->text - choices->used_bytes, " and %zu more",
                       ++choices->left_out);
        return;
    }
    va_list args;
    va_start(args, format);
    (void)vsnprintf(stpcpy(end, choices->used_bytes ? ", " : ""), ITEM_BYTES, format, args);
    va_end(args);
    choices->used_bytes += strlen(end);
}

const char *emb_choices_either(emb_choices *choices)
{
    char *comma = strrchr(choices->text, ',');
    if (comma) {
        memmove(comma + strlen(" or"), comma + 1, strlen(comma));
        memcpy(comma, (char[]){' ', 'o', 'r'}, strlen(" or"));
    }
    return choices->text;
}
