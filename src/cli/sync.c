/* `embstore sync` works in rounds, in which each table gets a turn. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/mirror.h"
#include "cli/terminal.h"

enum { SECOND_US = 1000 * 1000, IDLE_US = 50 * 1000 };
enum { RETRY_US = 200 * 1000, LONGEST_REST_US = 60 * SECOND_US };

typedef struct syncer {
    const char *from_url, *to_url;
    bool follows;
    bool takes_all;
    bool prunes;
    emb_dtype dtype;
    emb_job job;
    emb_route route;
    emb_mirror *mirrors;

    emb_error last_fault; /* so that it is told once */
    int64_t reported_us;
    int64_t worst_lag_us; /* since then */
    uint64_t reported_sent;
} syncer;

static emb_status add_mirror(syncer *self, emb_bytes name)
{
    EMB_TRY(emb_name_check(name, self->job.error));
    emb_mirror *mirror;
    for (mirror = self->mirrors; mirror; mirror = mirror->next)
        if (strcmp(mirror->name, name.data) == 0)
            return EMB_OK;
    if (!(mirror = calloc(1, sizeof *mirror)))
        return emb_fail(self->job.error, EMB_OOM, "no memory for another table");
    memcpy(mirror->name, name.data, name.size);
    mirror->current_at_us = emb_clock_us();
    LL_APPEND(self->mirrors, mirror);
    return EMB_OK;
}

static emb_status add_new_tables(syncer *self, emb_remote *remote, const char *role)
{
    emb_response *names;
    if (emb_remote_check(remote, emb_list(remote->client, &names)) != EMB_OK)
        return emb_error_prefix(remote->error, "%s", role);
    emb_status status = EMB_OK;
    for (size_t i = 0; i < emb_response_count(names) && status == EMB_OK; i++)
        status = add_mirror(self, emb_response_bytes(emb_response_item(names, i)));
    emb_response_free(names);
    return status;
}

static void note_lag(syncer *self)
{
    int64_t now_us = emb_clock_us();
    for (const emb_mirror *mirror = self->mirrors; mirror; mirror = mirror->next)
        if (!mirror->is_missing)
            self->worst_lag_us = EMB_MAX(self->worst_lag_us, now_us - mirror->current_at_us);
}

static void report(syncer *self)
{
    int64_t now_us = emb_clock_us();
    if (!self->follows || now_us - self->reported_us < SECOND_US)
        return;
    printf("lag %.3f s, %.0f rows/s\n", (double)self->worst_lag_us / SECOND_US,
           (double)(self->route.sent - self->reported_sent) * SECOND_US /
               (double)(now_us - self->reported_us));
    (void)fflush(stdout);
    self->reported_us = now_us;
    self->reported_sent = self->route.sent;
    self->worst_lag_us = 0;
}

/* A copy that does not fit is thrown away, after the target has logged all the pages that did. */
static void plan_rest(emb_mirror *mirror)
{
    if (mirror->phase == EMB_PHASE_LIVE) {
        mirror->rest_us = 0;
    } else if (mirror->lacks_room) {
        mirror->rest_us = EMB_MIN(EMB_MAX(2 * mirror->rest_us, RETRY_US), LONGEST_REST_US);
        mirror->rest_ends_us = emb_clock_us() + mirror->rest_us;
    }
}

static emb_status take_turn(syncer *self, emb_mirror *mirror)
{
    emb_quoted name = emb_quote(emb_bytes_of(mirror->name));
    int64_t was_current_us = mirror->current_at_us;
    emb_status status = emb_mirror_advance(mirror, &self->route);
    plan_rest(mirror);
    if (status == EMB_NOTABLE && (self->follows || self->takes_all)) {
        if (!mirror->is_missing && !self->prunes)
            emb_job_note(&self->job, "%s is not on the source; --prune would drop it on the target",
                         name.text);
        mirror->is_missing = true;
        mirror->current_at_us = emb_clock_us();
        return EMB_OK;
    }
    mirror->is_missing = false;
    self->worst_lag_us = EMB_MAX(self->worst_lag_us, emb_clock_us() - was_current_us);
    if (status == EMB_RESYNC)
        emb_job_note(&self->job, "copying %s again: %s", name.text, self->job.error->message);
    else if (status != EMB_OK)
        return emb_error_prefix(self->job.error, "%s", name.text);
    return EMB_OK;
}

