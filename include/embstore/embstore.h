/* libembstore: the C client of embstore.
 *
 * - Calls work on the caller's arrays: `count` ids, and `count` rows of emb_table_dim() values in
 *   the `dtype` that the call names, one row after another. The server converts. After a failed
 *   read the output's contents are undefined, but nothing outside it was touched.
 * - A client, with its tables and pending requests, belongs to one thread at a time. Make one for
 *   each thread: the clients of a process share one mapping. After fork(), the child may go on
 *   with a client that no call was using; it gets a connection of its own.
 * - A client's requests take effect in the order in which they were made.
 * - After a lost connection a call reconnects and resends until its timeout, and a write is applied
 *   once all the same. After EMB_IO or EMB_TIMEOUT a write was applied once or not at all, and
 *   the client stays usable. Any other error means that nothing changed.
 * - On a unix:// address, reads are answered in this process, from shared memory.
 * - The address of a Redis or Valkey cluster's node stands for the cluster. There a write is atomic
 *   for each partition: after any error, the message says if some were written. See cluster.md.
 * - The library starts no thread, prints nothing and raises no SIGPIPE. */
#ifndef EMBSTORE_EMBSTORE_H
#define EMBSTORE_EMBSTORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct emb_client emb_client;
typedef struct emb_table_handle emb_table_handle;
typedef struct emb_pending emb_pending;
typedef struct emb_response emb_response;

/* Connecting */

typedef enum emb_mapping {
    EMB_MAPPING_AUTO,    /* shared memory where it can be had, else the socket */
    EMB_MAPPING_OFF,     /* always the socket */
    EMB_MAPPING_REQUIRED /* shared memory, or an error that says what to change */
} emb_mapping;

/* All zeros gives the defaults. */
typedef struct emb_options {
    int connect_timeout_ms; /* for emb_connect; 0 for 5 seconds, negative for none */
    int timeout_ms;         /* for each later call; 0 for 30 seconds, negative for none */
    const char *password;   /* if NULL, the address's; failing that, $EMBSTORE_PASSWORD */
    emb_mapping mapping;
    bool no_resend; /* send writes without ONCE; a lost connection then fails them with EMB_IO */
    /* How long a wait may poll before it sleeps, since waking up can take longer than the reply.
     * 0 for 100, negative for never. Polling stops by itself while it does not pay. */
    int spin_us;
    /* Asked while a call waits: after a signal, and ten times a second. If it gives true, the
     * call ends as if its time were up. It must not use the client. */
    bool (*interrupted)(void *context);
    void *interrupt_context;
} emb_options;

/* Connects to HOST:PORT, redis://[[USER]:PASSWORD@]HOST:PORT or unix:///PATH. `options` may be
 * NULL. Sets `*client` on failure too: read emb_message(), then call emb_close(). */
emb_status emb_connect(const char *address, const emb_options *options, emb_client **client);

/* Frees the client with its tables and pending requests, without waiting for them. Takes NULL. */
void emb_close(emb_client *client);

/* Why the client's last failed call failed. Valid until its next call. */
const char *emb_message(const emb_client *client);

/* Whether reads come from shared memory. If not, and unless `why_not` is NULL, it gets the reason,
 * valid until the client's next call. */
bool emb_is_mapped(emb_client *client, const char **why_not);

/* Tables */

/* Creates a table, or checks that the existing one agrees. `options` is NULL or further words of
 * EMB.CREATE, such as "INIT NORMAL 0 0.01 SEED 7". Opens it too, unless `table` is NULL. */
emb_status emb_create(emb_client *client, const char *name, size_t dim, emb_dtype dtype,
                      const char *options, emb_table_handle **table);

/* A handle follows the name: after a rename or a drop it means whichever table has that name now.
 * Its dim never changes, so if that table has another, calls on rows fail with EMB_ERR. */
emb_status emb_open(emb_client *client, const char *name, emb_table_handle **table);

/* Frees a handle before its client does. Wait for its pending requests first. Takes NULL. */
void emb_table_close(emb_table_handle *table);

