#define HASH_NONFATAL_OOM 1

#include <inttypes.h>
#include <uthash.h>
#include <utlist.h>

#include "store/table.h"

/* Found by hash, and ordered by a list of its own, since moving within a list cannot fail. */
typedef struct emb_once_writer {
    emb_receipt receipt;
    struct emb_once_writer *prev, *next;
    UT_hash_handle hh;
} writer;

static writer *find(const emb_table *table, const emb_mark *mark)
{
    writer *found;
    HASH_FIND(hh, table->once.by_name, mark->writer, sizeof mark->writer, found);
    return found;
}

static void forget(emb_table *table, writer *gone)
{
    HASH_DELETE(hh, table->once.by_name, gone);
    DL_DELETE(table->once.by_age, gone);
    emb_table_give_heap(table, gone, sizeof *gone);
}

static emb_status add(emb_table *table, const emb_mark *mark, emb_error *error)
{
    writer *added = emb_table_take_heap(table, sizeof *added, error);
    if (!added)
        return EMB_OOM;
    added->receipt.mark = *mark;
    HASH_ADD(hh, table->once.by_name, receipt.mark.writer, sizeof mark->writer, added);
    if (!added->hh.tbl) {
        emb_table_give_heap(table, added, sizeof *added);
        return emb_fail(error, EMB_OOM, "no memory to remember another writer");
    }
    DL_APPEND(table->once.by_age, added);
    table->once.unproven = added;
    return EMB_OK;
}

emb_status emb_once_check(emb_table *table, const emb_mark *mark, const emb_receipt **repeat,
                          emb_error *error)
{
    *repeat = NULL;
    const writer *known = find(table, mark);
    if (!known)
        return add(table, mark, error);
    const emb_mark *last = &known->receipt.mark;
    if (mark->seq > last->seq)
        return EMB_OK;
    if (mark->seq < last->seq)
        return emb_fail(error, EMB_ERR,
                        "ONCE: expected a seq of at least %" PRId64
                        " from this writer, got %" PRId64,
                        last->seq, mark->seq);
    if (mark->payload != last->payload)
        return emb_fail(error, EMB_ERR,
                        "ONCE: this writer already used seq %" PRId64 " for another payload",
                        mark->seq);
    *repeat = &known->receipt;
    return EMB_OK;
}

void emb_once_commit(emb_table *table, const emb_receipt *receipt)
{
    emb_once *once = &table->once;
    writer *latest = find(table, &receipt->mark);
    latest->receipt = *receipt;
    DL_DELETE(once->by_age, latest);
    DL_APPEND(once->by_age, latest);
    once->unproven = NULL;
    if (emb_once_count(table) > EMB_MAX_WRITERS)
        forget(table, once->by_age);
}

void emb_once_abandon(emb_table *table)
{
    if (table->once.unproven)
        forget(table, table->once.unproven);
    table->once.unproven = NULL;
}

size_t emb_once_count(const emb_table *table)
{
    return HASH_COUNT(table->once.by_name);
}

void emb_once_copy(const emb_table *table, emb_receipt *receipts)
{
    for (const writer *each = table->once.by_age; each; each = each->next)
        *receipts++ = each->receipt;
}

void emb_once_free(emb_table *table)
{
    while (table->once.by_age)
        forget(table, table->once.by_age);
}

emb_status emb_table_recall(emb_session *session, emb_table *table, const emb_mark *mark,
                            bool *is_resend, int64_t *result)
{
    const emb_receipt *repeat = NULL;
    emb_table_lock(session, table);
    emb_status status =
        find(table, mark) ? emb_once_check(table, mark, &repeat, &session->error) : EMB_OK;
    *is_resend = repeat != NULL;
    if (repeat) {
        *result = repeat->result;
        session->journal_position = EMB_JOURNAL_END;
    }
    emb_table_unlock(table);
    return status;
}
