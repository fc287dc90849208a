#include "store/swap.h"

#include <stdlib.h>

#include "base/clock.h"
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

static void exchange_marks(emb_table *table, emb_once *other)
{
    emb_once own = table->once;
    table->once = *other;
    *other = own;
}

/* Leaves the marks of both in `merged`, and the heir as it was. Where both know a writer, its
 * higher seq counts. With writers excluded, the marks stand still. */
static emb_status merge_marks(emb_session *session, emb_table *heir, const emb_table *holder,
                              emb_once *merged)
{
    size_t own = emb_once_count(heir);
    size_t count = own + (holder ? emb_once_count(holder) : 0);
    emb_receipt *receipts = take(session, count, sizeof *receipts);
    if (!receipts)
        return EMB_OOM;
    emb_once_copy(heir, receipts);
    if (holder)
        emb_once_copy(holder, receipts + own);
    emb_status status = EMB_OK;
    emb_table_lock(session, heir);
    exchange_marks(heir, merged);
    for (size_t i = 0; i < count && status != EMB_OOM; i++) {
        const emb_receipt *repeat;
        status = emb_once_check(heir, &receipts[i].mark, &repeat, &session->error);
        if (status == EMB_OK)
            emb_once_commit(heir, &receipts[i]);
    }
    exchange_marks(heir, merged);
    emb_table_unlock(heir);
    emb_scratch_undo(&session->scratch);
    return status == EMB_OOM ? EMB_OOM : EMB_OK;
}

typedef struct move {
    emb_table *heir;
    emb_once marks;
    emb_table *replaced; /* pinned, or NULL */
} move;

/* The heir gets the merged marks if the swap is journalled. The other set is freed. */
static void settle_marks(emb_session *session, move *it, bool is_journalled, int64_t time_us)
{
    emb_table_lock(session, it->heir);
    if (is_journalled)
        it->heir->swapped_us = time_us;
    else
        exchange_marks(it->heir, &it->marks);
    emb_once_free(it->heir);
    exchange_marks(it->heir, &it->marks);
    emb_table_unlock(it->heir);
}

/* With writers excluded. */
static emb_status swap(emb_session *session, const emb_bytes *names, size_t pairs, emb_bytes joined,
                       int64_t time_us, move *moves)
{
    for (size_t i = 0; i < pairs; i++)
        EMB_TRY(emb_catalog_get(session, names[2 * i], &moves[i].heir));
    emb_status status = EMB_OK;
    for (size_t i = 0; i < pairs && status == EMB_OK; i++) {
        emb_table *holder;
        (void)emb_catalog_get(session, names[2 * i + 1], &holder);
        status = merge_marks(session, moves[i].heir, holder, &moves[i].marks);
    }
    time_us = time_us ? time_us : emb_clock_unix_us();
    emb_record record = {
        .kind = EMB_RECORD_SWAP,
        .parts = {
            [EMB_PART_NAME] = joined, [EMB_PART_TIME] = {(const char *)&time_us, sizeof time_us}}};
    if (status == EMB_OK)
        status = emb_store_journal(session, &record);
    for (size_t i = 0; i < pairs; i++)
        settle_marks(session, &moves[i], status == EMB_OK, time_us);
    for (size_t i = 0; i < pairs && status == EMB_OK; i++)
        moves[i].replaced = emb_catalog_move(session, moves[i].heir, names[2 * i + 1]);
    return status;
}

/* A `time_us` of 0 is the present. */
static emb_status swap_at(emb_session *session, const emb_bytes *names, size_t count,
                          int64_t time_us)
{
    size_t pairs = count / 2;
    if (count % 2 || pairs > EMB_MAX_TABLES)
        return emb_fail(&session->error, EMB_ERR, "expected up to %d pairs of names, got %zu names",
                        EMB_MAX_TABLES, count);
    emb_bytes joined;
    EMB_TRY(join(session, names, count, &joined));
    move *moves = take(session, pairs, sizeof *moves);
    if (!moves)
        return EMB_OOM;
    memset(moves, 0, pairs * sizeof *moves);
    emb_session_will_block(session);
    emb_store_exclude(session);
    emb_status status = swap(session, names, pairs, joined, time_us, moves);
    emb_store_admit(session);
    for (size_t i = 0; i < pairs; i++)
        emb_table_release(moves[i].replaced);
    return status;
}

emb_status emb_store_swap(emb_session *session, const emb_bytes *names, size_t count)
{
    return swap_at(session, names, count, 0);
}

emb_bytes emb_swap_next_name(emb_bytes *joined)
{
    emb_bytes name = {joined->data, strnlen(joined->data, joined->size)};
    size_t taken = EMB_MIN(name.size + 1, joined->size);
    *joined = (emb_bytes){joined->data + taken, joined->size - taken};
    return name;
}

emb_status emb_store_replay_swap(emb_session *session, const emb_record *record)
{
    int64_t time_us = 0;
    EMB_TRY(emb_record_read(record, EMB_PART_TIME, &time_us, sizeof time_us, &session->error));
    emb_bytes joined = record->parts[EMB_PART_NAME];
    size_t count = 0;
    for (emb_bytes rest = joined; rest.size; count++)
        emb_swap_next_name(&rest);
    emb_bytes *names = take(session, count, sizeof *names);
    if (!names)
        return EMB_OOM;
    for (size_t i = 0; i < count; i++)
        names[i] = emb_swap_next_name(&joined);
    return swap_at(session, names, count, time_us);
}
