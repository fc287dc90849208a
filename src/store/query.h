/* Reading a table from inside the store. Unlike a reader in another process, this never gives up:
 * it takes the table's lock if it must. */
#ifndef EMB_STORE_QUERY_H
#define EMB_STORE_QUERY_H

#include "store/image.h"
#include "view/pooling.h"

/* The first columns of a piece. Only a table whose optimizer has state has the third. */
enum { EMB_COLUMN_IDS, EMB_COLUMN_VALUES, EMB_COLUMN_STATE };

typedef enum emb_counter {
    EMB_COUNT_ROWS,
    EMB_COUNT_BYTES,
    EMB_COUNT_HITS,
    EMB_COUNT_MISSES,
    EMB_COUNT_CREATED,
    EMB_COUNT_DELETED,
    EMB_COUNT_EVICTED,
    EMB_COUNT_SKIPPED,
    EMB_COUNT_OVERFLOWS,
    EMB_COUNT_WRITES,
    EMB_COUNTER_COUNT
} emb_counter;

/* One declaration serves EMB.INFO, INFO, the metrics and the reference. */
typedef struct emb_counter_info {
    const char *name;
    const char *summary;
    bool is_level; /* it can go down; the others count up from the start of the process */
} emb_counter_info;

extern const emb_counter_info emb_counters[EMB_COUNTER_COUNT];

void emb_table_count(emb_table *table, emb_counter counter, uint64_t amount);
uint64_t emb_table_counter(const emb_table *table, emb_counter counter);

typedef struct emb_summary {
    char name[EMB_MAX_NAME_BYTES + 1];
    uint64_t counters[EMB_COUNTER_COUNT];
} emb_summary;

/* All the tables but the staged ones, at one moment, by name, in the session's scratch. Waits for
 * no table's writer. */
emb_status emb_store_survey(emb_session *session, emb_summary **summaries, size_t *count);
size_t emb_store_count(emb_session *session);

/* The definition at creation. Its dim, dtype, seed and optimizer hold for life. */
const emb_spec *emb_table_created(const emb_table *table);

/* What records call the table. */
uint64_t emb_table_number(const emb_table *table);

/* Whether its limits leave work for emb_store_sweep. */
bool emb_table_is_swept(const emb_table *table);

/* The definition now. The first needs no lock. */
emb_row_recipe emb_table_recipe(emb_session *session, emb_table *table);
emb_spec emb_table_spec(emb_session *session, emb_table *table);

/* The bytes of optimizer state in a row. */
size_t emb_table_state_bytes(const emb_table *table);

/* Finds a table for a reader in another process: its descriptor's offset, and its binding. */
emb_status emb_store_locate(emb_session *session, emb_bytes name, uint64_t *offset,
                            uint64_t *binding);

/* Says whether a write with this mark was applied, and if so gives its result. Refuses a mark that
 * is out of order, as the write would. */
emb_status emb_table_recall(emb_session *session, emb_table *table, const emb_mark *mark,
                            bool *is_resend, int64_t *result);

/* Carries out all of `read`, and counts its hits and misses. */
emb_status emb_table_read(emb_session *session, emb_table *table, emb_read *read);
emb_status emb_table_pool(emb_session *session, emb_table *table, emb_pooled_read *read);

emb_creation emb_table_creation(const emb_table *table);

/* Copies up to `most` rows, as they are stored, into the session's scratch, and moves `cursor` on:
 * it starts at 0, and is 0 again at the end. Rows keep their place, so one that exists throughout a
 * scan comes exactly once. */
emb_status emb_table_scan(emb_session *session, emb_table *table, uint64_t *cursor, size_t most,
                          bool with_state, emb_piece *piece);

/* The same for about `bytes` of all the columns that an image has, which are `count`. Nothing may
 * alter the table meanwhile. */
emb_status emb_table_scan_saved(emb_session *session, emb_table *table, uint64_t *cursor,
                                size_t bytes, emb_bytes columns[EMB_MAX_TENSORS], size_t *count);

#endif
