/* EMB.RENAME. Another name means other slots, so the table is copied through here, under a new name
 * beside its destination. Only when all of it is there do the nodes swap it in. */
#include <inttypes.h>

#include "client/cluster/tables.h"

enum { FROM_AT = 1, TO_AT = 2, MOST_COLUMNS = 8 };

/* Counts the partitions of the table that has the name now. */
static emb_status check_destination(emb_split *split, size_t *replaced)
{
    EMB_TRY(emb_split_count(split, split->words[TO_AT], replaced));
    if (*replaced && split->word_count == TO_AT + 1)
        return emb_fail(split->error, EMB_ERR, "a table named %s exists; add REPLACE to drop it",
                        EMB_QUOTE(split->words[TO_AT]));
    return EMB_OK;
}

/* One of EMB.INFO's counters, for each of a table's partitions. */
static emb_status read_counter(emb_split *split, emb_bytes table, size_t partitions,
                               const char *counter, int64_t **each)
{
    emb_draft draft;
    split->partitions = partitions;
    if (!(*each = emb_split_take(split, partitions, sizeof **each)))
        return EMB_OOM;
    EMB_TRY(
        emb_split_run_on(split, table, 0, partitions, emb_draft_on_key(&draft, "EMB.INFO"), false));
    for (size_t i = 0; i < partitions; i++) {
        const redisReply *part = emb_map_field(split->fanout.errands[i].request.reply, counter);
        (*each)[i] = part ? part->integer : 0;
    }
    return EMB_OK;
}

/* A write that the copy may lack would be dropped with the source. */
static emb_status check_source(emb_split *split, size_t partitions, const int64_t *writes_before)
{
    int64_t *writes;
    EMB_TRY(read_counter(split, split->words[FROM_AT], partitions, "writes", &writes));
    if (memcmp(writes, writes_before, partitions * sizeof *writes) != 0)
        return emb_fail(split->error, EMB_ERR,
                        "%s was written to meanwhile, or changed nodes: stop its writers first",
                        EMB_QUOTE(split->words[FROM_AT]));
    return EMB_OK;
}

/* Each partition makes that check once more, in the command that drops it. */
static emb_status retire(emb_split *split, size_t first, size_t end, const int64_t *writes)
{
    EMB_TRY(emb_split_begin(split, end - first));
    for (size_t partition = first; partition < end; partition++) {
        emb_draft draft = {
            {EMB_WORD("EMB.RETIRE"), [2] = emb_split_number(split, writes[partition])}, 3};
        EMB_TRY(emb_split_add(split, split->words[FROM_AT], partition, &draft, NULL));
    }
    return emb_split_run(split);
}

static emb_status check_copy(emb_split *split, emb_bytes copy, size_t partitions, uint64_t sent)
{
    int64_t *each;
    uint64_t rows = 0;
    EMB_TRY(read_counter(split, copy, partitions, "rows", &each));
    for (size_t i = 0; i < partitions; i++)
        rows += (uint64_t)each[i];
    if (rows != sent)
        return emb_fail(split->error, EMB_ERR,
                        "expected the copy to have %" PRIu64 " rows, got %" PRIu64
                        ": a writer or a failover came between",
                        sent, rows);
    return EMB_OK;
}

static emb_status copy_outline(emb_split *split, emb_bytes copy, size_t partition)
{
    emb_draft draft;
    EMB_TRY(emb_split_run_on(split, split->words[FROM_AT], partition, partition + 1,
                             emb_draft_on_key(&draft, "EMB.OUTLINE"), false));
    redisReply *outline = emb_errand_take_reply(split->fanout.errands);
    emb_draft_on_key(&draft, "EMB.ADOPT");
    draft.words[draft.count++] = emb_reply_bytes(outline);
    emb_status status = emb_split_run_on(split, copy, partition, partition + 1, &draft, true);
    freeReplyObject(outline);
    return status;
}

static emb_status copy_piece(emb_split *split, emb_bytes copy, size_t partition, int64_t *cursor,
                             uint64_t *rows)
{
    emb_draft draft;
    emb_draft_on_key(&draft, "EMB.PIECE");
    draft.words[draft.count++] = emb_split_number(split, *cursor);
    EMB_TRY(
        emb_split_run_on(split, split->words[FROM_AT], partition, partition + 1, &draft, false));
    size_t parts = split->fanout.errands->request.reply->elements;
    if (parts < 2 || parts > 1 + MOST_COLUMNS)
        return emb_fail(split->error, EMB_IO, "expected a cursor and columns from EMB.PIECE");
    redisReply *piece = emb_errand_take_reply(split->fanout.errands);
    *cursor = piece->element[0]->integer;
    *rows += piece->element[1]->len / sizeof(int64_t);
    emb_draft_on_key(&draft, "EMB.FILL");
    for (size_t i = 1; i < parts; i++)
        draft.words[draft.count++] = emb_reply_bytes(piece->element[i]);
    emb_status status = emb_split_run_on(split, copy, partition, partition + 1, &draft, true);
    freeReplyObject(piece);
    return status;
}