/* As they were when the handle was opened. */
size_t emb_table_dim(const emb_table_handle *table);
emb_dtype emb_table_dtype(const emb_table_handle *table);

typedef struct emb_table_stats {
    size_t dim;
    emb_dtype dtype;
    uint64_t rows;
    uint64_t bytes;
    int64_t step;
    size_t state_dim; /* see emb_table_state_dim() */
} emb_table_stats;

/* Asks the server. emb_command() with EMB.INFO gives the other fields. */
emb_status emb_info(emb_client *client, const char *name, emb_table_stats *stats);

/* Gives an array of names, for the caller to free with emb_response_free(). */
emb_status emb_list(emb_client *client, emb_response **names);

/* `options` holds the words of EMB.ALTER, such as "LR 0.001". */
emb_status emb_alter(emb_client *client, const char *name, const char *options);

/* These two, like emb_alter(), are never resent. `existed` may be NULL. */
emb_status emb_drop(emb_client *client, const char *name, bool *existed);
emb_status emb_rename(emb_client *client, const char *from, const char *to, bool replace);

/* Rows */

/* What emb_peek() gives for an id that has no row. */
typedef enum emb_missing { EMB_MISSING_INIT, EMB_MISSING_ZEROS } emb_missing;

/* Reads rows, and creates the missing ones. */
emb_status emb_get(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                   emb_dtype dtype);

/* Reads rows, and creates none. */
emb_status emb_peek(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                    emb_dtype dtype, emb_missing missing);

/* Stores 1 or 0 per id in `found`. */
emb_status emb_exists(emb_table_handle *table, const int64_t *ids, size_t count, uint8_t *found);

/* Overwrites rows. The last of duplicate ids wins. */
emb_status emb_mset(emb_table_handle *table, const int64_t *ids, size_t count, const void *rows,
                    emb_dtype dtype);

/* Adds `scale` times each of `rows` to its id's row. Duplicate ids add up. */
emb_status emb_merge(emb_table_handle *table, const int64_t *ids, size_t count, const void *rows,
                     emb_dtype dtype, double scale);

/* Deletes rows, and says how many existed unless `deleted` is NULL. */
emb_status emb_del(emb_table_handle *table, const int64_t *ids, size_t count, size_t *deleted);

/* Reads the next rows, at most `capacity`, and says how many in `count`, which may be 0. Start with
 * `*cursor` at 0, and call again until it is 0 again. */
emb_status emb_scan(emb_table_handle *table, uint64_t *cursor, size_t capacity, int64_t *ids,
                    void *rows, emb_dtype dtype, size_t *count);

/* Training */

/* How a call's ids fall into bags, as torch.nn.EmbeddingBag has it. */
typedef struct emb_pooling {
    emb_pool_mode mode;
    const int64_t *offsets; /* where each bag starts among the ids */
    size_t bag_count;
    const float *weights; /* one for each id, or NULL */
    bool peek;            /* emb_pool() creates no rows */
} emb_pooling;

/* Reduces each bag to one row of `rows`, and creates the rows that are missing. */
emb_status emb_pool(emb_table_handle *table, const int64_t *ids, size_t count,
                    const emb_pooling *pooling, void *rows, emb_dtype dtype);

/* All zeros gives the defaults. */
typedef struct emb_push_options {
    const emb_pooling *pooling; /* if not NULL, there is a gradient for each bag */
    const double *scale;        /* if not NULL, multiplies the gradients */
    const double *lr;           /* if not NULL, the learning rate of this push alone */
    int64_t step;               /* if not 0, the optimizer's step in place of the table's next */
} emb_push_options;

/* Sums the gradients of duplicate ids, and has the table's optimizer update each row once.
 * `options` may be NULL. Unless `step` is NULL, it gets the table's step. */
emb_status emb_push(emb_table_handle *table, const int64_t *ids, size_t count,
                    const void *gradients, emb_dtype dtype, const emb_push_options *options,
                    int64_t *step);

