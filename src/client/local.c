#include "client/local.h"

/* A name that changes hands faster than this is left to the server. */
enum { MOST_TRIES = 3 };

bool emb_local_view_holds(emb_client *client, const emb_view *view, uint64_t epoch)
{
    emb_row_recipe recipe;
    return emb_link_check_region(&client->link) && epoch == client->link.region_epoch &&
           emb_view_recipe(view, &recipe) == EMB_READ_DONE;
}

static bool read_location(const redisReply *reply, emb_region region, emb_view *view)
{
    if (reply->elements != 2 || !region.base)
        return false;
    uint64_t offset = reply->element[0]->integer;
    if (offset > region.bytes - sizeof(emb_descriptor) || offset % _Alignof(emb_descriptor) != 0)
        return false;
    *view = (emb_view){region, emb_region_at(region, offset), reply->element[1]->integer};
    return view->binding != 0;
}

/* A binding means one table, and so one dim: having checked the dim here, no read through the view
 * can overrun the caller's array. */
emb_status emb_local_locate(emb_table_handle *table)
{
    emb_link *link = &table->client->link;
    emb_bytes words[] = {EMB_WORD("EMB.LOCATE"), table->name};
    redisReply *reply;
    emb_row_recipe recipe;
    EMB_TRY(emb_client_call(table->client, words, EMB_COUNT_OF(words), true, &reply));
    bool located = read_location(reply, link->region, &table->view);
    freeReplyObject(reply);
    if (located && emb_view_recipe(&table->view, &recipe) == EMB_READ_DONE &&
        (recipe.dim == table->dim || table->dim == 0))
        table->view_epoch = link->region_epoch;
    return EMB_OK;
}

/* The newest request in flight whose effect the lookup must see. */
static emb_pending *last_write(const emb_lookup *lookup)
{
    /* A row that a get is creating has the value that these two give for a missing one. */
    bool sees_creation = lookup->kind != EMB_LOOKUP_GET && lookup->kind != EMB_LOOKUP_PEEK_INIT;
    emb_effect least = sees_creation ? EMB_EFFECT_CREATES : EMB_EFFECT_WRITES;
    emb_pending *last = NULL;
    for (emb_request *at = lookup->table->client->link.channel.queue; at; at = at->next) {
        emb_pending *pending = (emb_pending *)at;
        if (pending->task.effect >= least &&
            strcmp(pending->task.table->name.data, lookup->table->name.data) == 0)
            last = pending;
    }
    return last;
}

/* How the lookup creates rows: a peek, for one, does not. */
static emb_creation creation_for(const emb_lookup *lookup)
{
    return lookup->kind == EMB_LOOKUP_GET ? lookup->table->view.descriptor->creation
                                          : EMB_CREATE_NOTHING;
}

static emb_read_end read_rows(const emb_lookup *lookup, emb_local_progress *progress)
{
    emb_client *client = lookup->table->client;
    emb_creation creation = creation_for(lookup);
    bool creates = creation != EMB_CREATE_NOTHING;
    emb_read read = {.ids = {lookup->ids, lookup->count}, .dtype = lookup->dtype};
    read.fill = creates                                 ? EMB_FILL_NOTHING
                : lookup->kind == EMB_LOOKUP_PEEK_ZEROS ? EMB_FILL_ZEROS
                                                        : EMB_FILL_INIT;
    if (lookup->kind == EMB_LOOKUP_EXISTS)
        read.found = lookup->out;
    else
        read.rows = lookup->out;
    if (creates &&
        !(read.found = emb_scratch_take(&client->scratch, lookup->count, 1, &client->error)))
        return EMB_READ_FAILED;

    emb_read_end end = emb_view_read(&lookup->table->view, &read, &client->scratch, &client->error);
    bool is_complete = end == EMB_READ_DONE && !read.missing;
    if (is_complete || creation != EMB_CREATE_EVICTING)
        *progress = (emb_local_progress){read.done, creates ? read.missing : 0, read.found};
    return end;
}

/* Does all of it or, if rows must be created, leaves all of it to the server. */
static emb_read_end pool_rows(const emb_lookup *lookup, emb_local_progress *progress)
{
    emb_client *client = lookup->table->client;
    emb_pooled_read read = {.ids = {lookup->ids, lookup->count},
                            .bags = lookup->bags,
                            .rows = lookup->out,
                            .dtype = lookup->dtype,
                            .needs_all = creation_for(lookup) != EMB_CREATE_NOTHING};
    emb_read_end end = emb_view_pool(&lookup->table->view, &read, &client->scratch, &client->error);
    progress->done = end == EMB_READ_DONE ? lookup->count : 0;
    return end;
}

static emb_read_end read_view(const emb_lookup *lookup, emb_local_progress *progress)
{
    emb_scratch_reset(&lookup->table->client->scratch);
    emb_local_progress made = {0};
    emb_read_end end = lookup->is_pooled ? pool_rows(lookup, &made) : read_rows(lookup, &made);
    /* A server that stops empties its memory, and an emptied index reads as "missing". */
    if (!emb_region_is_alive(lookup->table->view.region))
        return EMB_READ_GONE;
    if (end == EMB_READ_DONE || end == EMB_READ_BUSY)
        *progress = made;
    return end;
}

emb_status emb_local_read(const emb_lookup *lookup, bool may_wait, emb_local_progress *progress)
{
    emb_table_handle *table = lookup->table;
    emb_link *link = &table->client->link;
    *progress = (emb_local_progress){0};
    if (!link->region.base || lookup->count == 0)
        return EMB_OK;
    emb_pending *write = last_write(lookup);
    if (write && !may_wait)
        return EMB_OK;
    /* How the write went is for its own emb_wait to tell, but a timeout is this call's too. */
    if (write && emb_pending_await(write) == EMB_TIMEOUT)
        return EMB_TIMEOUT;

    for (int tries = 0; tries < MOST_TRIES && emb_link_check_region(link); tries++) {
        if (table->view_epoch != link->region_epoch) {
            EMB_TRY(emb_local_locate(table));
            if (table->view_epoch != link->region_epoch)
                break;
        }
        emb_read_end end = read_view(lookup, progress);
        if (end != EMB_READ_GONE)
            return end == EMB_READ_FAILED ? table->client->error.code : EMB_OK;
        table->view_epoch = 0;
    }
    return EMB_OK;
}
