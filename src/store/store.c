/* The store, and looking tables up in it. */
#include "store/staging.h"
#include "store/table.h"

emb_store *emb_store_new(const emb_store_config *config)
{
    emb_store *store = config->heap.take(config->heap.context, sizeof *store);
    if (!store)
        return NULL;
    /* Otherwise a stream of writers could keep a snapshot's cut waiting for ever. */
    *store = (emb_store){.config = *config,
                         .turn = PTHREAD_MUTEX_INITIALIZER,
                         .gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                         .names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                         .spares_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!config->images.take)
        store->config.images = config->heap;
    return store;
}

void emb_store_free(emb_store *store)
{
    if (!store)
        return;
    emb_catalog_free(store);
    emb_spares_free(store);
    store->config.heap.give(store->config.heap.context, store, sizeof *store);
}

void emb_store_set_journal(emb_store *store, emb_journal journal)
{
    store->journal = journal;
}

uint64_t emb_store_changes(const emb_store *store)
{
    return atomic_load_explicit(&store->changes, memory_order_relaxed);
}

emb_status emb_store_find(emb_session *session, emb_bytes name, emb_table **table)
{
    emb_names_lock(session);
    emb_status status = emb_catalog_get(session, name, table);
    if (status == EMB_OK)
        emb_table_pin(*table);
    emb_names_unlock(session);
    return status;
}

emb_status emb_store_locate(emb_session *session, emb_bytes name, uint64_t *offset,
                            uint64_t *binding)
{
    emb_table *table;
    emb_names_lock(session);
    emb_status status = emb_catalog_get(session, name, &table);
    if (status == EMB_OK) {
        *offset = (uintptr_t)table->descriptor - session->store->config.region.base;
        *binding = table->descriptor->binding;
    }
    emb_names_unlock(session);
    return status;
}

emb_status emb_store_list(emb_session *session, emb_table ***tables, size_t *count)
{
    emb_names_lock(session);
    *count = session->store->table_count;
    *tables = emb_scratch_take(&session->scratch, *count, sizeof(emb_table *), &session->error);
    for (size_t i = 0; *tables && i < *count; i++) {
        (*tables)[i] = session->store->by_number[i];
        emb_table_pin((*tables)[i]);
    }
    emb_names_unlock(session);
    return *tables ? EMB_OK : EMB_OOM;
}

emb_status emb_store_survey(emb_session *session, emb_summary **summaries, size_t *count)
{
    emb_names_lock(session);
    size_t most = session->store->table_count;
    *count = 0;
    *summaries = emb_scratch_take(&session->scratch, most, sizeof **summaries, &session->error);
    for (size_t i = 0; *summaries && i < most; i++) {
        const emb_table *table = session->store->by_name[i];
        if (emb_name_is_unlisted(table->name))
            continue;
        emb_summary *summary = *summaries + (*count)++;
        memcpy(summary->name, table->name, sizeof table->name);
        for (int counter = 0; counter < EMB_COUNTER_COUNT; counter++)
            summary->counters[counter] = emb_table_counter(table, counter);
    }
    emb_names_unlock(session);
    return *summaries ? EMB_OK : EMB_OOM;
}

size_t emb_store_count(emb_session *session)
{
    emb_names_lock(session);
    size_t count = 0;
    for (size_t i = 0; i < session->store->table_count; i++)
        count += !emb_name_is_unlisted(session->store->by_name[i]->name);
    emb_names_unlock(session);
    return count;
}
