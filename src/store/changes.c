/* A follower takes its backlog in rounds. A round begins by marking each id that comes again later
 * in it, so that however the round is cut into replies, an id is in only one of them. */
#include "store/changes.h"

#include "store/table.h"

/* Bounds a round's working memory, at 25 bytes an id at most. */
enum { MOST_ROUND_IDS = 1 << 21, PREFETCH_IDS = 16 };

typedef struct follower {
    emb_session *session;
    emb_table *table;
    emb_bookmark at;
    uint64_t end; /* of the history, as the call began */
} follower;

static void *take(const follower *self, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&self->session->scratch, count, item_bytes, &self->session->error);
}

static emb_status too_old(const follower *self)
{
    return emb_fail(
        &self->session->error, EMB_RESYNC,
        "the table no longer remembers all changes since that cursor; start again at 0");
}

/* Gets a stretch of one page under the table's lock, and says how much of it it took. */
typedef size_t page_visitor(void *context, emb_history_page *page, size_t first, size_t count);

/* Moves `position` on to `end`, or until a visitor takes less than it got. Writers get the lock
 * between pages, and may then reuse the one that is next. */
static emb_status walk(const follower *self, uint64_t *position, uint64_t end, page_visitor *visit,
                       void *context)
{
    emb_history *history = &self->table->history;
    emb_history_page *page = NULL;
    for (bool wants_more = true; wants_more && *position < end;) {
        emb_table_lock(self->session, self->table);
        if (!page || !history->pages || *position < history->pages->first)
            page = emb_history_find(history, *position);
        if (!page) {
            emb_table_unlock(self->table);
            return too_old(self);
        }
        size_t first = *position - page->first;
        size_t count = EMB_MIN(end - *position, EMB_HISTORY_PAGE_IDS - first);
        size_t taken = visit(context, page, first, count);
        page = page->next;
        emb_table_unlock(self->table);
        *position += taken;
        wants_more = taken == count;
    }
    return EMB_OK;
}

static size_t copy_ids(void *context, emb_history_page *page, size_t first, size_t count)
{
    int64_t **out = context;
    *out = mempcpy(*out, page->ids + first, count * sizeof(int64_t));
    return count;
}

static size_t store_marks(void *context, emb_history_page *page, size_t first, size_t count)
{
    const uint8_t **marks = context;
    for (size_t at = first; at < first + count; at++)
        page->superseded[at / 64] |= (uint64_t) * (*marks)++ << at % 64;
    return count;
}

typedef struct harvest {
    int64_t *ids;
    size_t count, most;
} harvest;

static size_t gather_unmarked(void *context, emb_history_page *page, size_t first, size_t count)
{
    harvest *into = context;
    for (size_t at = first; at < first + count; at++) {
        if (emb_bit_is_set(page->superseded, at))
            continue;
        if (into->count == into->most)
            return at - first;
        into->ids[into->count++] = page->ids[at];
    }
    return count;
}

/* Sets the mark of each id that occurs again after it. */
static emb_status mark_repeats(const follower *self, const int64_t *ids, size_t count,
                               uint8_t *marks)
{
    size_t slot_count = 2 * count + 1;
    uint64_t *hashes = take(self, count, sizeof *hashes);
    uint32_t *slots = take(self, slot_count, sizeof *slots);
    if (!hashes || !slots)
        return EMB_OOM;
    memset(slots, 0, slot_count * sizeof *slots);
    emb_hash_ids((emb_ids){ids, count}, self->at.table, hashes);
    for (size_t i = count; i-- > 0;) {
        if (i >= PREFETCH_IDS)
            __builtin_prefetch(&slots[emb_scale_down(hashes[i - PREFETCH_IDS], slot_count)], 1);
        size_t slot = emb_scale_down(hashes[i], slot_count);
        while (slots[slot] && ids[slots[slot] - 1] != ids[i])
            slot = slot + 1 < slot_count ? slot + 1 : 0;
        marks[i] = slots[slot] != 0;
        slots[slot] = (uint32_t)i + 1;
    }
    return EMB_OK;
}

static emb_status begin_round(follower *self)
{
    size_t count = EMB_MIN(self->end - self->at.position, MOST_ROUND_IDS);
    uint64_t end = self->at.round_end = self->at.position + count;
    if (count > 16 * (size_t)EMB_HISTORY_PAGE_IDS)
        emb_session_will_block(self->session);
    int64_t *ids = take(self, count, sizeof *ids);
    uint8_t *marks = take(self, count, sizeof *marks);
    if (!ids || !marks)
        return EMB_OOM;
    EMB_TRY(walk(self, &(uint64_t){self->at.position}, end, copy_ids, &(int64_t *){ids}));
    EMB_TRY(mark_repeats(self, ids, count, marks));
    return walk(self, &(uint64_t){self->at.position}, end, store_marks, &(const uint8_t *){marks});
}

