/* The part of emb_view_read that multiplies rows where they lie. For the files of view alone. */
#ifndef EMB_VIEW_DOTS_H
#define EMB_VIEW_DOTS_H

#include "view/read.h"

emb_read_end emb_view_dots(const emb_view *view, emb_read *read, emb_scratch *scratch,
                           emb_error *error);

#endif
