/* Rebuilding a table from what an image said. That comes from a file, so nothing is taken on trust.
 */
#include "base/clock.h"
#include "store/table.h"
#include "tensor/literal.h"

const char *emb_outline_field(const emb_outline *outline, const char *name)
{
    for (size_t i = 0; i < outline->field_count; i++)
        if (strcmp(outline->fields[i].name, name) == 0)
            return outline->fields[i].text;
    return NULL;
}

static emb_status text_field(const emb_outline *outline, const char *name, emb_bytes *text,
                             emb_error *error)
{
    const char *found = emb_outline_field(outline, name);
    if (!found)
        return emb_fail(error, EMB_ERR, "the field '%s' is missing", name);
    *text = emb_bytes_of(found);
    return EMB_OK;
}

static emb_status count_field(const emb_outline *outline, const char *name, int64_t least,
                              uint64_t *count, emb_error *error)
{
    emb_bytes text;
    EMB_TRY(text_field(outline, name, &text, error));
    if (emb_integer_parse(text, least, INT64_MAX, (int64_t *)count, error) != EMB_OK)
        return emb_error_prefix(error, "the field '%s'", name);
    return EMB_OK;
}

static emb_status spec_field(const emb_outline *outline, const char *name, emb_spec *spec,
                             emb_error *error)
{
    emb_bytes table_name;
    emb_bytes text;
    EMB_TRY(text_field(outline, "name", &table_name, error));
    EMB_TRY(emb_name_check(table_name, error));
    EMB_TRY(text_field(outline, name, &text, error));
    if (emb_spec_parse(table_name, text, spec, error) != EMB_OK)
        return emb_error_prefix(error, "the field '%s'", name);
    return EMB_OK;
}

static emb_status order_columns(const emb_table *table, emb_outline *outline, emb_error *error)
{
    size_t count = emb_table_saved_columns(table);
    if (outline->column_count != count)
        return emb_fail(error, EMB_ERR, "expected %zu tensors with a row per id, got %zu", count,
                        outline->column_count);
    emb_tensor *columns = outline->columns;
    for (size_t i = 0; i < count; i++) {
        const emb_tensor *wanted = &table->columns[i].tensor;
        size_t at = i;
        while (at < count && strcmp(columns[at].name, wanted->name) != 0)
            at++;
        if (at == count)
            return emb_fail(error, EMB_ERR, "the tensor '%s' is missing", wanted->name);
        emb_tensor found = columns[at];
        columns[at] = columns[i];
        columns[i] = found;
        if (found.dtype != wanted->dtype || found.dim != wanted->dim ||
            found.count != columns[0].count)
            return emb_fail(error, EMB_ERR, "expected '%s' as %s [%zu, %zu], got %s [%zu, %zu]",
                            wanted->name, emb_dtypes[wanted->dtype].name, columns[0].count,
                            wanted->dim, emb_dtypes[found.dtype].name, found.count, found.dim);
    }
    return EMB_OK;
}

static emb_status restore_extra(emb_table *table, const emb_tensor *extra, emb_error *error)
{
    if (strcmp(extra->name, "admission") == 0 && extra->dtype == EMB_I64 &&
        extra->dim == EMB_ADMISSION_WAYS)
        return emb_admission_restore(table, extra, error);
    if (strcmp(extra->name, "once") != 0 || extra->dtype != EMB_I64 ||
        extra->dim != EMB_RECEIPT_WORDS)
        return emb_fail(error, EMB_ERR, "the tensor %s is unknown, or of the wrong shape",
                        EMB_QUOTE(emb_bytes_of(extra->name)));
    for (size_t i = 0; i < extra->count; i++) {
        emb_receipt receipt;
        const emb_receipt *repeat;
        memcpy(&receipt, (const char *)extra->data + i * sizeof receipt, sizeof receipt);
        EMB_TRY(emb_once_check(table, &receipt.mark, &repeat, error));
        emb_once_commit(table, &receipt);
    }
    return EMB_OK;
}