/* Call it after the swap, so that a renamed table is never without a name on the target. */
static emb_status clear_up_missing(syncer *self)
{
    emb_remote *target = &self->route.target;
    for (emb_mirror **link = &self->mirrors, *mirror; (mirror = *link);) {
        bool existed = false;
        if (mirror->is_missing && self->prunes &&
            emb_remote_check(target, emb_drop(target->client, mirror->name, &existed)) != EMB_OK)
            return emb_error_prefix(target->error, "the target");
        if (existed)
            emb_job_note(&self->job, "dropped %s, which is not on the source",
                         EMB_QUOTE(emb_bytes_of(mirror->name)));
        if (mirror->is_missing && self->takes_all) {
            *link = mirror->next;
            free(mirror);
        } else {
            link = &mirror->next;
        }
    }
    return EMB_OK;
}

/* Copies are swapped in together, after a round in which every cursor from before it still held.
 * So tables that the source swapped at once are swapped at once on the target. */
static emb_status run_round(syncer *self, bool *is_live, bool *is_idle)
{
    if (self->takes_all)
        EMB_TRY(add_new_tables(self, &self->route.source, "the source"));
    if (self->takes_all && self->prunes)
        EMB_TRY(add_new_tables(self, &self->route.target, "the target"));
    size_t copied = 0;
    bool is_ready = true;
    bool is_current = true;
    bool one_rests = false;
    emb_error shortage = {0};
    for (emb_mirror *mirror = self->mirrors; mirror; mirror = mirror->next) {
        if (emb_clock_us() < mirror->rest_ends_us) {
            one_rests = true;
            is_ready = false;
            continue;
        }
        bool was_new = mirror->phase == EMB_PHASE_NEW;
        bool was_missing = mirror->is_missing;
        emb_status status = take_turn(self, mirror);
        /* The others go on: they may need no more memory, or free some. */
        if (status != EMB_OK && !mirror->lacks_room)
            return status;
        if (status != EMB_OK)
            shortage = *self->job.error;
        /* If it was renamed, the next round finds it. */
        is_ready &= was_missing || !mirror->is_missing;
        if (mirror->is_missing)
            continue;
        is_ready &= !was_new && mirror->phase >= EMB_PHASE_COPIED;
        is_current &= mirror->is_current;
        copied += mirror->phase == EMB_PHASE_COPIED;
    }
    if (is_ready && copied) {
        EMB_TRY(emb_mirrors_swap_in(self->mirrors, copied, &self->route));
        emb_job_note(&self->job, "copied %zu table%s", copied, copied == 1 ? "" : "s");
    }
    if (is_ready)
        EMB_TRY(clear_up_missing(self));
    *is_live = is_ready;
    *is_idle = (is_ready || one_rests) && is_current;
    *self->job.error = shortage;
    return shortage.code;
}

static bool is_interrupted(void *context)
{
    (void)context;
    return emb_terminal_is_interrupted();
}

/* Once connected, a client connects again by itself. It resends no write, so that the loss of a
 * connection to the target always shows. */
static emb_status connect_once(emb_remote *remote, const char *url, const char *role)
{
    emb_options options = {.timeout_ms = 10 * 1000,
                           .mapping = EMB_MAPPING_OFF,
                           .no_resend = true,
                           .spin_us = -1,
                           .interrupted = is_interrupted};
    if (remote->client ||
        emb_remote_check(remote, emb_connect(url, &options, &remote->client)) == EMB_OK)
        return EMB_OK;
    emb_close(remote->client);
    remote->client = NULL;
    return emb_error_prefix(remote->error, "%s", role);
}

/* As in Redis, only its words tell a server's refusal of one more client from a lasting error. */
static bool may_pass(const emb_error *error)
{
    if (error->code == EMB_ERR)
        return strstr(error->message, "max number of clients") != NULL;
    return error->code != EMB_NOAUTH && error->code != EMB_NOPERM;
}