/* How many values of optimizer state a row had when the handle was opened; 0 for SGD. They are
 * doubles for an f64 table, and floats for the others. */
size_t emb_table_state_dim(const emb_table_handle *table);

/* As emb_mset() and emb_scan(), with each row's optimizer state, unless `state` is NULL. */
emb_status emb_mset_state(emb_table_handle *table, const int64_t *ids, size_t count,
                          const void *rows, emb_dtype dtype, const void *state);
emb_status emb_scan_state(emb_table_handle *table, uint64_t *cursor, size_t capacity, int64_t *ids,
                          void *rows, emb_dtype dtype, void *state, size_t *count);

/* Several requests in flight
 *
 * Each of these sends the request of its namesake above, and returns without the reply. On EMB_OK,
 * all that its arguments point to belongs to the library until emb_wait(*pending) returns. A
 * timeout ends every request of the client that has no reply yet. */

enum { EMB_MAX_PENDING = 1024 };

emb_status emb_submit_get(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                          emb_dtype dtype, emb_pending **pending);
emb_status emb_submit_peek(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                           emb_dtype dtype, emb_missing missing, emb_pending **pending);
emb_status emb_submit_exists(emb_table_handle *table, const int64_t *ids, size_t count,
                             uint8_t *found, emb_pending **pending);
emb_status emb_submit_mset(emb_table_handle *table, const int64_t *ids, size_t count,
                           const void *rows, emb_dtype dtype, emb_pending **pending);
emb_status emb_submit_merge(emb_table_handle *table, const int64_t *ids, size_t count,
                            const void *rows, emb_dtype dtype, double scale, emb_pending **pending);
emb_status emb_submit_del(emb_table_handle *table, const int64_t *ids, size_t count,
                          size_t *deleted, emb_pending **pending);
emb_status emb_submit_mset_state(emb_table_handle *table, const int64_t *ids, size_t count,
                                 const void *rows, emb_dtype dtype, const void *state,
                                 emb_pending **pending);

/* These two copy `pooling` and `options`, with the scale and the rate, and borrow the arrays. */
emb_status emb_submit_pool(emb_table_handle *table, const int64_t *ids, size_t count,
                           const emb_pooling *pooling, void *rows, emb_dtype dtype,
                           emb_pending **pending);
emb_status emb_submit_push(emb_table_handle *table, const int64_t *ids, size_t count,
                           const void *gradients, emb_dtype dtype, const emb_push_options *options,
                           int64_t *step, emb_pending **pending);

/* Lets the requests submitted from now until the next emb_wait() share their system calls. A small
 * one may then stay unsent until a call waits for the server. */
void emb_cork(emb_client *client);

/* Gives the request's result, and frees it. Call it once for each, in any order. */
emb_status emb_wait(emb_pending *pending);

/* Any other command */

typedef enum emb_response_kind {
    EMB_RESPONSE_NIL,
    EMB_RESPONSE_INTEGER,
    EMB_RESPONSE_STRING,
    EMB_RESPONSE_ARRAY, /* a map too, as keys and values in turn */
    EMB_RESPONSE_ERROR  /* only within an array, such as EXEC's */
} emb_response_kind;

/* Runs a command of `count` words, and never resends it. `sizes` is NULL if all are C strings.
 * Unless `response` is NULL, it gets the reply, for the caller to free, or NULL on failure. */
emb_status emb_command(emb_client *client, size_t count, const char *const *words,
                       const size_t *sizes, emb_response **response);

emb_response_kind emb_response_kind_of(const emb_response *response);

/* Each of these gives 0 or NULL for another kind; an error's text counts as a string. A string has
 * a NUL after its `*size` bytes; `size` may be NULL. Strings and items live as long as the whole
 * response. */
int64_t emb_response_integer(const emb_response *response);
const char *emb_response_string(const emb_response *response, size_t *size);
size_t emb_response_count(const emb_response *response);
const emb_response *emb_response_item(const emb_response *response, size_t index);

/* Takes NULL. */
void emb_response_free(emb_response *response);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include "query.h"
#include "serving.h"

#endif
