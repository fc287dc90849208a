/* What the files of the store know of a table and of the store itself. Nobody else includes this.
 */
#ifndef EMB_STORE_TABLE_H
#define EMB_STORE_TABLE_H

#include "store/admission.h"
#include "store/ages.h"
#include "store/history.h"
#include "store/image.h"
#include "store/index.h"
#include "store/once.h"
#include "store/query.h"
#include "store/rows.h"

/* Locks are taken in this order: the turn, the gate, the names, tables' by rising number. */
struct emb_store {
    emb_store_config config;
    emb_journal journal;
    _Atomic uint64_t changes;
    _Atomic uint64_t last_number;

    pthread_rwlock_t gate; /* writers share it; emb_store_exclude takes it alone */
    /* Held around that. Were two to queue at the gate, it would pass from one to the other, and a
     * stream of transactions would keep all other writers out. */
    pthread_mutex_t turn;

    /* These change only with both the gate and `names` held alone, so either serves to read them.
     */
    pthread_rwlock_t names;
    uint64_t names_version;
    emb_table **by_name; /* sorted arrays, so that with room reserved a change cannot fail */
    emb_table **by_number;
    size_t table_count;
    size_t table_room;

    pthread_mutex_t spares_lock;
    struct emb_spare *spares; /* the descriptors of freed tables */
};

/* A stretch of every row, as scans and images name it. */
typedef struct emb_column {
    emb_tensor tensor; /* its name, dtype and dim */
    size_t offset_bytes;
    size_t bytes;
} emb_column;

struct emb_table {
    /* Fixed for life. */
    emb_store *store;
    uint64_t number;
    emb_descriptor *descriptor;
    struct emb_spare *spare;
    emb_spec created;
    emb_column columns[EMB_MAX_TENSORS];
    size_t column_count; /* of those that lie in the row; the two tallies of ages follow them */
    char source[128];

    _Atomic size_t pins;
    _Atomic uint64_t version; /* counts its changes */
    _Atomic bool is_swept;
    _Atomic uint64_t counters[EMB_COUNTER_COUNT];

    /* The catalog's. */
    char name[EMB_MAX_NAME_BYTES + 1]; /* empty for a draft */
    uint64_t name_lost_at; /* the catalog's version at its last rename; UINT64_MAX once dropped */

    /* Under `lock`. */
    pthread_mutex_t lock;
    emb_spec spec;
    emb_lens lens; /* the shape as the writer has it; emb_table_show tells the readers */
    emb_index index;
    emb_rows rows;
    emb_once once;
    emb_ages ages;
    emb_admission admission;
    emb_image *image;
    emb_history history;
    uint64_t updates;   /* how many records have done arithmetic; it seeds their rounding */
    int64_t swapped_us; /* the Unix time at which it was last swapped in, or 0 */
    uint64_t origin;    /* see emb_table_set_origin; it includes the version at that time */
};

void emb_table_pin(emb_table *table);

/* Publishes `lens.shape`. Whatever only the old shape referred to may then be freed. */
void emb_table_show(emb_table *table);

/* Under the table's lock: tells readers that found the table by its name to look again. */
void emb_table_unbind(emb_table *table);

/* These count towards the table's bytes. Giving back 0 or NULL does nothing. */
emb_status emb_table_take_shared(emb_table *table, size_t bytes, uint64_t *offset,
                                 emb_error *error);
void emb_table_give_shared(emb_table *table, uint64_t offset, size_t bytes);
void *emb_table_take_heap(emb_table *table, size_t bytes, emb_error *error);
void emb_table_give_heap(emb_table *table, void *memory, size_t bytes);

void emb_spares_free(emb_store *store);
void emb_catalog_free(emb_store *store);

/* With the names locked or writers excluded. Pins nothing. */
emb_status emb_catalog_get(emb_session *session, emb_bytes name, emb_table **table);

/* With writers excluded: renames a table. Gives the one that had the name, pinned, or NULL. */
emb_table *emb_catalog_move(emb_session *session, emb_table *table, emb_bytes name);

/* As emb_table_read, for a read that is no client's lookup. */
emb_status emb_table_read_uncounted(emb_session *session, emb_table *table, emb_read *read);

/* Each warns the session if the wait is more than a moment. */
void emb_table_lock(emb_session *session, emb_table *table);
void emb_table_unlock(emb_table *table);
void emb_names_lock(emb_session *session);
void emb_names_unlock(emb_session *session);

/* With writers excluded: keeps others from looking names up until they are admitted again. */
void emb_names_hide(emb_session *session);

/* A writer of rows passes the gate, and then locks its tables. */
void emb_store_enter(emb_session *session);
void emb_store_leave(emb_session *session);

/* Locks in any case, but fails if the table has lost the name that the session found it by. */
emb_status emb_table_lock_to_write(emb_session *session, emb_table *table);

/* The step between planning a write and applying it. */
emb_status emb_store_journal(emb_session *session, const emb_record *record);

/* With writers excluded: plans, journals and applies a record of kind ALTER. */
emb_status emb_table_alter(emb_session *session, emb_table *table, const emb_record *record);

/* Tells those who take no lock what the table's limits mean for them. */
void emb_table_announce_limits(emb_table *table);

/* Under the lock: reads the record's time, or gives it the present, which `time_ns` then holds. */
emb_status emb_table_time_record(emb_table *table, emb_record *record, int64_t *time_ns,
                                 emb_error *error);

/* The most that one sweep removes, which keeps the table's lock for about a millisecond. */
enum { EMB_SWEEP_ROWS = 4096 };

/* Returns whether there may be more to remove. What it could not do is left to the next. */
bool emb_table_sweep(emb_session *session, emb_table *table);

/* How many of the columns an image has, under the table's present limits. */
size_t emb_table_saved_columns(const emb_table *table);

/* Under the lock: call it before changing or freeing a row, if the table has an image. */
void emb_image_preserve(emb_image *image, uint32_t row_number);

/* The same, before a column changes in every row. */
void emb_image_preserve_column(emb_image *image, size_t column);

/* Room for `rows` rows of the first `column_count` columns, and a way to fill it. */
size_t emb_piece_row_bytes(const emb_table *table, size_t column_count);
emb_piece emb_piece_over(const emb_table *table, size_t column_count, char *memory, size_t rows);
void emb_piece_add(emb_piece *piece, const emb_table *table, size_t column_count,
                   uint32_t row_number);

#endif
