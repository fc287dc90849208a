#include "cli/mirror.h"

#include <inttypes.h>

#include "base/clock.h"

/* A page holds the target's lock for a moment only, and a turn leaves time for other tables. */
enum { PAGE_BYTES = 1 << 20, MOST_PAGE_ROWS = 8192, PAGES_IN_A_TURN = 16 };

static emb_status instance_of(emb_remote *remote, const char *name, int64_t *instance)
{
    emb_response *versions;
    EMB_TRY(emb_remote_call(remote, &versions, "EMB.VERSION", name));
    *instance = emb_response_integer(emb_response_item(emb_response_item(versions, 0), 0));
    emb_response_free(versions);
    return EMB_OK;
}

/* All of a table's definition that bears on what a lookup gives. */
static emb_status read_recipe(emb_remote *source, const char *name, emb_row_recipe *recipe)
{
    static const char *const kept[] = {"dim", "dtype", "init", "seed"};
    char options[EMB_COUNT_OF(kept)][EMB_OPTION_TEXT_BYTES + 8] = {0};
    emb_response *info;
    EMB_TRY(emb_remote_call(source, &info, "EMB.INFO", name));
    for (size_t i = 0; i + 1 < emb_response_count(info); i += 2) {
        const emb_response *value = emb_response_item(info, i + 1);
        const char *text = emb_response_string(value, NULL);
        for (size_t k = 0; k < EMB_COUNT_OF(kept); k++) {
            if (!emb_bytes_is(emb_response_bytes(emb_response_item(info, i)), kept[k]))
                continue;
            if (text)
                (void)snprintf(options[k], sizeof options[k], "%s %s", kept[k], text);
            else
                (void)snprintf(options[k], sizeof options[k], "%s %" PRId64, kept[k],
                               emb_response_integer(value));
        }
    }
    emb_response_free(info);
    char text[sizeof options + 4];
    emb_spec spec;
    (void)snprintf(text, sizeof text, "%s %s %s %s", options[0], options[1], options[2],
                   options[3]);
    EMB_TRY(emb_spec_parse(emb_bytes_of(name), emb_bytes_of(text), &spec, source->error));
    *recipe = spec.recipe;
    return EMB_OK;
}

/* Makes the mirror new. The target's table stays as it is. */
static void start_over(emb_mirror *self, emb_route *route)
{
    /* If this fails, the connection has gone, and the table with it. */
    if (self->staged[0])
        (void)emb_drop(route->target.client, self->staged, NULL);
    emb_table_close(self->from);
    emb_table_close(self->to);
    self->from = self->to = NULL;
    self->staged[0] = '\0';
    self->cursor = (emb_cursor){0};
    self->phase = EMB_PHASE_NEW;
    self->is_current = false;
}

static emb_status resync(emb_route *route, const char *why)
{
    return emb_fail(route->target.error, EMB_RESYNC, "%s", why);
}

/* A target that went away may have lost what it acknowledged, and has dropped what was staged. */
static emb_status on_target(emb_mirror *self, emb_route *route, emb_status status)
{
    if (status == EMB_OK)
        return EMB_OK;
    self->lacks_room = status == EMB_OOM || status == EMB_MISCONF;
    /* A target that has refused a page has even less room for a second copy. */
    if (self->phase != EMB_PHASE_LIVE || !self->lacks_room)
        start_over(self, route);
    if (status == EMB_NOTABLE)
        return resync(route, "its copy on the target is gone");
    return emb_error_prefix(route->target.error, "the target");
}

static emb_status on_source(emb_mirror *self, emb_route *route, emb_status status)
{
    if (status == EMB_OK)
        return EMB_OK;
    if (status == EMB_RESYNC || status == EMB_NOTABLE)
        start_over(self, route);
    return emb_error_prefix(route->source.error, "the source");
}

