/* Get, peek, exists and pool: from shared memory where possible, and the rest from the server. */
#include "client/local.h"
#include "client/narrow.h"

static size_t item_bytes(const emb_lookup *lookup)
{
    if (lookup->kind == EMB_LOOKUP_EXISTS)
        return 1;
    return emb_row_bytes(lookup->dtype, lookup->table->dim);
}

static emb_status send_for(emb_pending *pending, const emb_bytes *words, size_t word_count,
                           void *out, size_t items)
{
    emb_request *request = &pending->request;
    request->repeatable = true;
    request->sinks[0] = (emb_sink){out, items * item_bytes(&pending->task.lookup), 0};
    request->sink_count = 1;
    return emb_pending_start(pending, words, word_count);
}

static emb_status ask_pooled(emb_pending *pending)
{
    const emb_lookup *lookup = &pending->task.lookup;
    emb_bytes words[12] = {EMB_WORD("EMB.POOL"),
                           lookup->table->name,
                           emb_bytes_of(emb_pool_mode_name(lookup->bags.mode)),
                           EMB_WORD("BLOB"),
                           {(const char *)lookup->ids, lookup->count * sizeof *lookup->ids}};
    size_t count = 5 + emb_bags_words(&lookup->bags, words + 5);
    words[count++] = EMB_WORD("AS");
    words[count++] = emb_bytes_of(emb_dtypes[lookup->dtype].name);
    if (lookup->kind != EMB_LOOKUP_GET)
        words[count++] = EMB_WORD("PEEK");
    return send_for(pending, words, count, lookup->out, lookup->bags.count);
}

/* Makes `pending` a request for `count` of the lookup's ids. */
static emb_status ask(emb_pending *pending, const int64_t *ids, size_t count, void *out)
{
    static const struct {
        const char *name;
        size_t word_count;
    } commands[] = {[EMB_LOOKUP_GET] = {"EMB.GET", 6},
                    [EMB_LOOKUP_PEEK_INIT] = {"EMB.PEEK", 6},
                    [EMB_LOOKUP_PEEK_ZEROS] = {"EMB.PEEK", 8},
                    [EMB_LOOKUP_EXISTS] = {"EMB.EXISTS", 4}};
    const emb_lookup *lookup = &pending->task.lookup;
    emb_bytes words[8 + EMB_ACCEPT_WORDS] = {emb_bytes_of(commands[lookup->kind].name),
                                             lookup->table->name,
                                             EMB_WORD("BLOB"),
                                             {(const char *)ids, count * sizeof *ids},
                                             EMB_WORD("AS"),
                                             emb_bytes_of(emb_dtypes[lookup->dtype].name),
                                             EMB_WORD("MISSING"),
                                             EMB_WORD("ZEROS")};
    size_t word_count = commands[lookup->kind].word_count;
    char dim[EMB_NUMBER_BYTES];
    if (lookup->kind != EMB_LOOKUP_EXISTS)
        word_count +=
            emb_narrow_offer(lookup->table, lookup->dtype, count, words + word_count, dim);
    return send_for(pending, words, word_count, out, count);
}

/* Makes sure that the sink is full of what was asked for. */
static emb_status finish_sink(emb_pending *pending)
{
    const emb_lookup *lookup = &pending->task.lookup;
    const emb_sink *sink = pending->request.sinks;
    if (sink->got_bytes == sink->capacity_bytes)
        return EMB_OK;
    if (lookup->is_pooled || lookup->kind == EMB_LOOKUP_EXISTS)
        return emb_handle_outdated(lookup->table);
    return emb_narrow_widen(lookup->table, lookup->dtype, sink,
                            sink->capacity_bytes / item_bytes(lookup));
}

static emb_status start_whole(const emb_lookup *lookup, emb_pending **pending);

static emb_status finish_part(emb_pending *pending)
{
    const struct emb_task *task = &pending->task;
    EMB_TRY(finish_sink(pending));
    if (!emb_local_view_holds(pending->client, &task->view, task->view_epoch)) {
        /* The two parts may be of different tables, and a batch is always of one. */
        emb_pending *again;
        EMB_TRY(start_whole(&task->lookup, &again));
        return emb_wait(again);
    }
    size_t bytes = item_bytes(&task->lookup);
    const char *from = pending->request.sinks->data;
    for (size_t i = 0; i < task->position_count; i++)
        memcpy((char *)task->lookup.out + task->positions[i] * bytes, from + i * bytes, bytes);
    return EMB_OK;
}

static emb_status take_for(const emb_lookup *lookup, emb_status (*finish)(emb_pending *),
                           emb_pending **pending)
{
    EMB_TRY(emb_pending_take(lookup->table->client, pending));
    (*pending)->task = (struct emb_task){
        .table = lookup->table,
        .effect = lookup->kind == EMB_LOOKUP_GET ? EMB_EFFECT_CREATES : EMB_EFFECT_NONE,
        .finish = finish,
        .lookup = *lookup,
        .view = lookup->table->view,
        .view_epoch = lookup->table->view_epoch};
    return EMB_OK;
}

