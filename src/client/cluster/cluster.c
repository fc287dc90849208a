/* The commands in flight, and what is known of the tables. */
#include <stdlib.h>
#include <utlist.h>

#include "client/cluster/split.h"
#include "view/partition.h"

/* Only a guess, since the servers check it. So a hash will do for the name. */
typedef struct known_table {
    uint64_t name_hash;
    size_t partitions;
} known_table;

enum { KNOWN_TABLES = 4096, KNOWN_WAYS = 4, LONGEST_SWAP_PAUSE_MS = 256 };

struct emb_cluster {
    emb_nodes nodes;
    emb_split *flying; /* oldest first */
    known_table known[KNOWN_TABLES + KNOWN_WAYS];
};

emb_status emb_cluster_open(const emb_link *seed, emb_cluster **cluster, emb_error *error)
{
    if (!(*cluster = calloc(1, sizeof **cluster)))
        return emb_fail(error, EMB_OOM, "no memory for a cluster's map");
    return emb_nodes_open(&(*cluster)->nodes, seed, error);
}

void emb_cluster_free(emb_cluster *cluster)
{
    if (!cluster)
        return;
    emb_cluster_abandon(cluster, &(emb_error){.code = EMB_IO});
    emb_nodes_free(&cluster->nodes);
    free(cluster);
}

static void end(emb_split *split, emb_status status)
{
    emb_fanout_clear(&split->fanout);
    DL_DELETE(split->cluster->flying, split);
    split->error->code = status;
    split->request->ended = true;
}

void emb_cluster_abandon(emb_cluster *cluster, const emb_error *cause)
{
    emb_nodes_abandon(&cluster->nodes, cause);
    while (cluster->flying) {
        *cluster->flying->error = *cause;
        end(cluster->flying, cause->code);
    }
}

static known_table *recall(emb_cluster *cluster, emb_bytes name)
{
    uint64_t hash = emb_default_seed(name);
    known_table *known = &cluster->known[hash % KNOWN_TABLES];
    for (int way = 1; way < KNOWN_WAYS && known->partitions && known->name_hash != hash; way++)
        known++;
    if (known->name_hash != hash)
        *known = (known_table){hash, 0};
    return known;
}

static emb_status launch(emb_split *split)
{
    known_table *known = recall(split->cluster, split->words[1]);
    if (!known->partitions)
        EMB_TRY(emb_split_describe(split, split->words[1], &known->partitions));
    split->partitions = known->partitions;
    EMB_TRY(split->route->plan(split));
    emb_fanout_send(&split->fanout, &split->deadline);
    return EMB_OK;
}

/* Whether the table is not as we knew it, and the command can safely be made anew. */
static bool is_outdated(const emb_split *split)
{
    size_t refused = 0;
    for (size_t i = 0; i < split->fanout.count; i++) {
        const emb_errand *errand = &split->fanout.errands[i];
        refused +=
            (emb_errand_got(errand, EMB_REPARTITIONED) || emb_errand_got(errand, "NOTABLE")) &&
            !(errand->in_doubt && split->route->writes);
    }
    return refused && (refused == split->fanout.count || !split->route->writes);
}

/* During a swap, the first partition is at odds with the others, for as long as a failover or a
 * moving slot holds it up. A partition that is only missing is more likely lost, so that gets about
 * half a second. */
static bool may_be_mid_swap(const emb_split *split, int pause_ms)
{
    for (size_t i = 0; i < split->fanout.count; i++)
        if (emb_errand_got(&split->fanout.errands[i], EMB_REPARTITIONED))
            return true;
    return pause_ms < LONGEST_SWAP_PAUSE_MS;
}

static emb_status relaunch(emb_split *split)
{
    recall(split->cluster, split->words[1])->partitions = 0;
    return launch(split);
}

static emb_status land(emb_split *split)
{
    emb_fanout_finish(&split->fanout, &split->deadline);
    for (int pause_ms = 0; is_outdated(split) && may_be_mid_swap(split, pause_ms);
         pause_ms = EMB_MIN(2 * pause_ms + 1, LONGEST_SWAP_PAUSE_MS)) {
        if (emb_deadline_pause(&split->deadline, pause_ms, &(emb_error){0}) != EMB_OK)
            break;
        EMB_TRY(relaunch(split));
        emb_fanout_finish(&split->fanout, &split->deadline);
    }
    if (emb_split_outcome(split) == EMB_OK)
        return split->route->join(split);
    emb_error cause = *split->error;
    split->error->code = EMB_OK;
    if (split->route->mend)
        (void)split->route->mend(split);
    *split->error = cause;
    return cause.code;
}

void emb_split_restart_deadline(emb_split *split)
{
    const emb_options *options = &split->cluster->nodes.seed->options;
    split->deadline = emb_deadline_start(options, options->timeout_ms);
}

