/* The catalog of tables, and the rules by which threads share it.
 *
 * Each table has one writer at a time, and different tables are written in parallel. Readers take
 * no lock. Catalog changes, transactions and a snapshot's cut exclude all writers. */
#ifndef EMB_STORE_STORE_H
#define EMB_STORE_STORE_H

#include "base/scratch.h"
#include "store/record.h"
#include "store/spec.h"
#include "view/layout.h"

enum { EMB_MAX_TABLES = 65536 };

typedef struct emb_store emb_store;
typedef struct emb_table emb_table;

/* The journal position of an answer that adds no record, such as that to a resend. It rests on the
 * earlier ones, so all that is journalled so far must be as safe as promised. */
#define EMB_JOURNAL_END UINT64_MAX

/* One thread's dealings with a store. Start it as zeros, with `store` set. Every call that is given
 * a session leaves its error there, and may take from its scratch, which the caller resets. */
typedef struct emb_session {
    emb_store *store;
    emb_scratch scratch;
    emb_error error;
    /* If set, called before the thread waits or works for long, so that an event loop can move on
     * without it. It takes no lock of the store's or the journal's. */
    void (*will_block)(struct emb_session *session);
    uint64_t journal_position; /* the journal's note of the last record that this session added */
    uint64_t names_seen;       /* the catalog's version when the session last looked a table up */
    int64_t first_sent_us; /* of a write with ONCE that is known to be late: a Unix time; else 0 */
    unsigned exclusions;   /* how many emb_store_exclude calls are open */
    bool in_transaction;
    bool more_follows; /* before any reply goes out, so the journal may gather several records */
    bool hides_names;  /* it is changing the catalog, so others wait to look a name up */
    bool outdated; /* a write failed because its table lost the name meanwhile: look it up again */
} emb_session;

static inline void emb_session_will_block(emb_session *session)
{
    if (session->will_block)
        session->will_block(session);
}

/* Locks a mutex, and calls will_block if that takes more than a moment. */
void emb_session_lock(emb_session *session, pthread_mutex_t *mutex);

/* Where records go after they are planned and before they are applied. */
typedef struct emb_journal {
    /* Called under the table's lock, by several threads at once. An error refuses the write. */
    emb_status (*append)(void *context, emb_session *session, const emb_record *record);
    /* Ends a transaction. What was appended while `in_transaction` counts only from here on. */
    emb_status (*commit)(void *context, emb_session *session);
    void *context;
} emb_journal;

typedef struct emb_store_config {
    emb_region region;
    emb_allocator shared; /* what readers see: inside `region`, aligned to 64 bytes, zeroed */
    emb_allocator heap;   /* the writers' own bookkeeping, zeroed */
    emb_allocator images; /* the front end's own snapshots, zeroed; `heap` unless set */
} emb_store_config;

/* Returns NULL if there is no memory. */
emb_store *emb_store_new(const emb_store_config *config);
void emb_store_free(emb_store *store);

/* Call it while nothing writes. Until then, records go nowhere. */
void emb_store_set_journal(emb_store *store, emb_journal journal);

/* Counts the writes applied so far: if it has not moved, nothing has changed. */
uint64_t emb_store_changes(const emb_store *store);

/* Waits until no other session is writing, and keeps them out until emb_store_admit. Calls nest. */
void emb_store_exclude(emb_session *session);
void emb_store_admit(emb_session *session);

/* The same, and the writes in between are journalled as one; their renames show together. */
void emb_store_begin(emb_session *session);
emb_status emb_store_commit(emb_session *session);

/* Finds a table and pins it: it stays readable, even if dropped, until emb_table_release. */
emb_status emb_store_find(emb_session *session, emb_bytes name, emb_table **table);
void emb_table_release(emb_table *table);

/* Pins every table, oldest first. The array is in the session's scratch. */
emb_status emb_store_list(emb_session *session, emb_table ***tables, size_t *count);

/* These four exclude all writers for a moment. `options` is text, as the commands take it. Creating
 * a table that exists changes nothing, and fails if an option differs. */
emb_status emb_store_create(emb_session *session, emb_bytes name, emb_bytes options);
emb_status emb_store_alter(emb_session *session, emb_bytes name, emb_bytes options);
emb_status emb_store_drop(emb_session *session, emb_bytes name);
emb_status emb_store_rename(emb_session *session, emb_bytes from, emb_bytes to, bool replace);

/* Makes an empty table that has no name yet, and pins it. Nobody else sees it, and writes to it are
 * not journalled. `number` is the one that it had when it was saved, or 0 for a new one. */
emb_status emb_store_draft(emb_session *session, const emb_spec *spec, uint64_t number,
                           emb_table **table);

/* Gives a name to a draft, or to a pinned table that was dropped, in place of any table that has
 * it. This is not journalled either: the table is safe only once a snapshot holds it. The caller
 * still releases its pin. */
emb_status emb_store_publish(emb_session *session, emb_table *table, emb_bytes name);

/* Plans, journals and applies a write to the rows of `table`. If it fails, nothing has changed.
 * `result` is what the command replies: for a delete, how many existed; for a push, the step. */
emb_status emb_table_write(emb_session *session, emb_table *table, const emb_record *record,
                           int64_t *result);

typedef struct emb_write {
    emb_table *table;
    emb_record record;
    int64_t result;
} emb_write;

/* The same for several tables, each at most once: all are written or none, also across a crash.
 * Other tables' writers go on meanwhile. */
emb_status emb_store_write(emb_session *session, emb_write *writes, size_t count);

/* Removes some of each table's rows that have outlived its TTL or are over its MAXROWS, in small
 * journalled writes. Call it every second or so, but not during recovery or on a replica; and soon
 * again if it returns true, as there are more. */
bool emb_store_sweep(emb_session *session);

/* Applies a record of any kind that came from a journal. */
emb_status emb_store_replay(emb_session *session, const emb_record *record);

#endif
