/* The commands on whole tables. The first partition speaks for the table: it is made first, and
 * dropped last, so that running a command again completes one that was cut short. */
#include "client/cluster/tables.h"

emb_status emb_split_describe(emb_split *split, emb_bytes table, size_t *partitions)
{
    emb_draft draft;
    split->partitions = 0;
    emb_status status =
        emb_split_run_on(split, table, 0, 1, emb_draft_on_key(&draft, "EMB.INFO"), false);
    if (status == EMB_NOTABLE)
        return emb_fail(split->error, EMB_NOTABLE, "no table is named %s", EMB_QUOTE(table));
    EMB_TRY(status);
    const redisReply *count = emb_map_field(split->fanout.errands->request.reply, "partitions");
    if (!count || count->integer < 1 || count->integer > EMB_MAX_PARTITIONS)
        return emb_fail(split->error, EMB_ERR, "expected %s to have been created with PARTITIONS",
                        EMB_QUOTE(draft.words[1]));
    *partitions = (size_t)count->integer;
    return EMB_OK;
}

emb_status emb_split_count(emb_split *split, emb_bytes table, size_t *partitions)
{
    *partitions = 0;
    emb_status status = emb_split_describe(split, table, partitions);
    return status == EMB_NOTABLE ? EMB_OK : status;
}

/* The index of a table option's value, or 0. No value is spelled like an option's name. */
static size_t table_option(const emb_draft *draft, const char *name)
{
    for (size_t at = 2; at + 1 < draft->count; at++)
        if (emb_bytes_is(draft->words[at], name))
            return at + 1;
    return 0;
}

static void add_default(emb_split *split, emb_draft *draft, const char *name, int64_t value)
{
    if (table_option(draft, name))
        return;
    draft->words[draft->count++] = emb_bytes_of(name);
    draft->words[draft->count++] = emb_split_number(split, value);
}

static emb_status share_max_rows(emb_split *split, emb_draft *draft, int64_t partitions)
{
    int64_t most;
    size_t at = table_option(draft, "MAXROWS");
    if (!at)
        return EMB_OK;
    if (emb_integer_parse(draft->words[at], 0, INT64_MAX, &most, split->error) != EMB_OK)
        return emb_error_prefix(split->error, "MAXROWS");
    draft->words[at] = emb_split_number(split, emb_partition_share(most, partitions));
    return EMB_OK;
}

/* One past the last partition that exists, the first aside, or 0. Only a hint: a user may lack the
 * right to ask. */
static emb_status find_remains(emb_split *split, emb_bytes table, size_t *end)
{
    emb_draft draft;
    emb_status status = emb_split_run_on(split, table, 1, EMB_MAX_PARTITIONS,
                                         emb_draft_on_key(&draft, "EXISTS"), false);
    *end = 0;
    for (size_t i = 0; status == EMB_OK && i < split->fanout.count; i++)
        if (split->fanout.errands[i].request.reply->integer)
            *end = split->fanout.errands[i].partition + 1;
    return status == EMB_NOPERM ? EMB_OK : status;
}

/* Partitions that have lost their first would join a new table, with their old rows. */
static emb_status count_before_creating(emb_split *split, emb_bytes table, size_t *partitions)
{
    size_t remains = 0;
    EMB_TRY(emb_split_count(split, table, partitions));
    if (!*partitions)
        EMB_TRY(find_remains(split, table, &remains));
    if (remains) /* they may be those of another client, which has just made the table */
        EMB_TRY(emb_split_count(split, table, partitions));
    if (remains && !*partitions)
        return emb_fail(split->error, EMB_ERR,
                        "a table named %s has lost its first partition: drop it first",
                        EMB_QUOTE(table));
    return EMB_OK;
}

static emb_status create_first(emb_split *split)
{
    emb_bytes table = split->words[1];
    emb_draft draft;
    size_t existing;
    EMB_TRY(emb_spread_name_check(table, split->error));
    EMB_TRY(count_before_creating(split, table, &existing));
    emb_draft_begin(&draft, split);
    if (!existing)
        add_default(split, &draft, "SEED", (int64_t)emb_default_seed(table));
    add_default(split, &draft, "PARTITIONS", existing ? (int64_t)existing : EMB_DEFAULT_PARTITIONS);
    int64_t partitions;
    if (emb_integer_parse(draft.words[table_option(&draft, "PARTITIONS")], 1, EMB_MAX_PARTITIONS,
                          &partitions, split->error) != EMB_OK)
        return emb_error_prefix(split->error, "PARTITIONS");
    EMB_TRY(share_max_rows(split, &draft, partitions));
    return emb_split_run_on(split, table, 0, 1, &draft, true);
}

/* A description has the options, and then the counters. */
static size_t first_counter(const redisReply *map)
{
    size_t at = 0;
    while (at + 1 < map->elements && !emb_bytes_is(emb_reply_bytes(map->element[at]), "rows"))
        at += 2;
    return EMB_MIN(at, EMB_MOST_SPLIT_WORDS - 2);
}

