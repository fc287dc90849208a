/* How predictors are kept: as rows of an internal table of u8, so that they are logged, saved and
 * shared with same-host clients like any other row. A row holds a name, a NUL, a program, and NULs.
 */
#ifndef EMB_EXPR_PREDICTOR_H
#define EMB_EXPR_PREDICTOR_H

#include "view/layout.h"

enum {
    EMB_MAX_PREDICTORS = 1024,
    EMB_MAX_PREDICTOR_BYTES = 16000, /* of its program */
    EMB_PREDICTOR_ROW_BYTES = 16384
};

/* How EMB_PREDICTOR_TABLE is created. */
#define EMB_PREDICTOR_OPTIONS "DIM 16384 DTYPE u8 INIT NONE"

static inline bool emb_predictor_fits(const emb_row_recipe *recipe)
{
    return recipe->dtype == EMB_U8 && recipe->dim == EMB_PREDICTOR_ROW_BYTES;
}

int64_t emb_predictor_id(emb_bytes name);

/* The name must be fit for a table. */
emb_status emb_predictor_pack(emb_bytes name, emb_bytes program, char *row, emb_error *error);

/* These take any row, and borrow from it. */
emb_bytes emb_predictor_name(const char *row);

/* `data` is NULL unless the row is that predictor's. */
emb_bytes emb_predictor_program(const char *row, emb_bytes name);

#endif
