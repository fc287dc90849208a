/* ElasticDL checkpoints: DIR/version-V/variables-I-of-N.ckpt, with row `id` in file `id` mod N.
 * Protobuf cannot stream, so one file at a time is held in memory. */
#ifndef EMB_FORMATS_ELASTICDL_H
#define EMB_FORMATS_ELASTICDL_H

#include <elasticdl.pb-c.h>

#include "formats/format.h"

#define EMB_ELASTICDL_SHARD "variables-%zu-of-%zu.ckpt"
#define EMB_ELASTICDL_VERSION "version-"

/* Protobuf's limit on a message. */
#define EMB_ELASTICDL_MAX_BYTES ((size_t)INT32_MAX)

/* TensorFlow's number for each dtype; 0 for q8. */
extern const int32_t emb_elasticdl_dtypes[EMB_DTYPE_COUNT];

/* These give NONE and "" for what has no equivalent. */
emb_init emb_elasticdl_init(const char *name);
const char *emb_elasticdl_init_name(const emb_init *init);

/* V, if `name` is version-V; else -1. */
int64_t emb_elasticdl_version(const char *name);

emb_status emb_elasticdl_read(emb_job *job, emb_row_sink *sink);
extern const struct emb_writer_ops emb_elasticdl_writing;

#endif