static emb_status run(syncer *self)
{
    emb_error *error = self->job.error;
    while (!emb_terminal_is_interrupted()) {
        bool is_live = false;
        bool is_idle = false;
        emb_status status = connect_once(&self->route.source, self->from_url, "the source");
        if (status == EMB_OK)
            status = connect_once(&self->route.target, self->to_url, "the target");
        if (status == EMB_OK)
            status = run_round(self, &is_live, &is_idle);
        if (emb_terminal_is_interrupted())
            break;
        if (status == EMB_OK ? is_live && !self->follows : !self->follows || !may_pass(error))
            return status;
        if (status != EMB_OK && strcmp(error->message, self->last_fault.message) != 0)
            emb_job_note(&self->job, "%s; trying again", error->message);
        self->last_fault = status == EMB_OK ? (emb_error){0} : *error;
        note_lag(self);
        report(self);
        struct timespec pause = emb_timespec_of_us(status == EMB_OK ? IDLE_US : RETRY_US);
        if (status != EMB_OK || is_idle)
            nanosleep(&pause, NULL);
    }
    return self->follows ? EMB_OK : emb_fail(error, EMB_ERR, "interrupted");
}

static emb_status read_words(syncer *self, char **words)
{
    static const struct option options[] = {
        {"from", required_argument, NULL, 'f'},  {"to", required_argument, NULL, 't'},
        {"dtype", required_argument, NULL, 'd'}, {"follow", no_argument, NULL, 'F'},
        {"prune", no_argument, NULL, 'p'},       {0}};
    emb_error *error = self->job.error;
    for (int found;;) {
        EMB_TRY(emb_cli_next_flag(words, options, &found, error));
        if (found < 0)
            break;
        self->from_url = found == 'f' ? optarg : self->from_url;
        self->to_url = found == 't' ? optarg : self->to_url;
        self->follows |= found == 'F';
        self->prunes |= found == 'p';
        if (found == 'd') {
            EMB_TRY(emb_dtype_parse(emb_bytes_of(optarg), &self->dtype, error));
            self->route.wanted = &self->dtype;
        }
    }
    if (!self->from_url || !self->to_url)
        return emb_fail(error, EMB_ERR, "expected --from and --to; see --help");
    for (char **name = emb_cli_operands(words); *name; name++)
        EMB_TRY(add_mirror(self, emb_bytes_of(*name)));
    self->takes_all = !self->mirrors;
    return EMB_OK;
}

static emb_status sync_tables(char **operands, emb_error *error)
{
    syncer self = {.job.error = error,
                   .route = {.source.error = error, .target.error = error},
                   .reported_us = emb_clock_us()};
    emb_terminal_watch(&self.job);
    emb_status status = read_words(&self, operands);
    if (status == EMB_OK)
        status = run(&self);
    if (status == EMB_OK && !self.follows) {
        self.worst_lag_us = 0;
        note_lag(&self);
        printf("lag %.3f s, %" PRIu64 " rows\n", (double)self.worst_lag_us / SECOND_US,
               self.route.sent);
    }
    emb_close(self.route.source.client);
    emb_close(self.route.target.client);
    emb_scratch_release(&self.route.memory);
    for (emb_mirror *next; self.mirrors; self.mirrors = next) {
        next = self.mirrors->next;
        free(self.mirrors);
    }
    return status;
}

const emb_subcommand emb_cli_sync = {
    .name = "sync",
    .operands = "--from ADDRESS --to ADDRESS [--dtype DTYPE] [--follow] [--prune] [TABLE]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Copy tables to another server, and keep them up to date.",
    .details = "It takes all tables unless some are named. Their copies replace the target's\n"
               "tables of the same names together, once complete. They have the rows, the\n"
               "initializer and the seed, and no optimizer state or limits.\n"
               "\n"
               "Flags:\n"
               "  --dtype DTYPE  converts the tables that hold floats\n"
               "  --follow       goes on until interrupted, through restarts of either server,\n"
               "                 and prints its greatest lag of each second\n"
               "  --prune        drops the target's tables that the source does not have\n",
    .run = sync_tables,
};