/* Whatever has no row now counts as deleted. */
static emb_status look_up(const follower *self, int64_t *ids, size_t count, emb_delta *delta)
{
    size_t row_bytes = self->table->columns[EMB_COLUMN_VALUES].bytes;
    char *rows = take(self, count, row_bytes);
    uint8_t *found = take(self, count, sizeof *found);
    if (!rows || !found)
        return EMB_OOM;
    emb_read read = {.ids = {ids, count},
                     .rows = rows,
                     .dtype = delta->rows.dtype,
                     .fill = EMB_FILL_NOTHING,
                     .found = found};
    EMB_TRY(emb_table_read_uncounted(self->session, self->table, &read));
    int64_t *deleted = take(self, read.missing, sizeof *deleted);
    if (!deleted)
        return EMB_OOM;
    for (size_t i = 0, kept = 0; read.missing && i < count; i++) {
        if (found[i]) {
            ids[kept] = ids[i];
            memmove(rows + kept++ * row_bytes, rows + i * row_bytes, row_bytes);
        } else {
            deleted[i - kept] = ids[i];
        }
    }
    delta->ids = (emb_ids){ids, count - read.missing};
    delta->deleted = (emb_ids){deleted, read.missing};
    delta->rows.data = rows;
    return EMB_OK;
}

static emb_status read_history(follower *self, size_t most, emb_delta *delta)
{
    harvest into = {.most = EMB_MIN(most, self->end - self->at.position)};
    into.ids = take(self, into.most, sizeof *into.ids);
    if (!into.ids)
        return EMB_OOM;
    while (!into.count && self->at.position < self->end) {
        /* A round with less than a reply left gives way to one that has the newer writes too. */
        if (self->at.round_end - self->at.position < into.most)
            EMB_TRY(begin_round(self));
        EMB_TRY(walk(self, &self->at.position, self->at.round_end, gather_unmarked, &into));
        /* Another follower may have marked ids for writes that came after this call began. */
        emb_table_lock(self->session, self->table);
        self->end = self->table->history.followed_until;
        emb_table_unlock(self->table);
    }
    return look_up(self, into.ids, into.count, delta);
}

static emb_status copy_rows(follower *self, size_t most, emb_delta *delta)
{
    emb_piece piece;
    most = EMB_MIN(most, emb_table_counter(self->table, EMB_COUNT_ROWS) + 1);
    EMB_TRY(emb_table_scan(self->session, self->table, &self->at.scan, most, false, &piece));
    delta->ids = (emb_ids){piece.columns[EMB_COLUMN_IDS], piece.count};
    delta->rows.data = piece.columns[EMB_COLUMN_VALUES];
    return EMB_OK;
}

/* Under the table's lock. */
static emb_status resume(follower *self)
{
    emb_table *table = self->table;
    emb_bookmark *at = &self->at;
    /* A follower also has to hear of a new initializer, which changes what missing ids read as. */
    uint64_t stamp = emb_instance_of(table->lens.shape.hash_seed, table->spec.recipe.init.kind) + 1;
    if (at->table && at->table != stamp)
        return emb_fail(
            &self->session->error, EMB_RESYNC,
            "the cursor is from before a restore, a swap or a restart; start again at 0");
    if (at->table && (!emb_history_find(&table->history, at->position) ||
                      at->round_end < at->position || at->round_end > table->history.end))
        return too_old(self);
    EMB_TRY(emb_history_follow(table, &self->session->error));
    self->end = table->history.end;
    if (!at->table)
        *at = (emb_bookmark){stamp, self->end, self->end, 0};
    return EMB_OK;
}

emb_status emb_table_changes(emb_session *session, emb_table *table, emb_bookmark *bookmark,
                             size_t most, emb_delta *delta)
{
    follower self = {session, table, *bookmark, 0};
    const emb_row_recipe *recipe = &table->created.recipe;
    *delta = (emb_delta){.rows = {.dtype = recipe->dtype, .dim = recipe->dim}};
    emb_table_lock(session, table);
    emb_status status = resume(&self);
    emb_table_unlock(table);
    EMB_TRY(status);
    if (!bookmark->table || bookmark->scan)
        EMB_TRY(copy_rows(&self, most, delta));
    if (!delta->ids.count)
        EMB_TRY(read_history(&self, most, delta));
    delta->rows.count = delta->ids.count;
    delta->is_current = !self.at.scan && self.at.position == self.end;
    *bookmark = self.at;
    return EMB_OK;
}

emb_status emb_store_versions(emb_session *session, const emb_bytes *names, size_t count,
                              emb_version *versions)
{
    emb_status status = EMB_OK;
    emb_names_lock(session);
    for (size_t i = 0; i < count && status == EMB_OK; i++) {
        emb_table *table;
        status = emb_catalog_get(session, names[i], &table);
        if (status == EMB_OK)
            versions[i] = (emb_version){
                emb_instance_of(table->lens.shape.hash_seed, table->descriptor->binding),
                atomic_load(&table->version)};
    }
    emb_names_unlock(session);
    return status;
}
