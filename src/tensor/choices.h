/* Builds "a, b or c" for an error that lists what would have been right. */
#ifndef EMB_TENSOR_CHOICES_H
#define EMB_TENSOR_CHOICES_H

#include <stdio.h>
#include <string.h>

typedef struct emb_choices {
    char text[128];
} emb_choices;

static inline void emb_choices_add(emb_choices *choices, const char *name, size_t index,
                                   size_t count)
{
    size_t used = strlen(choices->text);
    const char *joint = index + 1 == count ? " or " : ", ";
    (void)snprintf(choices->text + used, sizeof choices->text - used, "%s%s", used ? joint : "",
                   name);
}

#endif
