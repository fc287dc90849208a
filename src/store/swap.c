#include "store/swap.h"

#include <stdlib.h>

#include "store/table.h"

static void *take(emb_session *session, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&session->scratch, count, item_bytes, &session->error);
}

static int by_text(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* Checks the names, and joins them as the record has them. */
static emb_status join(emb_session *session, const emb_bytes *names, size_t count,
                       emb_bytes *joined)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        EMB_TRY(emb_name_check(names[i], &session->error));
        bytes += names[i].size + 1;
    }
    char *end = take(session, bytes, 1);
    const char **sorted = take(session, count, sizeof *sorted);
    if (!end || !sorted)
        return EMB_OOM;
    *joined = (emb_bytes){end, bytes};
    for (size_t i = 0; i < count; i++) {
        sorted[i] = end;
        end = mempcpy(end, names[i].data, names[i].size);
        *end++ = '\0';
    }
    qsort(sorted, count, sizeof *sorted, by_text);
    for (size_t i = 1; i < count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return emb_fail(&session->error, EMB_ERR, "expected each name once, got %s twice",
                            EMB_QUOTE(emb_bytes_of(sorted[i])));
    return EMB_OK;
}

/* Where both know a writer, its higher seq counts. With writers excluded, the marks stand still. */
static emb_status inherit_marks(emb_session *session, emb_table *heir, const emb_table *table)
{
    size_t count = emb_once_count(table);
    emb_receipt *receipts = take(session, count, sizeof *receipts);
    if (!receipts)
        return EMB_OOM;
    emb_once_copy(table, receipts);
    emb_status status = EMB_OK;
    emb_table_lock(session, heir);
    for (size_t i = 0; i < count && status != EMB_OOM; i++) {
        const emb_receipt *repeat;
        status = emb_once_check(heir, &receipts[i].mark, &repeat, &session->error);
        if (status == EMB_OK)
            emb_once_commit(heir, &receipts[i]);
    }
    emb_table_unlock(heir);
    emb_scratch_undo(&session->scratch);
    return status == EMB_OOM ? EMB_OOM : EMB_OK;
}

/* With writers excluded. On success `tables` holds those that were replaced, pinned, or NULLs. */
static emb_status swap(emb_session *session, const emb_bytes *names, size_t pairs, emb_bytes joined,
                       emb_table **tables)
{
    for (size_t i = 0; i < pairs; i++)
        EMB_TRY(emb_catalog_get(session, names[2 * i], &tables[i]));
    for (size_t i = 0; i < pairs; i++) {
        emb_table *holder;
        if (emb_catalog_get(session, names[2 * i + 1], &holder) == EMB_OK)
            EMB_TRY(inherit_marks(session, tables[i], holder));
    }
    EMB_TRY(emb_store_journal(
        session, &(emb_record){.kind = EMB_RECORD_SWAP, .parts[EMB_PART_NAME] = joined}));
    for (size_t i = 0; i < pairs; i++)
        tables[i] = emb_catalog_move(session, tables[i], names[2 * i + 1]);
    return EMB_OK;
}

emb_status emb_store_swap(emb_session *session, const emb_bytes *names, size_t count)
{
    if (count % 2 || count / 2 > EMB_MAX_TABLES)
        return emb_fail(&session->error, EMB_ERR, "expected up to %d pairs of names, got %zu names",
                        EMB_MAX_TABLES, count);
    emb_bytes joined;
    EMB_TRY(join(session, names, count, &joined));
    emb_table **tables = take(session, count / 2, sizeof(emb_table *));
    if (!tables)
        return EMB_OOM;
    emb_session_will_block(session);
    emb_store_exclude(session);
    emb_status status = swap(session, names, count / 2, joined, tables);
    emb_store_admit(session);
    for (size_t i = 0; status == EMB_OK && i < count / 2; i++)
        emb_table_release(tables[i]);
    return status;
}

emb_bytes emb_swap_next_name(emb_bytes *joined)
{
    emb_bytes name = {joined->data, strnlen(joined->data, joined->size)};
    size_t taken = EMB_MIN(name.size + 1, joined->size);
    *joined = (emb_bytes){joined->data + taken, joined->size - taken};
    return name;
}

emb_status emb_store_replay_swap(emb_session *session, emb_bytes joined)
{
    size_t count = 0;
    for (emb_bytes rest = joined; rest.size; count++)
        emb_swap_next_name(&rest);
    emb_bytes *names = take(session, count, sizeof *names);
    if (!names)
        return EMB_OOM;
    for (size_t i = 0; i < count; i++)
        names[i] = emb_swap_next_name(&joined);
    return emb_store_swap(session, names, count);
}
