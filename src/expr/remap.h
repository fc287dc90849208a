/* Where each element of a view lies in what it is a view of. */
#ifndef EMB_EXPR_REMAP_H
#define EMB_EXPR_REMAP_H

#include "expr/rules.h"

/* Index i of the view's axis is index floor(i * times / over) + shift of one of the operand's,
 * which has `size` indices, `stride` elements apart. Outside them lies the padding. */
typedef struct emb_axis_map {
    size_t times, over;
    int64_t shift;
    size_t size, stride;
} emb_axis_map;

typedef struct emb_remap {
    size_t offset;
    emb_axis_map axes[EMB_MAX_RANK];
    uint64_t padding; /* a value of the work dtype */
    bool rereads;     /* going through the view in order goes back in the operand */
    /* If not 0, the view is the whole operand over and over, with each element this many times. */
    size_t repeats;
} emb_remap;

#endif
