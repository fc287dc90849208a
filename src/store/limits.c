/* What ADMIT, MAXROWS, EVICT and TTL need outside a write: changes to them, and sweeps. */
#include <inttypes.h>

#include "store/table.h"

emb_status emb_table_time_record(emb_table *table, emb_record *record, int64_t *time_ns,
                                 emb_error *error)
{
    if (!record->parts[EMB_PART_TIME].data)
        *time_ns = emb_ages_now(table);
    EMB_TRY(emb_record_read(record, EMB_PART_TIME, time_ns, sizeof *time_ns, error));
    if (*time_ns < 1 || *time_ns > EMB_END_OF_TIME_NS)
        return emb_fail(error, EMB_ERR, "expected a time from 1 to 2^62, got %" PRId64, *time_ns);
    record->parts[EMB_PART_TIME] = (emb_bytes){(const char *)time_ns, sizeof *time_ns};
    return EMB_OK;
}

void emb_table_announce_limits(emb_table *table)
{
    const emb_limits *limits = &table->spec.limits;
    table->descriptor->creation = limits->admit                        ? EMB_CREATE_NOTHING
                                  : limits->eviction != EMB_EVICT_NONE ? EMB_CREATE_EVICTING
                                                                       : EMB_CREATE_MISSING;
    table->is_swept = emb_keeps_stamps(limits);
}

static emb_status alter_locked(emb_session *session, emb_table *table, emb_record record)
{
    emb_error *error = &session->error;
    const emb_limits before = table->spec.limits;
    emb_spec spec;
    int64_t time_ns = 0;
    EMB_TRY(emb_spec_alter(record.parts[EMB_PART_OPTIONS], &table->spec, &spec, error));
    if (emb_keeps_stamps(&spec.limits)) {
        if (spec.limits.eviction != before.eviction || spec.limits.ttl_s != before.ttl_s)
            emb_session_will_block(session);
        EMB_TRY(emb_table_time_record(table, &record, &time_ns, error));
        EMB_TRY(emb_ages_reserve(table, &spec.limits, 0, error));
    }
    EMB_TRY(emb_store_journal(session, &record));

    table->spec = spec;
    table->version++;
    table->lens.shape.recipe = spec.recipe;
    emb_ages_adopt(table, &before, time_ns);
    if (!spec.limits.admit)
        emb_admission_free(table, &table->admission);
    emb_table_announce_limits(table);
    emb_table_show(table);
    return EMB_OK;
}

emb_status emb_table_alter(emb_session *session, emb_table *table, const emb_record *record)
{
    emb_record numbered = *record;
    numbered.table = table->number;
    emb_table_lock(session, table);
    emb_status status = alter_locked(session, table, numbered);
    emb_ages_shed(table, &table->spec.limits);
    emb_table_unlock(table);
    return status;
}

bool emb_table_sweep(emb_session *session, emb_table *table)
{
    if (!table->is_swept)
        return false;
    /* A scratch of its own, so that any number of sweeps takes the memory of one. */
    emb_scratch outer = session->scratch;
    session->scratch = (emb_scratch){.allocator = NULL};
    int64_t removed = 0;
    emb_status status =
        emb_table_write(session, table, &(emb_record){.kind = EMB_RECORD_SWEEP}, &removed);
    emb_scratch_release(&session->scratch);
    session->scratch = outer;
    return status == EMB_OK && removed == EMB_SWEEP_ROWS;
}

bool emb_store_sweep(emb_session *session)
{
    emb_table **tables;
    size_t count;
    bool has_more = false;
    if (emb_store_list(session, &tables, &count) != EMB_OK)
        return false;
    for (size_t i = 0; i < count; i++) {
        has_more |= emb_table_sweep(session, tables[i]);
        emb_table_release(tables[i]);
    }
    return has_more;
}