/* The other partitions copy the first, whichever of several racing clients made that. */
static emb_status create_rest(emb_split *split, const redisReply *map)
{
    emb_bytes table = split->words[1];
    emb_draft draft;
    bool is_missing[EMB_MAX_PARTITIONS] = {0};
    emb_status status = emb_split_run_on(split, table, 1, split->partitions,
                                         emb_draft_on_key(&draft, "EMB.INFO"), false);
    if (status != EMB_NOTABLE)
        return status;
    for (size_t partition = 1; partition < split->partitions; partition++)
        is_missing[partition] = split->fanout.errands[partition - 1].request.error.code != EMB_OK;
    emb_draft_on_key(&draft, "EMB.CREATE");
    for (size_t i = 0; i < first_counter(map); i++) {
        const redisReply *word = map->element[i];
        draft.words[draft.count++] =
            word->str ? emb_reply_bytes(word) : emb_split_number(split, word->integer);
    }
    EMB_TRY(emb_split_begin(split, split->partitions));
    for (size_t partition = 1; partition < split->partitions; partition++)
        if (is_missing[partition])
            EMB_TRY(emb_split_add(split, table, partition, &draft, NULL));
    return emb_split_run(split);
}

static emb_status create(emb_split *split)
{
    split->request->repeatable = true;
    EMB_TRY(create_first(split));
    EMB_TRY(emb_split_describe(split, split->words[1], &split->partitions));
    redisReply *map = emb_errand_take_reply(split->fanout.errands);
    emb_status status = create_rest(split, map);
    freeReplyObject(map);
    return status == EMB_OK ? emb_split_answer(split, "+OK\r\n") : status;
}

static emb_status alter(emb_split *split)
{
    emb_draft draft;
    emb_draft_begin(&draft, split);
    EMB_TRY(emb_split_describe(split, split->words[1], &split->partitions));
    EMB_TRY(share_max_rows(split, &draft, (int64_t)split->partitions));
    EMB_TRY(emb_split_run_on(split, split->words[1], 0, split->partitions, &draft, true));
    return emb_split_adopt(split, split->fanout.errands);
}

static emb_status plan_info(emb_split *split)
{
    emb_draft draft;
    emb_draft_begin(&draft, split);
    EMB_TRY(emb_split_begin(split, split->partitions));
    for (size_t partition = 0; partition < split->partitions; partition++)
        EMB_TRY(emb_split_add_checked(split, partition, &draft, NULL));
    return EMB_OK;
}

static emb_status join_info(emb_split *split)
{
    const redisReply *map = split->fanout.errands->request.reply;
    size_t counters_at = first_counter(map);
    for (size_t at = 0; at + 1 < map->elements; at += 2) {
        emb_bytes name = emb_reply_bytes(map->element[at]);
        bool adds = at >= counters_at || emb_bytes_is(name, "maxrows");
        long long *total = &map->element[at + 1]->integer;
        for (size_t i = 1; i < split->fanout.count && (adds || emb_bytes_is(name, "step")); i++) {
            const redisReply *part =
                emb_map_field(split->fanout.errands[i].request.reply, name.data);
            if (part && !adds)
                *total = EMB_MAX(*total, part->integer);
            else if (part && __builtin_add_overflow(*total, part->integer, total))
                *total = INT64_MAX;
        }
    }
    return emb_split_adopt(split, split->fanout.errands);
}

emb_status emb_split_drop(emb_split *split, emb_bytes table, size_t first, size_t end)
{
    emb_draft draft;
    split->partitions = end;
    emb_draft_on_key(&draft, "EMB.DROP");
    if (first + 1 < end)
        EMB_TRY(emb_split_run_on(split, table, first + 1, end, &draft, true));
    return first < end ? emb_split_run_on(split, table, first, first + 1, &draft, true) : EMB_OK;
}

static emb_status drop(emb_split *split)
{
    size_t partitions;
    EMB_TRY(emb_split_count(split, split->words[1], &partitions));
    if (!partitions)
        EMB_TRY(find_remains(split, split->words[1], &partitions));
    EMB_TRY(emb_split_drop(split, split->words[1], 0, partitions));
    return emb_split_answer(split, partitions ? ":1\r\n" : ":0\r\n");
}

static emb_status adopt(emb_split *split)
{
    split->request->repeatable = true;
    return emb_split_pass_on(split);
}

const emb_route emb_table_routes[] = {
    {"EMB.CREATE", 2, .writes = true, .is_whole = true, .plan = create},
    {"EMB.ALTER", 2, .writes = true, .is_whole = true, .plan = alter},
    {"EMB.INFO", 2, .plan = plan_info, .join = join_info},
    {"EMB.DROP", 2, .writes = true, .is_whole = true, .plan = drop},
    {"EMB.RENAME", 3, .writes = true, .is_whole = true, .plan = emb_plan_rename},
    /* These three are given a partition's key. */
    {"EMB.OUTLINE", 2, .is_whole = true, .plan = emb_split_pass_on},
    {"EMB.PIECE", 3, .is_whole = true, .plan = emb_split_pass_on},
    {"EMB.ADOPT", 3, .writes = true, .is_whole = true, .plan = adopt},
    {0},
};
