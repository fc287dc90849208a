/* Takes writes to rows through their locks, their plans and the journal. */
#include <stdlib.h>

#include "store/plan.h"

static emb_status prepare(emb_session *session, emb_table *table, const emb_record *record,
                          emb_plan *plan)
{
    *plan = (emb_plan){.session = session, .table = table, .record = *record};
    plan->record.table = table->number;
    EMB_TRY(emb_batch_prepare(session, table, record, &plan->batch));
    plan->hits = emb_scratch_take(&session->scratch, plan->batch.ids.count, sizeof *plan->hits,
                                  &session->error);
    return plan->hits ? EMB_OK : EMB_OOM;
}

static bool is_journalled(const emb_plan *plan)
{
    bool is_draft = plan->table->name[0] == '\0';
    return !plan->is_idle && !is_draft;
}

/* Several records go into the journal as one, which a crash cannot cut in two. */
static emb_status journal(emb_session *session, const emb_plan *plans, size_t count)
{
    const emb_record *records[EMB_MAX_MEMBERS];
    size_t record_count = 0;
    for (const emb_plan *plan = plans; plan < plans + count; plan++) {
        if (plan->is_idle)
            session->journal_position = EMB_JOURNAL_END;
        if (is_journalled(plan))
            records[record_count++] = &plan->record;
    }
    if (record_count <= 1)
        return record_count ? emb_store_journal(session, *records) : EMB_OK;
    emb_record group;
    EMB_TRY(emb_group_make(records, record_count, &session->scratch, &group, &session->error));
    return emb_store_journal(session, &group);
}

/* The plans are in the order of their tables' numbers, which is the order of their locks. */
static emb_status carry_out(emb_session *session, emb_plan *plans, size_t count)
{
    emb_status status = EMB_OK;
    size_t locked = 0;
    emb_store_enter(session);
    for (; locked < count && status == EMB_OK; locked++) {
        status = emb_table_lock_to_write(session, plans[locked].table);
        if (status == EMB_OK)
            status = emb_plan_make(&plans[locked]);
    }
    if (status == EMB_OK)
        status = journal(session, plans, count);
    for (size_t i = 0; i < locked; i++) {
        if (status == EMB_OK)
            emb_plan_apply(&plans[i]);
        else
            emb_plan_abandon(&plans[i]);
        emb_table_unlock(plans[i].table);
    }
    emb_store_leave(session);
    return status;
}

emb_status emb_table_write(emb_session *session, emb_table *table, const emb_record *record,
                           int64_t *result)
{
    emb_plan plan;
    EMB_TRY(prepare(session, table, record, &plan));
    EMB_TRY(carry_out(session, &plan, 1));
    *result = plan.result;
    return EMB_OK;
}

static int by_table_number(const void *one, const void *other)
{
    uint64_t first = ((const emb_plan *)one)->record.table;
    uint64_t second = ((const emb_plan *)other)->record.table;
    return (first > second) - (first < second);
}

emb_status emb_store_write(emb_session *session, emb_write *writes, size_t count)
{
    if (count > EMB_MAX_MEMBERS)
        return emb_fail(&session->error, EMB_ERR, "expected writes to at most %d tables, got %zu",
                        EMB_MAX_MEMBERS, count);
    emb_plan *plans = emb_scratch_take(&session->scratch, count, sizeof *plans, &session->error);
    if (!plans)
        return EMB_OOM;
    for (size_t i = 0; i < count; i++)
        EMB_TRY(prepare(session, writes[i].table, &writes[i].record, &plans[i]));
    qsort(plans, count, sizeof *plans, by_table_number);
    for (size_t i = 1; i < count; i++)
        if (plans[i].table == plans[i - 1].table)
            return emb_fail(&session->error, EMB_ERR, "expected one write for each table, got two");
    EMB_TRY(carry_out(session, plans, count));
    for (size_t i = 0; i < count; i++) {
        const emb_plan key = {.record.table = writes[i].table->number};
        const emb_plan *plan = bsearch(&key, plans, count, sizeof *plans, by_table_number);
        writes[i].result = plan->result;
    }
    return EMB_OK;
}

emb_status emb_table_expect(emb_session *session, emb_table *table, size_t rows)
{
    emb_table_lock(session, table);
    emb_status status = emb_index_reserve(table, EMB_MIN(rows, EMB_NO_ROW), &session->error);
    emb_table_unlock(table);
    return status;
}
