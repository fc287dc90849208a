/* Checkpoints, swaps and the change feed. */
#include <stdlib.h>

#include "client/local.h"
#include "view/probe.h"

enum { CURSOR, IDS, ROWS, DELETED };

/* Room for a command's words, for the caller to free. */
static emb_bytes *take_words(emb_client *client, size_t count)
{
    emb_bytes *words = calloc(count, sizeof *words);
    if (!words)
        emb_error_set(&client->error, EMB_OOM, "no memory for a command of %zu words", count);
    return words;
}

static emb_status call_and_free(emb_client *client, emb_bytes *words, size_t count,
                                redisReply **reply)
{
    /* Of these commands, those that only read are the ones with a reply to give. */
    emb_status status = emb_client_call(client, words, count, reply != NULL, reply);
    free(words);
    return status;
}

emb_status emb_save_checkpoint(emb_client *client, const char *name, const char *const *tables,
                               size_t count)
{
    emb_bytes *words = take_words(client, 3 + count);
    if (!words)
        return EMB_OOM;
    words[0] = EMB_WORD("EMB.CHECKPOINT");
    words[1] = EMB_WORD("SAVE");
    words[2] = emb_bytes_of(name);
    for (size_t i = 0; i < count; i++)
        words[3 + i] = emb_bytes_of(tables[i]);
    return call_and_free(client, words, 3 + count, NULL);
}

emb_status emb_restore_checkpoint(emb_client *client, const char *name)
{
    emb_bytes words[] = {EMB_WORD("EMB.CHECKPOINT"), EMB_WORD("RESTORE"), emb_bytes_of(name)};
    return emb_client_call(client, words, EMB_COUNT_OF(words), false, NULL);
}

emb_status emb_list_checkpoints(emb_client *client, emb_response **names)
{
    emb_bytes words[] = {EMB_WORD("EMB.CHECKPOINT"), EMB_WORD("LIST")};
    return emb_client_list(client, words, EMB_COUNT_OF(words), names);
}

emb_status emb_drop_checkpoint(emb_client *client, const char *name, bool *existed)
{
    emb_bytes words[] = {EMB_WORD("EMB.CHECKPOINT"), EMB_WORD("DROP"), emb_bytes_of(name)};
    return emb_client_drop(client, words, EMB_COUNT_OF(words), existed);
}

emb_status emb_swap_in(emb_client *client, const char *const *from, const char *const *to,
                       size_t count)
{
    if (count == 0)
        return EMB_OK;
    emb_bytes *words = take_words(client, 1 + 2 * count);
    if (!words)
        return EMB_OOM;
    words[0] = EMB_WORD("EMB.SWAPIN");
    for (size_t i = 0; i < count; i++) {
        words[1 + 2 * i] = emb_bytes_of(from[i]);
        words[2 + 2 * i] = emb_bytes_of(to[i]);
    }
    return call_and_free(client, words, 1 + 2 * count, NULL);
}

/* Each view was located while no swap was under way. So if all of them still hold, their tables
 * had the names together, when the last was located. */
static bool stamp_from_views(emb_table_handle *const *tables, size_t count, uint64_t *stamp)
{
    *stamp = 0;
    for (size_t i = 0; i < count; i++) {
        const emb_table_handle *table = tables[i];
        emb_link *link = &table->client->link;
        if (!emb_link_check_region(link) || table->view_epoch != link->region_epoch)
            return false;
        uint64_t seed = __atomic_load_n(&table->view.descriptor->shape.hash_seed, __ATOMIC_ACQUIRE);
        if (!emb_local_view_holds(table->client, &table->view, table->view_epoch))
            return false;
        *stamp += emb_instance_of(seed, table->view.binding);
    }
    return true;
}

emb_status emb_model_stamp(emb_table_handle *const *tables, size_t count, uint64_t *stamp)
{
    for (size_t i = 1; i < count; i++)
        if (tables[i]->client != tables[0]->client)
            return emb_fail(&tables[0]->client->error, EMB_ERR, "expected tables of one client");
    if (stamp_from_views(tables, count, stamp))
        return EMB_OK;
    emb_client *client = tables[0]->client;
    emb_bytes *words = take_words(client, 1 + count);
    if (!words)
        return EMB_OOM;
    words[0] = EMB_WORD("EMB.VERSION");
    for (size_t i = 0; i < count; i++)
        words[1 + i] = tables[i]->name;
    redisReply *reply;
    EMB_TRY(call_and_free(client, words, 1 + count, &reply));
    *stamp = 0;
    for (size_t i = 0; i < count; i++) {
        const emb_response *version = emb_response_item((const emb_response *)reply, i);
        *stamp += (uint64_t)emb_response_integer(emb_response_item(version, 0));
    }
    freeReplyObject(reply);
    return EMB_OK;
}

static emb_status read_page(const emb_table_handle *table, const emb_sink *sinks,
                            emb_change_page *page)
{
    for (int i = CURSOR; i <= DELETED; i++)
        if (i != ROWS && (sinks[i].got_bytes > sinks[i].capacity_bytes || !sinks[CURSOR].got_bytes))
            return emb_fail(&table->client->error, EMB_IO, "expected a cursor and at most %zu ids",
                            page->capacity);
    size_t count = sinks[IDS].got_bytes / sizeof(int64_t);
    if (sinks[ROWS].got_bytes != count * emb_row_bytes(page->dtype, table->dim))
        return emb_handle_outdated(table);
    char state = ((const char *)sinks[CURSOR].data)[sinks[CURSOR].got_bytes - 1];
    page->count = count;
    page->deleted_count = sinks[DELETED].got_bytes / sizeof(int64_t);
    page->is_copying = state == '2';
    page->is_current = state == '0';
    return EMB_OK;
}

emb_status emb_changes(emb_table_handle *table, emb_cursor *cursor, emb_change_page *page)
{
    size_t rows_bytes;
    page->count = page->deleted_count = 0;
    EMB_TRY(emb_handle_measure(table, page->dtype, page->capacity, &rows_bytes));
    char most[EMB_NUMBER_BYTES];
    emb_bytes from = {cursor->text, strnlen(cursor->text, sizeof cursor->text)};
    emb_bytes words[] = {EMB_WORD("EMB.CHANGES"),
                         table->name,
                         from.size ? from : EMB_WORD("0"),
                         EMB_WORD("COUNT"),
                         {most, emb_integer_format((int64_t)page->capacity, most)},
                         EMB_WORD("AS"),
                         emb_bytes_of(emb_dtypes[page->dtype].name)};
    emb_cursor next = {0};
    emb_pending *pending;
    EMB_TRY(emb_pending_take(table->client, &pending));
    emb_request *request = &pending->request;
    request->repeatable = true;
    request->sinks[CURSOR] = (emb_sink){next.text, sizeof next.text - 1, 0};
    request->sinks[IDS] = (emb_sink){page->ids, page->capacity * sizeof(int64_t), 0};
    request->sinks[ROWS] = (emb_sink){page->rows, rows_bytes, 0};
    request->sinks[DELETED] = (emb_sink){page->deleted, page->capacity * sizeof(int64_t), 0};
    request->sink_count = DELETED + 1;
    EMB_TRY(emb_pending_start(pending, words, EMB_COUNT_OF(words)));
    emb_status status = emb_pending_await(pending);
    if (status == EMB_OK)
        status = read_page(table, request->sinks, page);
    emb_pending_release(pending);
    if (status == EMB_OK)
        *cursor = next;
    return status;
}