static emb_status start_whole(const emb_lookup *lookup, emb_pending **pending)
{
    EMB_TRY(take_for(lookup, finish_sink, pending));
    return lookup->is_pooled ? ask_pooled(*pending)
                             : ask(*pending, lookup->ids, lookup->count, lookup->out);
}

/* Asks the server for what shared memory did not give. */
static emb_status start_rest(const emb_lookup *lookup, emb_local_progress progress,
                             emb_pending **pending)
{
    if (progress.missing == progress.done)
        return start_whole(lookup, pending);
    EMB_TRY(take_for(lookup, finish_part, pending));
    emb_scratch *memory = &(*pending)->request.memory;
    emb_error *error = &lookup->table->client->error;
    size_t most = progress.missing + lookup->count - progress.done;
    size_t *positions = emb_scratch_take(memory, most, sizeof *positions, error);
    int64_t *ids = emb_scratch_take(memory, most, sizeof *ids, error);
    void *out = emb_scratch_take(memory, most, item_bytes(lookup), error);
    if (!positions || !ids || !out) {
        emb_pending_release(*pending);
        return EMB_OOM;
    }
    size_t count = 0;
    for (size_t i = progress.missing ? 0 : progress.done; i < lookup->count && count < most; i++) {
        positions[count] = i;
        ids[count] = lookup->ids[i];
        count += i >= progress.done || !progress.found[i];
    }
    (*pending)->task.positions = positions;
    (*pending)->task.position_count = count;
    return ask(*pending, ids, count, out);
}

/* With `later` NULL it waits for the result. */
static emb_status look_up(const emb_lookup *lookup, emb_pending **later)
{
    size_t rows_bytes;
    emb_local_progress progress;
    emb_pending *pending;
    size_t items = lookup->is_pooled ? lookup->bags.count : lookup->count;
    EMB_TRY(emb_handle_measure(lookup->table, lookup->dtype, items, &rows_bytes));
    EMB_TRY(emb_local_read(lookup, !later, &progress));
    if (lookup->count && progress.done == lookup->count && !progress.missing) {
        if (later) {
            EMB_TRY(emb_pending_take(lookup->table->client, later));
            emb_request_answer(&(*later)->request, NULL);
        }
        return EMB_OK;
    }
    EMB_TRY(start_rest(lookup, progress, &pending));
    return emb_pending_hand_over(pending, later);
}

static emb_status look_up_rows(emb_table_handle *table, emb_lookup_kind kind, const int64_t *ids,
                               size_t count, void *out, emb_dtype dtype, emb_pending **later)
{
    return look_up(&(emb_lookup){table, kind, ids, count, out, dtype, .is_pooled = false}, later);
}

emb_status emb_submit_get(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                          emb_dtype dtype, emb_pending **pending)
{
    return look_up_rows(table, EMB_LOOKUP_GET, ids, count, rows, dtype, pending);
}

emb_status emb_submit_peek(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                           emb_dtype dtype, emb_missing missing, emb_pending **pending)
{
    emb_lookup_kind kind =
        missing == EMB_MISSING_ZEROS ? EMB_LOOKUP_PEEK_ZEROS : EMB_LOOKUP_PEEK_INIT;
    return look_up_rows(table, kind, ids, count, rows, dtype, pending);
}

emb_status emb_submit_exists(emb_table_handle *table, const int64_t *ids, size_t count,
                             uint8_t *found, emb_pending **pending)
{
    return look_up_rows(table, EMB_LOOKUP_EXISTS, ids, count, found, EMB_U8, pending);
}

emb_status emb_submit_pool(emb_table_handle *table, const int64_t *ids, size_t count,
                           const emb_pooling *pooling, void *rows, emb_dtype dtype,
                           emb_pending **pending)
{
    emb_lookup_kind kind = pooling->peek ? EMB_LOOKUP_PEEK_INIT : EMB_LOOKUP_GET;
    emb_lookup lookup = {table, kind, ids, count, rows, dtype, .is_pooled = true};
    EMB_TRY(emb_handle_bags(table, pooling, count, &lookup.bags));
    return look_up(&lookup, pending);
}

emb_status emb_pool(emb_table_handle *table, const int64_t *ids, size_t count,
                    const emb_pooling *pooling, void *rows, emb_dtype dtype)
{
    return emb_submit_pool(table, ids, count, pooling, rows, dtype, NULL);
}

emb_status emb_get(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                   emb_dtype dtype)
{
    return emb_submit_get(table, ids, count, rows, dtype, NULL);
}

emb_status emb_peek(emb_table_handle *table, const int64_t *ids, size_t count, void *rows,
                    emb_dtype dtype, emb_missing missing)
{
    return emb_submit_peek(table, ids, count, rows, dtype, missing, NULL);
}

emb_status emb_exists(emb_table_handle *table, const int64_t *ids, size_t count, uint8_t *found)
{
    return emb_submit_exists(table, ids, count, found, NULL);
}