static void finish(emb_split *split)
{
    emb_split_restart_deadline(split);
    end(split, land(split));
}

void emb_cluster_finish(emb_cluster *cluster, emb_request *request)
{
    emb_split *split;
    DL_SEARCH_SCALAR(cluster->flying, split, request, request);
    if (split)
        finish(split);
}

/* A command that is sent again may be overtaken. So the later of two waits, unless their order
 * makes no difference. */
static bool must_follow(const emb_split *later, const emb_split *earlier)
{
    if (later->route->is_whole)
        return true;
    return emb_bytes_equal(later->words[1], earlier->words[1]) &&
           (later->route->writes || later->route != earlier->route);
}

emb_status emb_split_pass_on(emb_split *split)
{
    emb_errand *errand;
    unsigned slot = split->word_count > 1 ? emb_key_slot(split->words[1]) : 0;
    EMB_TRY(emb_split_begin(split, 1));
    EMB_TRY(emb_fanout_add(&split->fanout, slot, split->words, split->word_count, &errand,
                           split->error));
    EMB_TRY(emb_split_run(split));
    return emb_split_adopt(split, errand);
}

static const emb_route *find_route(emb_bytes name)
{
    static const emb_route *const lists[] = {emb_row_routes, emb_query_routes, emb_table_routes};
    for (size_t i = 0; i < EMB_COUNT_OF(lists); i++)
        for (const emb_route *route = lists[i]; route->name; route++)
            if (emb_bytes_is(name, route->name))
                return route;
    return NULL;
}

static emb_status choose_route(emb_split *split)
{
    static const emb_route other = {.is_whole = true, .plan = emb_split_pass_on};
    emb_bytes name = split->words[0];
    const emb_route *route = split->route = find_route(name);
    if (!route) {
        split->route = &other;
        if (emb_bytes_is(name, "MULTI") ||
            (name.size > 4 && strncasecmp(name.data, "EMB.", 4) == 0))
            return emb_fail(split->error, EMB_ERR, "a cluster does not have %s", EMB_QUOTE(name));
        return EMB_OK;
    }
    if (route->blob_at && split->word_count > route->blob_at &&
        !emb_bytes_is(split->words[route->blob_at], "BLOB"))
        return emb_fail(split->error, EMB_ERR, "on a cluster, expected the BLOB form of %s",
                        route->name);
    if (split->word_count < route->fewest_words || split->word_count > EMB_MOST_SPLIT_WORDS)
        return emb_fail(split->error, EMB_ERR, "expected %zu to %d words for %s, got %zu",
                        route->fewest_words, EMB_MOST_SPLIT_WORDS, route->name, split->word_count);
    return EMB_OK;
}

/* The caller keeps only the long words, and the command may have to be made anew. */
static emb_status keep_words(emb_split *split)
{
    emb_bytes *kept = emb_split_take(split, split->word_count, sizeof *kept);
    for (size_t i = 0; kept && i < split->word_count; i++) {
        kept[i] = split->words[i];
        if (kept[i].size > EMB_LONGEST_COPIED_WORD_BYTES)
            continue;
        char *copy = emb_split_take(split, kept[i].size, 1);
        if (!copy)
            return EMB_OOM;
        kept[i].data = kept[i].size ? memcpy(copy, kept[i].data, kept[i].size) : copy;
    }
    split->words = kept;
    return kept ? EMB_OK : EMB_OOM;
}

static emb_status start(emb_split *split)
{
    EMB_TRY(choose_route(split));
    for (emb_split *earlier = split->cluster->flying, *next; earlier != split; earlier = next) {
        next = earlier->next;
        if (!must_follow(split, earlier))
            continue;
        finish(earlier);
        if (earlier->error->code == EMB_TIMEOUT)
            return emb_fail(split->error, EMB_TIMEOUT, "an earlier request failed: %.900s",
                            earlier->error->message);
    }
    emb_split_restart_deadline(split);
    if (split->route->is_whole)
        return split->route->plan(split);
    EMB_TRY(keep_words(split));
    emb_status status = launch(split);
    /* A plan may have asked a partition already. */
    return status != EMB_OK && is_outdated(split) ? relaunch(split) : status;
}

void emb_cluster_start(emb_cluster *cluster, emb_request *request, const emb_bytes *words,
                       size_t count)
{
    emb_split *split = emb_scratch_take(&request->memory, 1, sizeof *split, &request->error);
    if (!split) {
        request->ended = true;
        return;
    }
    *split = (emb_split){.cluster = cluster,
                         .request = request,
                         .error = &request->error,
                         .words = words,
                         .word_count = count,
                         .fanout = {.nodes = &cluster->nodes, .memory = &request->memory}};
    DL_APPEND(cluster->flying, split);
    emb_status status = start(split);
    if (status != EMB_OK || split->route->is_whole)
        end(split, status);
}
