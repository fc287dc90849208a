#include <utlist.h>

#include "store/table.h"

/* A follower that is further behind than a table has rows is better off with a new copy. */
enum { LEAST_KEPT_IDS = 1 << 20 };

/* Pages count as rows do, since the margin past maxmemory is for what cannot be done without. */
static emb_history_page *take_page(emb_table *table, emb_error *error)
{
    uint64_t offset;
    if (emb_table_take_shared(table, sizeof(emb_history_page), &offset, error) != EMB_OK)
        return NULL;
    return emb_region_at(table->lens.region, offset);
}

static void give_oldest(emb_table *table)
{
    emb_history_page *oldest = table->history.pages;
    DL_DELETE(table->history.pages, oldest);
    table->history.last_found = NULL;
    emb_table_give_shared(table, (uintptr_t)oldest - table->lens.region.base, sizeof *oldest);
}

void emb_history_free(emb_table *table)
{
    while (table->history.pages)
        give_oldest(table);
}

emb_status emb_history_follow(emb_table *table, emb_error *error)
{
    emb_history *history = &table->history;
    if (!history->pages) {
        emb_history_page *page = take_page(table, error);
        if (!page)
            return EMB_OOM;
        /* Past every cursor into an earlier history. */
        page->first = ++history->end;
        DL_APPEND(history->pages, page);
    }
    history->followed_until = history->end;
    return EMB_OK;
}

static void turn_page(emb_table *table)
{
    emb_history *history = &table->history;
    emb_history_page *oldest = history->pages;
    emb_error ignored;
    bool grows = history->end - oldest->first < EMB_MAX(table->rows.count, LEAST_KEPT_IDS);
    emb_history_page *page = grows ? take_page(table, &ignored) : NULL;
    if (!page) {
        page = oldest;
        DL_DELETE(history->pages, page);
        memset(page->superseded, 0, sizeof page->superseded);
    }
    page->first = history->end;
    DL_APPEND(history->pages, page);
    if (history->followed_until < history->pages->first)
        emb_history_free(table);
}

void emb_history_add(emb_table *table, emb_ids ids)
{
    emb_history *history = &table->history;
    while (ids.count && history->pages) {
        emb_history_page *page = history->pages->prev;
        size_t used = history->end - page->first;
        size_t count = EMB_MIN(ids.count, EMB_HISTORY_PAGE_IDS - used);
        memcpy(page->ids + used, ids.at, count * sizeof(int64_t));
        history->end += count;
        ids = emb_ids_slice(ids, count, SIZE_MAX);
        if (used + count == EMB_HISTORY_PAGE_IDS)
            turn_page(table);
    }
}

emb_history_page *emb_history_find(emb_history *history, uint64_t position)
{
    if (!history->pages || position < history->pages->first || position > history->end)
        return NULL;
    /* A follower that is far behind would otherwise walk its whole backlog for each reply. */
    emb_history_page *page = history->last_found;
    if (!page || (position > page->first && position - page->first > history->end - position))
        page = history->pages->prev;
    while (page->first > position)
        page = page->prev;
    while (position - page->first >= EMB_HISTORY_PAGE_IDS)
        page = page->next;
    return history->last_found = page;
}
