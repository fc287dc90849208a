/* The plain types that embstore's client and engine share. */
#ifndef EMBSTORE_TYPES_H
#define EMBSTORE_TYPES_H

#include <stddef.h>

/* How a call ended. EMB_ERR to EMB_RESYNC are the codes that the server's errors begin with. */
typedef enum emb_status {
    EMB_OK = 0,
    EMB_ERR,     /* the request was wrong, and changed nothing */
    EMB_NOTABLE, /* no table has that name */
    EMB_OOM,     /* too little memory; nothing changed */
    EMB_NOAUTH,  /* the password is missing or wrong */
    EMB_NOPERM,  /* the connection may only read */
    EMB_MISCONF, /* the server cannot write to its disk, so it refuses writes */
    EMB_LOADING, /* the server is still reading its data */
    EMB_RESYNC,  /* a cursor of the change feed no longer holds: start again */
    EMB_IO,      /* a connection or a file failed */
    EMB_TIMEOUT  /* the other side did not answer in time */
} emb_status;

/* The type of a row's values. The numbers are stored on disk and never change. */
typedef enum emb_dtype {
    EMB_F32 = 0,
    EMB_F16 = 1,
    EMB_BF16 = 2,
    EMB_F64 = 3,
    EMB_I8 = 4,
    EMB_I16 = 5,
    EMB_I32 = 6,
    EMB_I64 = 7,
    EMB_U8 = 8,
    EMB_BOOL = 9,
    EMB_Q8 = 10 /* a byte a value, then an f32 scale and an f32 bias for the row */
} emb_dtype;

/* How a bag of rows becomes one. An empty bag, or a divisor of 0, gives zeros. */
typedef enum emb_pool_mode {
    EMB_POOL_SUM,
    EMB_POOL_MEAN,  /* divides by the sum of the weights */
    EMB_POOL_SQRTN, /* divides by the root of the sum of their squares */
    EMB_POOL_MAX    /* takes no weights, and has no backward step */
} emb_pool_mode;

/* How near two vectors are. EMB_METRIC_L2 is the squared distance, so there less is nearer. */
typedef enum emb_metric { EMB_METRIC_COSINE, EMB_METRIC_DOT, EMB_METRIC_L2 } emb_metric;

enum { EMB_MAX_RANK = 8 };

/* The size of each axis, outermost first. A rank of 0 is a single value. */
typedef struct emb_dims {
    size_t rank;
    size_t sizes[EMB_MAX_RANK];
} emb_dims;

#endif
