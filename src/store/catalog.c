/* Changes to the catalog. Each is planned, journalled and applied with all writers excluded. */
#include <inttypes.h>
#include <stdio.h>

#include "store/staging.h"
#include "store/swap.h"
#include "store/table.h"

typedef int table_order(const emb_table *table, const void *key);

static int order_by_name(const emb_table *table, const void *key)
{
    const emb_bytes *name = key;
    size_t size = strlen(table->name);
    int order = memcmp(table->name, name->data, EMB_MIN(size, name->size));
    return order ? order : (size > name->size) - (size < name->size);
}

static int order_by_number(const emb_table *table, const void *key)
{
    const uint64_t *number = key;
    return (table->number > *number) - (table->number < *number);
}

/* Where `key` is in a sorted array, or where it would go. */
static inline size_t place_of(emb_table **tables, size_t count, table_order *order, const void *key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (order(tables[middle], key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static inline emb_table *find(emb_table **tables, size_t count, table_order *order, const void *key)
{
    size_t place = place_of(tables, count, order, key);
    return place < count && order(tables[place], key) == 0 ? tables[place] : NULL;
}

static emb_table *named(const emb_store *store, emb_bytes name)
{
    return find(store->by_name, store->table_count, order_by_name, &name);
}

static emb_table *numbered(const emb_store *store, uint64_t number)
{
    return find(store->by_number, store->table_count, order_by_number, &number);
}

emb_status emb_catalog_get(emb_session *session, emb_bytes name, emb_table **table)
{
    *table = named(session->store, name);
    if (!*table)
        return emb_fail(&session->error, EMB_NOTABLE, "no table is named %s", EMB_QUOTE(name));
    return EMB_OK;
}

/* Inserts `added` at `place`, or takes out what is there. */
static void splice(emb_table **tables, size_t count, size_t place, emb_table *added)
{
    emb_table **at = tables + place;
    if (added) {
        memmove(at + 1, at, (count - place) * sizeof(emb_table *));
        *at = added;
    } else {
        memmove(at, at + 1, (count - place - 1) * sizeof(emb_table *));
    }
}

static void set_listed(emb_store *store, emb_table *table, bool listed)
{
    size_t count = store->table_count;
    emb_bytes name = emb_bytes_of(table->name);
    emb_table *added = listed ? table : NULL;
    splice(store->by_name, count, place_of(store->by_name, count, order_by_name, &name), added);
    splice(store->by_number, count,
           place_of(store->by_number, count, order_by_number, &table->number), added);
    store->table_count = listed ? count + 1 : count - 1;
}

/* Takes a table's name away. The catalog's pin passes to the caller. */
static emb_table *unseat(emb_session *session, emb_table *table)
{
    emb_names_hide(session);
    set_listed(session->store, table, false);
    emb_table_lock(session, table);
    table->name_lost_at = UINT64_MAX;
    emb_table_unbind(table);
    emb_table_unlock(table);
    return table;
}

/* The caller's pin passes to the catalog. */
static void seat(emb_session *session, emb_table *table, emb_bytes name)
{
    emb_names_hide(session);
    *(char *)mempcpy(table->name, name.data, EMB_MIN(name.size, sizeof table->name - 1)) = '\0';
    if (table->name_lost_at)
        table->name_lost_at = session->store->names_version;
    set_listed(session->store, table, true);
}

static void give_lists(emb_store *store)
{
    const emb_allocator *heap = &store->config.heap;
    if (store->by_name)
        heap->give(heap->context, store->by_name, 2 * store->table_room * sizeof(emb_table *));
}

static emb_status make_room(emb_session *session)
{
    emb_store *store = session->store;
    size_t count = store->table_count;
    if (count == EMB_MAX_TABLES)
        return emb_fail(&session->error, EMB_ERR, "a server holds at most %d tables",
                        EMB_MAX_TABLES);
    if (count < store->table_room)
        return EMB_OK;
    size_t room = EMB_MAX(2 * count, 16);
    const emb_allocator *heap = &store->config.heap;
    emb_table **lists = heap->take(heap->context, 2 * room * sizeof(emb_table *));
    if (!lists)
        return emb_fail(&session->error, EMB_OOM, "no memory for another table");
    for (size_t i = 0; i < count; i++) {
        lists[i] = store->by_name[i];
        lists[room + i] = store->by_number[i];
    }
    emb_names_hide(session);
    give_lists(store);
    store->by_name = lists;
    store->by_number = lists + room;
    store->table_room = room;
    return EMB_OK;
}

void emb_catalog_free(emb_store *store)
{
    for (size_t i = 0; i < store->table_count; i++)
        emb_table_release(store->by_name[i]);
    give_lists(store);
}

/* Ends a change. Freeing a table can take a while, so the writers are let in first. */
static emb_status finish(emb_session *session, emb_status status, emb_table *unseated)
{
    emb_store_admit(session);
    if (unseated && emb_table_counter(unseated, EMB_COUNT_BYTES) > 4 * EMB_MIB)
        emb_session_will_block(session);
    emb_table_release(unseated);
    return status;
}

/* Takes over the caller's pin on a draft. */
static emb_status seat_if_journalled(emb_session *session, emb_table *table,
                                     const emb_record *record)
{
    emb_status status = emb_store_journal(session, record);
    if (status == EMB_OK)
        seat(session, table, record->parts[EMB_PART_NAME]);
    else
        emb_table_release(table);
    return status;
}

static emb_status create(emb_session *session, uint64_t number, emb_bytes name, emb_bytes options)
{
    emb_spec spec;
    emb_table *table;
    EMB_TRY(emb_name_check(name, &session->error));
    EMB_TRY(emb_spec_parse(name, options, &spec, &session->error));
    EMB_TRY(make_room(session));
    EMB_TRY(emb_store_draft(session, &spec, number, &table));

    char resolved[EMB_SPEC_TEXT_BYTES];
    emb_spec_format(&spec, resolved);
    emb_record record = {
        .kind = EMB_RECORD_CREATE,
        .table = table->number,
        .parts = {[EMB_PART_NAME] = name, [EMB_PART_OPTIONS] = emb_bytes_of(resolved)}};
    return seat_if_journalled(session, table, &record);
}

/* With no `number`, the table gets a new one. */
static emb_status adopt(emb_session *session, uint64_t number, emb_bytes name, emb_bytes encoded)
{
    emb_outline outline;
    emb_table *table;
    char digits[24];
    EMB_TRY(emb_outline_decode(encoded, &outline, &session->error));
    (void)snprintf(digits, sizeof digits, "%" PRIu64, number);
    for (size_t i = 0; number && i < outline.field_count; i++)
        if (strcmp(outline.fields[i].name, "number") == 0)
            outline.fields[i].text = digits;
    EMB_TRY(make_room(session));
    EMB_TRY(emb_restore_begin(session, &outline, !number, &table));
    emb_record record = {.kind = EMB_RECORD_ADOPT,
                         .table = table->number,
                         .parts = {[EMB_PART_NAME] = name, [EMB_PART_VALUES] = encoded}};
    return seat_if_journalled(session, table, &record);
}

static emb_status drop(emb_session *session, emb_table *table, emb_table **unseated)
{
    emb_record record = {.kind = EMB_RECORD_DROP, .table = table->number};
    emb_status status = emb_store_journal(session, &record);
    /* A staged table needs no record: recovery drops it too, and its name never comes again. */
    if (status != EMB_OK && !emb_name_is_staged(emb_bytes_of(table->name)))
        return status;
    *unseated = unseat(session, table);
    return EMB_OK;
}

emb_table *emb_catalog_move(emb_session *session, emb_table *table, emb_bytes name)
{
    emb_table *holder = named(session->store, name);
    if (holder)
        unseat(session, holder);
    unseat(session, table);
    seat(session, table, name);
    return holder;
}

static emb_status rename_to(emb_session *session, emb_table *table, emb_bytes name,
                            emb_table **unseated)
{
    EMB_TRY(emb_name_check(name, &session->error));
    emb_table *holder = named(session->store, name);
    if (holder == table)
        return EMB_OK;
    emb_record record = {
        .kind = EMB_RECORD_RENAME, .table = table->number, .parts[EMB_PART_NAME] = name};
    EMB_TRY(emb_store_journal(session, &record));
    *unseated = emb_catalog_move(session, table, name);
    return EMB_OK;
}

emb_status emb_store_create(emb_session *session, emb_bytes name, emb_bytes options)
{
    emb_store_exclude(session);
    const emb_table *table = named(session->store, name);
    session->journal_position = EMB_JOURNAL_END;
    emb_status status =
        table ? emb_spec_match(options, &table->created, &table->spec, &session->error)
              : create(session, 0, name, options);
    return finish(session, status, NULL);
}

emb_status emb_store_adopt(emb_session *session, emb_bytes name, emb_bytes outline)
{
    EMB_TRY(emb_name_check(name, &session->error));
    emb_store_exclude(session);
    emb_status status =
        named(session->store, name)
            ? emb_fail(&session->error, EMB_ERR, "a table named %s exists", EMB_QUOTE(name))
            : adopt(session, 0, name, outline);
    return finish(session, status, NULL);
}

emb_status emb_store_alter(emb_session *session, emb_bytes name, emb_bytes options)
{
    emb_table *table;
    emb_record record = {.kind = EMB_RECORD_ALTER, .parts[EMB_PART_OPTIONS] = options};
    emb_store_exclude(session);
    if (emb_store_find(session, name, &table) != EMB_OK)
        return finish(session, session->error.code, NULL);
    emb_status status = finish(session, emb_table_alter(session, table, &record), NULL);
    /* A lower limit holds by the time of the reply, with other writers let in between. */
    while (status == EMB_OK && emb_table_sweep(session, table))
        emb_session_will_block(session);
    emb_table_release(table);
    return status;
}

emb_status emb_store_drop(emb_session *session, emb_bytes name)
{
    emb_table *table;
    emb_table *unseated = NULL;
    emb_store_exclude(session);
    session->journal_position = EMB_JOURNAL_END;
    emb_status status = emb_catalog_get(session, name, &table);
    if (status == EMB_OK)
        status = drop(session, table, &unseated);
    return finish(session, status, unseated);
}

emb_status emb_store_rename(emb_session *session, emb_bytes from, emb_bytes to, bool replace)
{
    emb_table *table;
    emb_table *unseated = NULL;
    emb_store_exclude(session);
    emb_status status = emb_catalog_get(session, from, &table);
    if (status == EMB_OK && !replace && named(session->store, to))
        status = emb_fail(&session->error, EMB_ERR,
                          "a table named %s exists; add REPLACE to drop it", EMB_QUOTE(to));
    if (status == EMB_OK)
        status = rename_to(session, table, to, &unseated);
    return finish(session, status, unseated);
}

emb_status emb_store_publish(emb_session *session, emb_table *table, emb_bytes name)
{
    EMB_TRY(emb_name_check(name, &session->error));
    emb_store *store = session->store;
    emb_store_exclude(session);
    emb_table *holder = named(store, name);
    emb_status status = holder ? EMB_OK : make_room(session);
    if (status == EMB_OK && numbered(store, table->number))
        status = emb_fail(&session->error, EMB_ERR, "two tables have the number %" PRIu64,
                          table->number);
    if (status != EMB_OK)
        return finish(session, status, NULL);
    if (holder)
        unseat(session, holder);
    emb_table_pin(table);
    seat(session, table, name);
    atomic_fetch_add(&store->changes, 1);
    return finish(session, EMB_OK, holder);
}

static emb_status replay(emb_session *session, const emb_record *record, emb_table **unseated)
{
    emb_bytes name = record->parts[EMB_PART_NAME];
    emb_bytes options = record->parts[EMB_PART_OPTIONS];
    emb_table *table = numbered(session->store, record->table);
    if (record->kind == EMB_RECORD_CREATE || record->kind == EMB_RECORD_ADOPT) {
        EMB_TRY(emb_name_check(name, &session->error));
        if (table || !record->table || named(session->store, name))
            return emb_fail(&session->error, EMB_ERR, "table %s is created twice", EMB_QUOTE(name));
        return record->kind == EMB_RECORD_CREATE
                   ? create(session, record->table, name, options)
                   : adopt(session, record->table, name, record->parts[EMB_PART_VALUES]);
    }
    if (record->kind == EMB_RECORD_SWAP)
        return emb_store_replay_swap(session, record);
    if (!table)
        return emb_fail(&session->error, EMB_ERR, "no table has the number %" PRIu64,
                        record->table);
    int64_t result;
    switch (record->kind) {
    case EMB_RECORD_ALTER:
        return emb_table_alter(session, table, record);
    case EMB_RECORD_DROP:
        return drop(session, table, unseated);
    case EMB_RECORD_RENAME:
        return rename_to(session, table, name, unseated);
    default:
        session->names_seen = session->store->names_version;
        return emb_table_write(session, table, record, &result);
    }
}

static emb_status replay_member(void *session, const emb_record *member, emb_error *error)
{
    (void)error;
    return emb_store_replay(session, member);
}

emb_status emb_store_replay(emb_session *session, const emb_record *record)
{
    emb_table *unseated = NULL;
    emb_store_exclude(session);
    emb_status status = record->kind == EMB_RECORD_GROUP
                            ? emb_record_each(record, replay_member, session, &session->error)
                            : replay(session, record, &unseated);
    return finish(session, status, unseated);
}
