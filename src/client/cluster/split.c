#include "client/cluster/split.h"

void *emb_split_take(emb_split *split, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&split->request->memory, count, item_bytes, split->error);
}

emb_bytes emb_split_number(emb_split *split, int64_t number)
{
    char *digits = emb_split_take(split, EMB_NUMBER_BYTES, 1);
    return digits ? (emb_bytes){digits, emb_integer_format(number, digits)} : EMB_WORD("");
}

emb_bytes emb_split_key(emb_split *split, emb_bytes table, size_t partition)
{
    char *key = emb_split_take(split, table.size + EMB_KEY_EXTRA_BYTES, 1);
    return key ? emb_partition_key(table, partition, key) : EMB_WORD("");
}

void emb_draft_begin(emb_draft *draft, const emb_split *split)
{
    draft->count = split->word_count;
    memcpy(draft->words, split->words, draft->count * sizeof *draft->words);
}

size_t emb_split_option(const emb_split *split, size_t first, const char *keyword)
{
    for (size_t at = first; at + 1 < split->word_count;) {
        emb_bytes word = split->words[at++];
        if (emb_bytes_is(word, keyword))
            return at;
        bool takes_two = emb_bytes_is(word, "ONCE") || emb_bytes_is(word, "ACCEPT");
        at += takes_two ? 2 : !emb_bytes_is(word, "PEEK");
    }
    return 0;
}

emb_status emb_split_begin(emb_split *split, size_t most)
{
    split->fanout.writes = split->route->writes;
    split->fanout.repeatable =
        split->request->repeatable || (split->route->name && !split->route->writes);
    return emb_fanout_begin(&split->fanout, most, split->error);
}

emb_status emb_split_add(emb_split *split, emb_bytes table, size_t partition, emb_draft *draft,
                         emb_errand **errand)
{
    emb_errand *added;
    draft->words[1] = emb_split_key(split, table, partition);
    if (split->error->code == EMB_OOM)
        return EMB_OOM;
    EMB_TRY(emb_fanout_add(&split->fanout, emb_key_slot(draft->words[1]), draft->words,
                           draft->count, &added, split->error));
    added->partition = partition;
    if (errand)
        *errand = added;
    return EMB_OK;
}

emb_status emb_split_add_checked(emb_split *split, size_t partition, emb_draft *draft,
                                 emb_errand **errand)
{
    char digits[EMB_NUMBER_BYTES];
    draft->words[draft->count++] = EMB_WORD("PARTITIONS");
    draft->words[draft->count++] =
        (emb_bytes){digits, emb_integer_format((int64_t)split->partitions, digits)};
    emb_status status = emb_split_add(split, split->words[1], partition, draft, errand);
    draft->count -= 2;
    return status;
}

/* Puts "partitions 1, 4 of 8 failed" and so on before the message. */
static void name_failures(emb_split *split, size_t failures)
{
    const emb_fanout *fanout = &split->fanout;
    char list[160];
    size_t used = 0;
    for (size_t i = 0; i < fanout->count && used < sizeof list - 16; i++)
        if (fanout->errands[i].request.error.code != EMB_OK)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%zu", used ? ", " : "",
                                     fanout->errands[i].partition);
    bool is_partial = fanout->writes && failures < fanout->count;
    (void)emb_error_prefix(split->error, "partition%s %.*s%s of %zu failed%s",
                           failures > 1 ? "s" : "", (int)used, list,
                           used < sizeof list - 16 ? "" : " ...", split->partitions,
                           is_partial ? ", and the others were written" : "");
}

emb_status emb_split_outcome(emb_split *split)
{
    const emb_fanout *fanout = &split->fanout;
    const emb_errand *worst = NULL;
    size_t failures = 0;
    for (size_t i = 0; i < fanout->count; i++) {
        const emb_errand *errand = &fanout->errands[i];
        if (errand->request.error.code == EMB_OK)
            continue;
        failures++;
        if (!worst || errand->in_doubt > worst->in_doubt)
            worst = errand;
    }
    if (!worst)
        return EMB_OK;
    *split->error = worst->request.error;
    /* Any other code would promise that this partition did not change. */
    if (fanout->writes && worst->in_doubt && split->error->code != EMB_TIMEOUT)
        split->error->code = EMB_IO;
    /* If all refuse alike, the fault is the command's. */
    if (split->partitions && (failures < split->partitions || !worst->request.reply))
        name_failures(split, failures);
    return split->error->code;
}

emb_status emb_split_run(emb_split *split)
{
    emb_fanout_send(&split->fanout, &split->deadline);
    emb_fanout_finish(&split->fanout, &split->deadline);
    return emb_split_outcome(split);
}

emb_status emb_split_run_on(emb_split *split, emb_bytes table, size_t first, size_t end,
                            emb_draft *draft, bool writes)
{
    EMB_TRY(emb_split_begin(split, end - first));
    split->fanout.writes = writes;
    split->fanout.repeatable |= !writes;
    for (size_t partition = first; partition < end; partition++)
        EMB_TRY(emb_split_add(split, table, partition, draft, NULL));
    return emb_split_run(split);
}

emb_draft *emb_draft_on_key(emb_draft *draft, const char *command)
{
    draft->words[0] = emb_bytes_of(command);
    draft->count = 2;
    return draft;
}
