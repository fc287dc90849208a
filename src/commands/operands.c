#include "commands/operands.h"

#include "store/query.h"
#include "store/staging.h"
#include "tensor/literal.h"

static const emb_param id = {.name = "id", .type = EMB_PARAM_INTEGER};
static const emb_param vector = {.name = "vector"};
static const emb_param text_ids = {.name = "id", .type = EMB_PARAM_INTEGER, .multiple = true};
static const emb_param text_slices = {
    .name = "id", .type = EMB_PARAM_BLOCK, .multiple = true, .children = EMB_PARAMS(&id, &vector)};
const emb_param emb_param_packed_ids = {.name = "ids"};
static const emb_param packed_rows = {.name = "rows"};
static const emb_param blob_ids = {.name = "blob",
                                   .token = "BLOB",
                                   .type = EMB_PARAM_BLOCK,
                                   .children = EMB_PARAMS(&emb_param_packed_ids)};
static const emb_param blob_slices = {.name = "blob",
                                      .token = "BLOB",
                                      .type = EMB_PARAM_BLOCK,
                                      .children = EMB_PARAMS(&emb_param_packed_ids, &packed_rows)};
static const emb_param writer = {.name = "writer"};
static const emb_param seq = {.name = "seq", .type = EMB_PARAM_INTEGER};

const emb_param emb_param_table = {.name = "table", .type = EMB_PARAM_KEY};
const emb_param emb_param_ids = {
    .name = "ids", .type = EMB_PARAM_ONEOF, .children = EMB_PARAMS(&text_ids, &blob_ids)};
const emb_param emb_param_slices = {
    .name = "slices", .type = EMB_PARAM_ONEOF, .children = EMB_PARAMS(&text_slices, &blob_slices)};
const emb_param emb_param_as = {.name = "dtype",
                                .token = "AS",
                                .optional = true,
                                .summary = "The dtype that the rows travel in."};
const emb_param emb_param_scale = {.name = "x",
                                   .token = "SCALE",
                                   .type = EMB_PARAM_DOUBLE,
                                   .optional = true,
                                   .summary = "Multiplies the vectors."};
const emb_param emb_param_once = {.name = "once",
                                  .token = "ONCE",
                                  .type = EMB_PARAM_BLOCK,
                                  .optional = true,
                                  .children = EMB_PARAMS(&writer, &seq),
                                  .summary = "Makes it safe to send this write again."};

bool emb_call_is_blob(const emb_call *call)
{
    return emb_arg_given(call, &emb_param_packed_ids);
}

void *emb_call_take(emb_call *call, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&call->session->scratch, count, item_bytes, &call->session->error);
}

void emb_call_expect_work(emb_call *call, size_t rows, size_t dim, bool as_text)
{
    /* Rough costs. Letting the event loop go takes some 10 microseconds, so it pays from here on.
     */
    enum { ROW_NS = 25, TEXT_VALUE_NS = 30, VALUES_PER_NS = 2, LONG_NS = 600 * 1000 };
    size_t values_ns = as_text ? dim * TEXT_VALUE_NS : dim / VALUES_PER_NS;
    if (rows * (ROW_NS + values_ns) > LONG_NS)
        emb_session_will_block(call->session);
}

emb_status emb_call_check_new_name(emb_call *call, emb_bytes name)
{
    if (emb_name_is_staged(name))
        return emb_fail(&call->session->error, EMB_ERR,
                        "names that begin with '" EMB_STAGED_PREFIX "' are kept for EMB.STAGE");
    return EMB_OK;
}

emb_status emb_arg_dtype(emb_call *call, emb_dtype usual, bool as_text, emb_dtype *dtype)
{
    emb_error *error = &call->session->error;
    emb_bytes name = emb_arg(call, &emb_param_as);
    *dtype = usual;
    if (name.data && emb_dtype_parse(name, dtype, error) != EMB_OK)
        return emb_error_prefix(error, "AS");
    if (as_text && *dtype == EMB_Q8)
        return emb_fail(error, EMB_ERR, "AS q8 has no text form; use BLOB");
    return EMB_OK;
}