static emb_status open_on_target(emb_mirror *self, emb_route *route, const char *name)
{
    emb_table_close(self->to);
    self->to = NULL;
    return emb_remote_check(&route->target, emb_open(route->target.client, name, &self->to));
}

static emb_status stage(emb_mirror *self, emb_route *route, const emb_head *head, int64_t original)
{
    int64_t existing;
    if (instance_of(&route->target, self->name, &existing) == EMB_OK && existing == original)
        return emb_fail(route->target.error, EMB_ERR, "expected another server than the source");
    emb_dtype dtype = head->recipe.dtype;
    if (route->wanted && emb_dtypes[emb_dtypes[dtype].wire].is_float)
        dtype = *route->wanted;
    emb_response *name;
    EMB_TRY(emb_remote_call(&route->target, &name, "EMB.STAGE", "CREATE", self->name,
                            emb_head_options(head, dtype).text));
    emb_bytes text = emb_response_bytes(name);
    (void)snprintf(self->staged, sizeof self->staged, "%s", text.data ? text.data : "");
    emb_response_free(name);
    return open_on_target(self, route, self->staged);
}

static emb_status store_page(emb_mirror *self, emb_route *route, const emb_change_page *page)
{
    emb_status status = EMB_OK;
    if (page->deleted_count)
        status = emb_del(self->to, page->deleted, page->deleted_count, NULL);
    if (page->count && status == EMB_OK)
        status = emb_mset(self->to, page->ids, page->count, page->rows, page->dtype);
    if (status == EMB_OK)
        route->sent += page->count + page->deleted_count;
    return emb_remote_check(&route->target, status);
}

/* Rows travel as they are stored, so that the target rounds them at most once. */
static emb_status send_page(emb_mirror *self, emb_route *route)
{
    emb_error *error = route->source.error;
    emb_change_page page = {.dtype = emb_table_dtype(self->from)};
    size_t row_bytes = emb_row_bytes(page.dtype, emb_table_dim(self->from));
    page.capacity = EMB_MIN(PAGE_BYTES / row_bytes + 1, MOST_PAGE_ROWS);
    emb_scratch_reset(&route->memory);
    page.ids = emb_scratch_take(&route->memory, page.capacity, sizeof(int64_t), error);
    page.deleted = emb_scratch_take(&route->memory, page.capacity, sizeof(int64_t), error);
    page.rows = emb_scratch_take(&route->memory, page.capacity, row_bytes, error);
    if (!page.ids || !page.deleted || !page.rows)
        return EMB_OOM;

    int64_t asked_us = emb_clock_us();
    emb_cursor cursor = self->cursor;
    emb_status status = emb_changes(self->from, &cursor, &page);
    EMB_TRY(on_source(self, route, emb_remote_check(&route->source, status)));
    EMB_TRY(on_target(self, route, store_page(self, route, &page)));
    self->cursor = cursor;
    self->is_current = page.is_current;
    if (page.is_current)
        self->read_at_us = asked_us;
    if (self->phase == EMB_PHASE_LIVE)
        self->current_at_us = self->read_at_us;
    else if (!page.is_copying)
        self->phase = EMB_PHASE_COPIED;
    return EMB_OK;
}

static emb_status begin(emb_mirror *self, emb_route *route)
{
    emb_remote *source = &route->source;
    emb_head head = {.has_seed = true};
    int64_t before = 0, after = 0;
    start_over(self, route);
    self->read_at_us = emb_clock_us();
    EMB_TRY(on_source(self, route, instance_of(source, self->name, &before)));
    EMB_TRY(on_source(self, route, read_recipe(source, self->name, &head.recipe)));
    EMB_TRY(on_source(self, route,
                      emb_remote_check(source, emb_open(source->client, self->name, &self->from))));
    EMB_TRY(on_target(self, route, stage(self, route, &head, before)));
    self->phase = EMB_PHASE_COPYING;
    emb_status status = send_page(self, route);
    emb_error cause = *source->error;

    /* From here on the cursor notices a swap or a new initializer. One before that would also
     * explain any error. */
    emb_row_recipe recipe = head.recipe;
    emb_status checked = read_recipe(source, self->name, &recipe);
    if (checked == EMB_OK)
        checked = instance_of(source, self->name, &after);
    bool is_same = before == after && recipe.init.kind == head.recipe.init.kind;
    if (checked != EMB_OK || !is_same || status != EMB_OK)
        start_over(self, route);
    EMB_TRY(on_source(self, route, checked));
    *source->error = cause;
    return is_same ? status : resync(route, "it was replaced or altered on the source");
}

