/* Programs: in this process where there is shared memory, else on the server. */
#ifndef EMB_CLIENT_PROGRAMS_H
#define EMB_CLIENT_PROGRAMS_H

#include "client/client.h"

/* What emb_eval or emb_run was given. */
typedef struct emb_query {
    const char *program; /* NULL for the predictor's own */
    emb_predictor predictor;
} emb_query;

/* Makes an output ready for a value of that dtype and shape, or says that it is too small. */
emb_status emb_output_fit(emb_client *client, emb_array *output, emb_dtype dtype,
                          const emb_dims *dims);

/* Sets `is_done` if shared memory served. Whatever else goes wrong is left for the server to tell,
 * so this fails only if the server could not be reached. */
emb_status emb_local_query(emb_client *client, const emb_query *query, bool *is_done);

#endif