emb_status emb_arg_ids(emb_call *call, emb_ids *ids)
{
    emb_error *error = &call->session->error;
    emb_bytes blob = emb_arg(call, &emb_param_packed_ids);
    if (blob.data) {
        *ids = (emb_ids){(const void *)blob.data, blob.size / sizeof(int64_t)};
        if (blob.size % sizeof(int64_t) != 0)
            return emb_fail(error, EMB_ERR, "expected ids of 8 bytes each, got %zu bytes",
                            blob.size);
        return EMB_OK;
    }
    emb_span words = emb_arg_span(call, &text_ids);
    int64_t *parsed = emb_call_take(call, words.count, sizeof *parsed);
    if (!parsed)
        return EMB_OOM;
    emb_call_expect_work(call, words.count, 1, true);
    for (size_t i = 0; i < words.count; i++)
        EMB_TRY(emb_id_parse(words.words[i], &parsed[i], error));
    *ids = (emb_ids){parsed, words.count};
    return EMB_OK;
}

size_t emb_span_bytes(emb_span span)
{
    size_t bytes = span.count;
    for (size_t i = 0; i < span.count; i++)
        bytes += span.words[i].size;
    return bytes;
}

static bool holds(emb_bytes word, char byte)
{
    return memchr(word.data, byte, word.size) != NULL;
}

emb_status emb_span_next_vector(emb_call *call, emb_span *span, emb_bytes *text)
{
    emb_span pieces = {span->words, 1};
    if (holds(pieces.words[0], '['))
        while (pieces.count < span->count && !holds(pieces.words[pieces.count - 1], ']'))
            pieces.count++;
    *span = (emb_span){span->words + pieces.count, span->count - pieces.count};
    return emb_span_join(call, pieces, text);
}

emb_status emb_span_join(emb_call *call, emb_span pieces, emb_bytes *text)
{
    *text = pieces.words[0];
    if (pieces.count == 1)
        return EMB_OK;

    char *joined = emb_call_take(call, emb_span_bytes(pieces), 1);
    if (!joined)
        return EMB_OOM;
    char *end = joined;
    for (size_t i = 0; i < pieces.count; i++) {
        end = mempcpy(end, pieces.words[i].data, pieces.words[i].size);
        *end++ = ' ';
    }
    *text = (emb_bytes){joined, (size_t)(end - joined) - 1};
    return EMB_OK;
}

static emb_status parse_slices(emb_call *call, emb_span span, size_t dim, emb_record *record)
{
    emb_error *error = &call->session->error;
    size_t row_bytes = emb_row_bytes(record->dtype, dim);
    /* A good vector has a byte or more for each value, so a short request gets little memory. */
    size_t most = EMB_MIN(span.count / 2, emb_span_bytes(span) / dim) + 1;
    int64_t *ids = emb_call_take(call, most, sizeof *ids);
    char *rows = emb_call_take(call, most, row_bytes);
    if (!ids || !rows)
        return EMB_OOM;
    emb_call_expect_work(call, most, dim, true);
    size_t count = 0;
    for (; span.count > 0; count++) {
        emb_bytes id_text = span.words[0];
        span = (emb_span){span.words + 1, span.count - 1};
        EMB_TRY(emb_id_parse(id_text, &ids[count], error));
        if (span.count == 0)
            return emb_fail(error, EMB_ERR, "expected a vector after id %s", EMB_QUOTE(id_text));
        emb_bytes text;
        EMB_TRY(emb_span_next_vector(call, &span, &text));
        if (emb_vector_parse(text, record->dtype, dim, rows + count * row_bytes, error) != EMB_OK)
            return emb_error_prefix(error, "id %lld", (long long)ids[count]);
    }
    record->parts[EMB_PART_IDS] = (emb_bytes){(const char *)ids, count * sizeof *ids};
    record->parts[EMB_PART_VALUES] = (emb_bytes){rows, count * row_bytes};
    return EMB_OK;
}

emb_status emb_arg_slices(emb_call *call, emb_record *record)
{
    size_t dim = emb_table_created(call->table)->recipe.dim;
    if (!emb_call_is_blob(call))
        return parse_slices(call, emb_arg_span(call, &text_slices), dim, record);
    emb_ids ids;
    EMB_TRY(emb_arg_ids(call, &ids));
    emb_call_expect_work(call, ids.count, dim, false);
    record->parts[EMB_PART_IDS] = emb_arg(call, &emb_param_packed_ids);
    record->parts[EMB_PART_VALUES] = emb_arg(call, &packed_rows);
    return EMB_OK;
}

