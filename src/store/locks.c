/* Who may write when. */
#include "base/clock.h"
#include "store/table.h"

/* About what a batch takes. An event loop can wait that long; for more, it should carry on. */
enum { MOMENT_US = 250 };

static struct timespec in_a_moment(void)
{
    return emb_timespec_of_us(emb_clock_unix_us() + MOMENT_US);
}

void emb_session_lock(emb_session *session, pthread_mutex_t *mutex)
{
    if (pthread_mutex_trylock(mutex) == 0)
        return;
    struct timespec deadline = in_a_moment();
    if (pthread_mutex_timedlock(mutex, &deadline) == 0)
        return;
    emb_session_will_block(session);
    pthread_mutex_lock(mutex);
}

void emb_table_lock(emb_session *session, emb_table *table)
{
    emb_session_lock(session, &table->lock);
}

void emb_table_unlock(emb_table *table)
{
    pthread_mutex_unlock(&table->lock);
}

typedef struct lock_mode {
    int (*try)(pthread_rwlock_t *);
    int (*until)(pthread_rwlock_t *, const struct timespec *);
    int (*wait)(pthread_rwlock_t *);
} lock_mode;

static const lock_mode shared = {pthread_rwlock_tryrdlock, pthread_rwlock_timedrdlock,
                                 pthread_rwlock_rdlock};
static const lock_mode alone = {pthread_rwlock_trywrlock, pthread_rwlock_timedwrlock,
                                pthread_rwlock_wrlock};

static inline void acquire(emb_session *session, pthread_rwlock_t *lock, const lock_mode *mode)
{
    if (mode->try(lock) == 0)
        return;
    struct timespec deadline = in_a_moment();
    if (mode->until(lock, &deadline) == 0)
        return;
    emb_session_will_block(session);
    mode->wait(lock);
}

void emb_names_lock(emb_session *session)
{
    if (!session->exclusions)
        acquire(session, &session->store->names, &shared);
    session->names_seen = session->store->names_version;
}

void emb_names_unlock(emb_session *session)
{
    if (!session->exclusions)
        pthread_rwlock_unlock(&session->store->names);
}

void emb_names_hide(emb_session *session)
{
    if (!session->hides_names)
        acquire(session, &session->store->names, &alone);
    session->hides_names = true;
    session->names_seen = ++session->store->names_version;
}

void emb_store_exclude(emb_session *session)
{
    if (session->exclusions++ > 0)
        return;
    emb_session_lock(session, &session->store->turn);
    acquire(session, &session->store->gate, &alone);
}

void emb_store_admit(emb_session *session)
{
    if (--session->exclusions > 0)
        return;
    if (session->hides_names)
        pthread_rwlock_unlock(&session->store->names);
    session->hides_names = false;
    pthread_rwlock_unlock(&session->store->gate);
    pthread_mutex_unlock(&session->store->turn);
}

void emb_store_begin(emb_session *session)
{
    emb_store_exclude(session);
    session->in_transaction = true;
}

emb_status emb_store_commit(emb_session *session)
{
    const emb_journal *journal = &session->store->journal;
    emb_status status = journal->commit ? journal->commit(journal->context, session) : EMB_OK;
    session->in_transaction = false;
    emb_store_admit(session);
    return status;
}

emb_status emb_store_journal(emb_session *session, const emb_record *record)
{
    emb_store *store = session->store;
    if (store->journal.append)
        EMB_TRY(store->journal.append(store->journal.context, session, record));
    atomic_fetch_add_explicit(&store->changes, 1, memory_order_relaxed);
    return EMB_OK;
}

void emb_store_enter(emb_session *session)
{
    if (!session->exclusions)
        acquire(session, &session->store->gate, &shared);
}

void emb_store_leave(emb_session *session)
{
    if (!session->exclusions)
        pthread_rwlock_unlock(&session->store->gate);
}

emb_status emb_table_lock_to_write(emb_session *session, emb_table *table)
{
    emb_table_lock(session, table);
    session->outdated = table->name_lost_at > session->names_seen;
    if (session->outdated)
        return emb_fail(&session->error, EMB_NOTABLE, "the table was dropped or renamed meanwhile");
    return EMB_OK;
}