static emb_status check_target(emb_mirror *self, emb_route *route)
{
    int64_t instance = 0;
    emb_status status = instance_of(&route->target, self->name, &instance);
    /* Once it answers again, the instance tells whether it has lost anything. */
    if (status != EMB_OK && status != EMB_NOTABLE)
        return emb_error_prefix(route->target.error, "the target");
    EMB_TRY(on_target(self, route, status));
    if (instance == self->instance)
        return EMB_OK;
    start_over(self, route);
    return resync(route, "the target has restarted, or its table was replaced");
}

emb_status emb_mirror_advance(emb_mirror *self, emb_route *route)
{
    self->lacks_room = false;
    if (self->phase == EMB_PHASE_NEW)
        return begin(self, route);
    if (self->phase == EMB_PHASE_LIVE)
        EMB_TRY(check_target(self, route));
    self->is_current = false;
    for (int pages = 0; pages < PAGES_IN_A_TURN && !self->is_current; pages++)
        EMB_TRY(send_page(self, route));
    return EMB_OK;
}

/* A client's name lasts as long as its connection. Without it at the end, the target may have
 * restarted and lost the swap before the instances were noted. */
static emb_status swap_in(emb_mirror *mirrors, const char **names, size_t count, emb_route *route)
{
    emb_remote *target = &route->target;
    EMB_TRY(emb_remote_call(target, NULL, "CLIENT", "SETNAME", "embstore-sync"));
    EMB_TRY(emb_remote_check(target, emb_swap_in(target->client, names, names + count, count)));
    for (emb_mirror *each = mirrors; each; each = each->next) {
        if (each->phase != EMB_PHASE_COPIED)
            continue;
        each->staged[0] = '\0';
        EMB_TRY(instance_of(target, each->name, &each->instance));
        EMB_TRY(open_on_target(each, route, each->name));
    }
    emb_response *name;
    EMB_TRY(emb_remote_call(target, &name, "CLIENT", "GETNAME"));
    bool has_name = emb_response_string(name, NULL) != NULL;
    emb_response_free(name);
    return has_name ? EMB_OK : emb_fail(target->error, EMB_IO, "lost the connection in the swap");
}

emb_status emb_mirrors_swap_in(emb_mirror *mirrors, size_t count, emb_route *route)
{
    emb_error *error = route->target.error;
    emb_scratch_reset(&route->memory);
    const char **names = emb_scratch_take(&route->memory, 2 * count, sizeof *names, error);
    if (!names)
        return EMB_OOM;
    size_t at = 0;
    for (const emb_mirror *each = mirrors; each; each = each->next) {
        if (each->phase == EMB_PHASE_COPIED) {
            names[at] = each->staged;
            names[count + at++] = each->name;
        }
    }
    emb_status status = swap_in(mirrors, names, count, route);
    for (emb_mirror *each = mirrors; each; each = each->next) {
        if (each->phase == EMB_PHASE_COPIED && status == EMB_OK) {
            each->phase = EMB_PHASE_LIVE;
            each->current_at_us = each->read_at_us;
        } else if (each->phase == EMB_PHASE_COPIED) {
            start_over(each, route);
        }
    }
    return status == EMB_OK ? EMB_OK : emb_error_prefix(error, "the target");
}