static emb_status copy_partition(emb_split *split, emb_bytes copy, size_t partition, uint64_t *rows)
{
    int64_t cursor = 0;
    EMB_TRY(copy_outline(split, copy, partition));
    do {
        emb_fanout_clear(&split->fanout);
        emb_scratch_reset(&split->request->memory);
        emb_split_restart_deadline(split);
        EMB_TRY(copy_piece(split, copy, partition, &cursor, rows));
    } while (cursor);
    return EMB_OK;
}

static emb_status copy_table(emb_split *split, emb_bytes copy, size_t partitions)
{
    uint64_t rows = 0;
    /* A scratch of its own, so that any number of pieces takes the memory of one. */
    emb_scratch outer = split->request->memory;
    split->request->memory = (emb_scratch){0};
    split->partitions = partitions;
    emb_status status = EMB_OK;
    for (size_t partition = 0; partition < partitions && status == EMB_OK; partition++)
        status = copy_partition(split, copy, partition, &rows);
    emb_fanout_clear(&split->fanout);
    emb_scratch_release(&split->request->memory);
    split->request->memory = outer;
    return status == EMB_OK ? check_copy(split, copy, partitions, rows) : status;
}

/* A partition that is gone has been swapped in already, by a resend or an earlier try. */
static emb_status swap_some(emb_split *split, emb_bytes copy, size_t first, size_t end)
{
    emb_draft draft = {{EMB_WORD("EMB.RENAME"), [3] = EMB_WORD("REPLACE")}, 4};
    EMB_TRY(emb_split_begin(split, end - first));
    for (size_t partition = first; partition < end; partition++) {
        draft.words[TO_AT] = emb_split_key(split, split->words[TO_AT], partition);
        EMB_TRY(emb_split_add(split, copy, partition, &draft, NULL));
    }
    (void)emb_split_run(split);
    for (size_t i = 0; i < split->fanout.count; i++)
        if (emb_errand_got(&split->fanout.errands[i], "NOTABLE"))
            split->fanout.errands[i].request.error.code = EMB_OK;
    return emb_split_outcome(split);
}

/* The first partitions go last, so that until the end they tell another try how many there are. */
static emb_status swap(emb_split *split, emb_bytes copy, size_t partitions, size_t replaced)
{
    emb_split_restart_deadline(split);
    split->partitions = partitions;
    EMB_TRY(swap_some(split, copy, 1, partitions));
    EMB_TRY(emb_split_drop(split, split->words[TO_AT], partitions, replaced));
    split->partitions = partitions;
    return swap_some(split, copy, 0, 1);
}

/* Keeps the error that came first. */
static emb_status discard(emb_split *split, emb_bytes copy, size_t partitions)
{
    emb_error cause = *split->error;
    split->error->code = EMB_OK;
    emb_split_restart_deadline(split);
    bool remains = emb_split_drop(split, copy, 0, partitions) != EMB_OK;
    *split->error = cause;
    return remains ? emb_error_prefix(split->error, "drop the copy, '%s'", copy.data) : cause.code;
}

static emb_status move(emb_split *split, size_t partitions)
{
    emb_bytes from = split->words[FROM_AT], to = split->words[TO_AT];
    char name[EMB_KEY_BYTES];
    size_t replaced;
    int64_t *writes;
    EMB_TRY(emb_new_name(to, name, split->error));
    EMB_TRY(read_counter(split, from, partitions, "writes", &writes));
    emb_bytes copy = emb_bytes_of(name);
    if (copy_table(split, copy, partitions) != EMB_OK ||
        check_source(split, partitions, writes) != EMB_OK ||
        check_destination(split, &replaced) != EMB_OK) {
        (void)emb_error_prefix(split->error, "neither table has changed");
        return discard(split, copy, partitions);
    }
    if (swap(split, copy, partitions, replaced) != EMB_OK) {
        (void)emb_error_prefix(split->error,
                               "%s may be part old and part new, and %s is whole: rename it again, "
                               "with REPLACE",
                               EMB_QUOTE(to), EMB_QUOTE(from));
        return discard(split, copy, partitions);
    }
    if (check_source(split, partitions, writes) != EMB_OK)
        return emb_error_prefix(split->error, "%s is now a copy, and %s is kept", EMB_QUOTE(to),
                                EMB_QUOTE(from));
    if (retire(split, 1, partitions, writes) != EMB_OK || retire(split, 0, 1, writes) != EMB_OK)
        return emb_error_prefix(split->error, "%s is now a copy, and part of %s is left",
                                EMB_QUOTE(to), EMB_QUOTE(from));
    return EMB_OK;
}

emb_status emb_plan_rename(emb_split *split)
{
    emb_bytes from = split->words[FROM_AT], to = split->words[TO_AT];
    size_t partitions, replaced;
    if (split->word_count > 4 ||
        (split->word_count == 4 && !emb_bytes_is(split->words[3], "REPLACE")))
        return emb_fail(split->error, EMB_ERR, "expected REPLACE or nothing after the names");
    split->request->repeatable = true;
    EMB_TRY(emb_split_describe(split, from, &partitions));
    EMB_TRY(emb_spread_name_check(to, split->error));
    EMB_TRY(check_destination(split, &replaced));
    if (!emb_bytes_equal(from, to))
        EMB_TRY(emb_bytes_equal(emb_final_name(from), to) ? swap(split, from, partitions, replaced)
                                                          : move(split, partitions));
    return emb_split_answer(split, "+OK\r\n");
}
