/* libembstore: nearest neighbours, expressions and predictors. Include embstore.h, not this. */
#ifndef EMBSTORE_QUERY_H
#define EMBSTORE_QUERY_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Finds the `k` rows nearest to each of `count` queries, the best first. `ids` and `scores` have
 * `k` places for each query, of which the first `*found` are filled: fewer if the table is smaller.
 */
emb_status emb_topk(emb_table_handle *table, const void *queries, size_t count, emb_dtype dtype,
                    size_t k, emb_metric metric, int64_t *ids, double *scores, size_t *found);

/* The same for the row of one id, which is left out of the result. */
emb_status emb_topk_id(emb_table_handle *table, int64_t id, size_t k, emb_metric metric,
                       int64_t *ids, double *scores, size_t *found);

/* A named tensor over the caller's buffer, in row-major order. Never EMB_Q8.
 *
 * For an output, the caller sets `capacity`, and each run sets `dims` and converts to `dtype`. With
 * a capacity of 0, the run sets `dtype` and `data` too: the values are then the library's, and last
 * until the client's next emb_eval() or emb_run() returns. An output may be an input's buffer. */
typedef struct emb_array {
    const char *name;
    void *data;
    emb_dtype dtype;
    emb_dims dims;
    size_t capacity; /* in values */
} emb_array;

/* A stored program, and the tensors to run it with. Fill it in once; between runs, change what the
 * buffers hold and the inputs' dims. An output may name any of the program's statements. */
typedef struct emb_predictor {
    const char *name;
    const emb_array *inputs;
    size_t input_count;
    emb_array *outputs;
    size_t output_count;
} emb_predictor;

/* Computes a program's last statement. The name of `result` is ignored. On a unix:// address, this
 * and emb_run() compute in this process, from shared memory. */
emb_status emb_eval(emb_client *client, const char *program, const emb_array *inputs,
                    size_t input_count, emb_array *result);

/* Stores a program on the server. emb_command() with EMB.PREDICTOR lists, describes and drops. */
emb_status emb_prepare(emb_client *client, const char *name, const char *program);

/* Computes the outputs, by whichever program and tables have their names now. */
emb_status emb_run(emb_client *client, const emb_predictor *predictor);

/* Takes one step on the program's `loss`, and gives its value before that, unless `loss` is NULL.
 * The outputs are ignored. */
emb_status emb_train(emb_client *client, const emb_predictor *predictor, double *loss);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