emb_status emb_arg_mark(emb_call *call, const emb_record *sent, emb_mark *mark)
{
    int64_t number = 0;
    EMB_TRY(emb_arg_integer(call, &seq, 0, INT64_MAX, &number));
    *mark = emb_mark_make(emb_arg(call, &writer), number, sent);
    return EMB_OK;
}

emb_status emb_call_write(emb_call *call, emb_record *record, int64_t *result)
{
    emb_record whole = *record;
    double scale = 1;
    EMB_TRY(emb_arg_real(call, &emb_param_scale, &scale));
    if (scale != 1)
        whole.parts[EMB_PART_SCALE] = (emb_bytes){(const char *)&scale, sizeof scale};
    emb_mark mark;
    if (emb_arg_given(call, &emb_param_once)) {
        EMB_TRY(emb_arg_mark(call, &whole, &mark));
        whole.parts[EMB_PART_ONCE] = (emb_bytes){(const char *)&mark, sizeof mark};
    }
    return emb_table_write(call->session, call->table, &whole, result);
}

static emb_ids absent_among(emb_call *call, emb_ids ids, const uint8_t *found, size_t missing)
{
    int64_t *absent = emb_call_take(call, missing + 1, sizeof *absent);
    for (size_t i = 0, count = 0; absent && i < ids.count; i++) {
        absent[count] = ids.at[i];
        count += !found[i];
    }
    return (emb_ids){absent, missing};
}

void emb_call_create_missing(emb_call *call, emb_ids ids, const uint8_t *found, size_t missing)
{
    emb_creation creation = emb_table_creation(call->table);
    if (missing == 0 || creation == EMB_CREATE_NOTHING)
        return;
    if (creation == EMB_CREATE_MISSING)
        ids = absent_among(call, ids, found, missing);
    emb_record record = {.kind = EMB_RECORD_TOUCH,
                         .parts[EMB_PART_IDS] = {(const char *)ids.at, ids.count * sizeof *ids.at}};
    int64_t result;
    if (call->read_only || !ids.at ||
        emb_table_write(call->session, call->table, &record, &result) != EMB_OK)
        emb_table_count(call->table, EMB_COUNT_SKIPPED, missing);
}

emb_status emb_call_allow_vectors(emb_call *call, size_t count, emb_dtype dtype, size_t dim)
{
    return call->reply->ops->allow(call->reply, count * emb_vector_text_bytes(dtype, dim),
                                   &call->session->error);
}

size_t emb_call_fit_page(emb_call *call, size_t most, size_t item_bytes)
{
    emb_error ignored;
    while (most > 1 && call->reply->ops->allow(call->reply, most * item_bytes, &ignored) != EMB_OK)
        most /= 2;
    return most;
}

emb_status emb_call_reply_vectors(emb_call *call, emb_matrix rows)
{
    char *text = emb_call_take(call, emb_vector_text_bytes(rows.dtype, rows.dim), 1);
    if (!text)
        return EMB_OOM;
    emb_reply_array(call->reply, rows.count);
    const char *row = rows.data;
    for (size_t i = 0; i < rows.count && call->reply->failure == EMB_OK; i++) {
        size_t size = emb_vector_format(row, rows.dtype, rows.dim, text);
        emb_reply_bulk(call->reply, (emb_bytes){text, size});
        row += emb_row_bytes(rows.dtype, rows.dim);
    }
    return EMB_OK;
}

emb_status emb_call_convert(emb_call *call, emb_matrix *rows, emb_dtype to)
{
    if (rows->dtype == to)
        return EMB_OK;
    char *converted = emb_call_take(call, rows->count, emb_row_bytes(to, rows->dim));
    if (!converted)
        return EMB_OOM;
    EMB_TRY(emb_matrix_convert(*rows, to, EMB_FRACTIONS_ROUNDED, converted, &call->session->error));
    *rows = (emb_matrix){converted, to, rows->count, rows->dim};
    return EMB_OK;
}