static emb_status restore_clock(emb_table *table, const emb_outline *outline, emb_error *error)
{
    uint64_t clock_ns;
    EMB_TRY(count_field(outline, "clock_ns", 1, &clock_ns, error));
    if (clock_ns > EMB_END_OF_TIME_NS)
        return emb_fail(error, EMB_ERR, "the field 'clock_ns' is beyond 2^62");
    emb_ages_pass(table, (int64_t)clock_ns);
    return EMB_OK;
}

static emb_status furnish(emb_session *session, emb_table *table, emb_outline *outline)
{
    emb_error *error = &session->error;
    emb_spec created;
    EMB_TRY(spec_field(outline, "created", &created, error));
    const emb_row_recipe *recipe = &table->spec.recipe;
    if (created.recipe.dim != recipe->dim || created.recipe.dtype != recipe->dtype ||
        created.optimizer.kind != table->spec.optimizer.kind)
        return emb_fail(error, EMB_ERR, "the fields 'created' and 'options' disagree");
    table->created = created;

    emb_bytes source;
    EMB_TRY(text_field(outline, "source", &source, error));
    emb_table_set_source(table, source.data);
    EMB_TRY(count_field(outline, "updates", 0, &table->updates, error));
    uint64_t swapped_us = 0;
    if (emb_outline_field(outline, "swapped_us"))
        EMB_TRY(count_field(outline, "swapped_us", 1, &swapped_us, error));
    /* It may be from a machine whose clock is ahead. */
    table->swapped_us = EMB_MIN((int64_t)swapped_us, emb_clock_unix_us());
    if (emb_keeps_stamps(&table->spec.limits))
        EMB_TRY(restore_clock(table, outline, error));
    EMB_TRY(order_columns(table, outline, error));
    for (size_t i = 0; i < outline->extra_count; i++)
        EMB_TRY(restore_extra(table, &outline->extras[i], error));
    return emb_table_expect(session, table, outline->columns[EMB_COLUMN_IDS].count);
}

emb_status emb_restore_begin(emb_session *session, emb_outline *outline, bool renumber,
                             emb_table **table)
{
    emb_spec spec;
    uint64_t number;
    emb_table *draft;
    EMB_TRY(spec_field(outline, "options", &spec, &session->error));
    EMB_TRY(count_field(outline, "number", 1, &number, &session->error));
    EMB_TRY(emb_store_draft(session, &spec, renumber ? 0 : number, &draft));
    emb_status status = furnish(session, draft, outline);
    if (status == EMB_OK)
        *table = draft;
    else
        emb_table_release(draft);
    return status;
}

emb_status emb_restore_rows(emb_session *session, emb_table *table, const emb_piece *piece)
{
    /* In the order of the columns, of which only the state may be left out. */
    static const emb_part parts[EMB_MAX_TENSORS] = {EMB_PART_IDS, EMB_PART_VALUES, EMB_PART_STATE,
                                                    EMB_PART_STAMPS, EMB_PART_WRITES};
    bool lacks_state = table->column_count == EMB_COLUMN_STATE;
    emb_record record = {.kind = EMB_RECORD_SET,
                         .dtype = table->spec.recipe.dtype,
                         .parts[EMB_PART_STAMPS] = {"", 0}};
    for (size_t i = 0; i < emb_table_saved_columns(table); i++) {
        emb_part part = parts[i + (lacks_state && i >= EMB_COLUMN_STATE)];
        record.parts[part] = (emb_bytes){piece->columns[i], piece->count * table->columns[i].bytes};
    }
    int64_t result;
    return emb_table_write(session, table, &record, &result);
}

void emb_table_set_origin(emb_session *session, emb_table *table, uint64_t origin)
{
    emb_table_lock(session, table);
    table->origin = origin + table->version;
    emb_table_unlock(table);
}

bool emb_table_is_as_restored(emb_session *session, emb_table *table, uint64_t origin)
{
    emb_table_lock(session, table);
    bool is_same = table->origin == origin + table->version;
    emb_table_unlock(table);
    return is_same;
}
