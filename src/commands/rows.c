/* The commands on rows. */
#include "commands/groups.h"
#include "commands/operands.h"
#include "store/query.h"
#include "tensor/literal.h"

/* A long reply is gathered and sent in pieces that stay in the cache. Each is just short of four
 * of loopback's segments, since a few bytes more would cost as much as a whole fifth. */
enum { PIECE_BYTES = 255 * 1024, SCAN_ROWS = 10 };

static const emb_param missing_init = {.name = "init", .token = "INIT", .type = EMB_PARAM_TOKEN};
static const emb_param missing_zeros = {.name = "zeros", .token = "ZEROS", .type = EMB_PARAM_TOKEN};
static const emb_param missing = {
    .name = "INIT or ZEROS",
    .token = "MISSING",
    .type = EMB_PARAM_ONEOF,
    .optional = true,
    .children = EMB_PARAMS(&missing_init, &missing_zeros),
    .summary = "What a missing id reads as; its initial value unless given."};
static const emb_param state = {
    .name = "state",
    .token = "STATE",
    .optional = true,
    .summary = "The optimizer's state for each id, packed as `EMB.SCAN ... WITHSTATE` gives it."};
static const emb_param cursor = {.name = "cursor", .type = EMB_PARAM_INTEGER};
static const emb_param count = {
    .name = "n",
    .token = "COUNT",
    .type = EMB_PARAM_INTEGER,
    .optional = true,
    .summary = "The most rows to return; 10 unless given. A page shrinks to fit a reply."};
static const emb_param as_blobs = {.name = "blob",
                                   .token = "BLOB",
                                   .type = EMB_PARAM_TOKEN,
                                   .optional = true,
                                   .summary = "Returns the ids and the rows packed."};
static const emb_param with_state = {.name = "withstate",
                                     .token = "WITHSTATE",
                                     .type = EMB_PARAM_TOKEN,
                                     .optional = true,
                                     .summary = "With `BLOB`, adds the optimizer's state."};

static const emb_param accepted_dtype = {.name = "dtype"};
static const emb_param accepted_dim = {.name = "dim", .type = EMB_PARAM_INTEGER};
static const emb_param accepted = {
    .name = "accept",
    .token = "ACCEPT",
    .type = EMB_PARAM_BLOCK,
    .optional = true,
    .children = EMB_PARAMS(&accepted_dtype, &accepted_dim),
    .summary =
        "With `BLOB`: a table of this dtype sends its rows as they are stored, whatever `AS` "
        "says. A table of another dim is an error, so the reply's length tells which came."};

static const emb_row_recipe *recipe_of(const emb_call *call)
{
    return &emb_table_created(call->table)->recipe;
}

/* The dtype that a read's rows travel in. */
static emb_status choose_dtype(emb_call *call, bool as_text, emb_dtype *dtype)
{
    emb_error *error = &call->session->error;
    const emb_row_recipe *recipe = recipe_of(call);
    EMB_TRY(emb_arg_dtype(call, emb_dtypes[recipe->dtype].wire, as_text, dtype));
    if (!emb_arg_given(call, &accepted))
        return EMB_OK;
    if (as_text)
        return emb_fail(error, EMB_ERR, "ACCEPT needs BLOB");
    emb_dtype offered;
    int64_t dim = 0;
    if (emb_dtype_parse(emb_arg(call, &accepted_dtype), &offered, error) != EMB_OK ||
        emb_arg_integer(call, &accepted_dim, 1, EMB_MAX_DIM, &dim) != EMB_OK)
        return emb_error_prefix(error, "ACCEPT");
    if ((size_t)dim != recipe->dim)
        return emb_fail(error, EMB_ERR,
                        "expected a table of dim %zu, got one of dim %zu: open it again",
                        (size_t)dim, (size_t)recipe->dim);
    if (offered == recipe->dtype)
        *dtype = offered;
    return EMB_OK;
}

static bool can_fail(emb_call *call, const emb_read *read)
{
    emb_row_recipe recipe = emb_table_recipe(call->session, call->table);
    return !emb_convert_is_total(recipe.dtype, read->dtype) ||
           (read->fill == EMB_FILL_INIT && recipe.init.kind == EMB_INIT_NONE);
}

static emb_status reply_blob(emb_call *call, emb_read *whole)
{
    emb_reply *reply = call->reply;
    size_t row_bytes = emb_row_bytes(whole->dtype, recipe_of(call)->dim);
    size_t piece_rows = whole->ids.count;
    char *out = reply->ops->open_blob(reply, piece_rows * row_bytes, &call->session->error);
    if (!out)
        return call->session->error.code;
    if (piece_rows * row_bytes > PIECE_BYTES && !can_fail(call, whole))
        piece_rows = EMB_MAX(PIECE_BYTES / row_bytes, 1);
    do {
        emb_read piece = {.ids = emb_ids_slice(whole->ids, whole->done, piece_rows),
                          .rows = out,
                          .dtype = whole->dtype,
                          .fill = whole->fill,
                          .found = whole->found ? whole->found + whole->done : NULL};
        EMB_TRY(emb_table_read(call->session, call->table, &piece));
        out = reply->ops->advance(reply, piece.done * row_bytes);
        whole->done += piece.done;
        whole->missing += piece.missing;
    } while (whole->done < whole->ids.count);
    return EMB_OK;
}

static emb_status reply_text(emb_call *call, emb_read *read)
{
    size_t dim = recipe_of(call)->dim;
    EMB_TRY(emb_call_allow_vectors(call, read->ids.count, read->dtype, dim));
    read->rows = emb_call_take(call, read->ids.count, emb_row_bytes(read->dtype, dim));
    if (!read->rows)
        return EMB_OOM;
    EMB_TRY(emb_table_read(call->session, call->table, read));
    return emb_call_reply_vectors(call,
                                  (emb_matrix){read->rows, read->dtype, read->ids.count, dim});
}

static emb_status look_up(emb_call *call, emb_fill fill, bool creates)
{
    bool as_text = !emb_call_is_blob(call);
    emb_read read = {.fill = fill};
    EMB_TRY(choose_dtype(call, as_text, &read.dtype));
    EMB_TRY(emb_arg_ids(call, &read.ids));
    if (creates && !(read.found = emb_call_take(call, read.ids.count, 1)))
        return EMB_OOM;
    emb_call_expect_work(call, read.ids.count, recipe_of(call)->dim, as_text);
    EMB_TRY(as_text ? reply_text(call, &read) : reply_blob(call, &read));
    /* An initial value needs no lock, so the rows are stored last, before the reply is complete. */
    if (creates && call->reply->failure == EMB_OK)
        emb_call_create_missing(call, read.ids, read.found, read.missing);
    return EMB_OK;
}

static emb_status get(emb_call *call)
{
    return look_up(call, EMB_FILL_INIT, true);
}

static emb_status peek(emb_call *call)
{
    return look_up(call, emb_arg_given(call, &missing_zeros) ? EMB_FILL_ZEROS : EMB_FILL_INIT,
                   false);
}

static emb_status exists(emb_call *call)
{
    emb_read read = {0};
    EMB_TRY(emb_arg_ids(call, &read.ids));
    read.found = emb_call_take(call, read.ids.count, 1);
    if (!read.found)
        return EMB_OOM;
    emb_call_expect_work(call, read.ids.count, 0, false);
    EMB_TRY(emb_table_read(call->session, call->table, &read));
    if (emb_call_is_blob(call))
        return emb_reply_bulk(call->reply, (emb_bytes){(const char *)read.found, read.ids.count});
    emb_reply_array(call->reply, read.ids.count);
    for (size_t i = 0; i < read.ids.count; i++)
        emb_reply_integer(call->reply, read.found[i]);
    return EMB_OK;
}

static emb_status write_slices(emb_call *call, emb_record *record, emb_dtype usual)
{
    int64_t result;
    EMB_TRY(emb_arg_dtype(call, usual, !emb_call_is_blob(call), &record->dtype));
    EMB_TRY(emb_arg_slices(call, record));
    EMB_TRY(emb_call_write(call, record, &result));
    return emb_reply_ok(call->reply);
}

static emb_status mset(emb_call *call)
{
    emb_record record = {.kind = EMB_RECORD_SET, .parts[EMB_PART_STATE] = emb_arg(call, &state)};
    return write_slices(call, &record, emb_dtypes[recipe_of(call)->dtype].wire);
}

static emb_status merge(emb_call *call)
{
    /* As text, a count in a u8 table can be lowered by -1. */
    const emb_dtype_info *stored = &emb_dtypes[recipe_of(call)->dtype];
    emb_dtype usual = stored->is_float || !emb_call_is_blob(call) ? stored->work : stored->wire;
    return write_slices(call, &(emb_record){.kind = EMB_RECORD_MERGE}, usual);
}

static emb_status del(emb_call *call)
{
    emb_ids ids;
    EMB_TRY(emb_arg_ids(call, &ids));
    emb_call_expect_work(call, ids.count, 0, false);
    emb_record record = {.kind = EMB_RECORD_DELETE,
                         .parts[EMB_PART_IDS] = {(const char *)ids.at, ids.count * sizeof *ids.at}};
    int64_t existed;
    EMB_TRY(emb_call_write(call, &record, &existed));
    return emb_reply_integer(call->reply, existed);
}

static emb_status reply_scan(emb_call *call, uint64_t next, const emb_piece *piece, emb_matrix rows)
{
    emb_reply *reply = call->reply;
    const emb_packed_i64 *ids = piece->columns[EMB_COLUMN_IDS];
    char digits[EMB_NUMBER_BYTES];
    emb_reply_array(reply, 3 + emb_arg_given(call, &with_state));
    emb_reply_bulk(reply, (emb_bytes){digits, emb_integer_format((int64_t)next, digits)});
    if (!emb_arg_given(call, &as_blobs)) {
        emb_reply_array(reply, rows.count);
        for (size_t i = 0; i < rows.count; i++)
            emb_reply_integer(reply, ids[i]);
        return emb_call_reply_vectors(call, rows);
    }
    emb_reply_bulk(reply, (emb_bytes){(const char *)ids, rows.count * sizeof *ids});
    emb_reply_bulk(reply, (emb_bytes){rows.data, rows.count * emb_row_bytes(rows.dtype, rows.dim)});
    if (emb_arg_given(call, &with_state))
        emb_reply_bulk(reply, (emb_bytes){piece->columns[EMB_COLUMN_STATE],
                                          rows.count * emb_table_state_bytes(call->table)});
    return EMB_OK;
}

static emb_status scan(emb_call *call)
{
    emb_error *error = &call->session->error;
    const emb_row_recipe *recipe = recipe_of(call);
    bool as_text = !emb_arg_given(call, &as_blobs);
    bool wants_state = emb_arg_given(call, &with_state);
    if (as_text && wants_state)
        return emb_fail(error, EMB_ERR, "WITHSTATE needs BLOB");
    int64_t start = 0;
    int64_t asked = SCAN_ROWS;
    emb_dtype dtype;
    EMB_TRY(emb_arg_integer(call, &cursor, 0, INT64_MAX, &start));
    EMB_TRY(emb_arg_integer(call, &count, 1, INT64_MAX, &asked));
    EMB_TRY(choose_dtype(call, as_text, &dtype));

    size_t most = EMB_MIN((size_t)asked, emb_table_counter(call->table, EMB_COUNT_ROWS) + 1);
    size_t row_bytes =
        as_text ? emb_vector_text_bytes(dtype, recipe->dim) : emb_row_bytes(dtype, recipe->dim);
    row_bytes += sizeof(int64_t) + (wants_state ? emb_table_state_bytes(call->table) : 0);
    most = emb_call_fit_page(call, most, row_bytes);
    emb_call_expect_work(call, most, recipe->dim, as_text);

    uint64_t next = (uint64_t)start;
    emb_piece piece;
    EMB_TRY(emb_table_scan(call->session, call->table, &next, most, wants_state, &piece));
    emb_matrix rows = {piece.columns[EMB_COLUMN_VALUES], recipe->dtype, piece.count, recipe->dim};
    EMB_TRY(emb_call_convert(call, &rows, dtype));
    return reply_scan(call, next, &piece, rows);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.GET",
     .run = get,
     .flags = EMB_READS | EMB_CREATES_ROWS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_ids, &emb_param_as, &accepted),
     .summary = "Read rows, creating those that are missing.",
     .details =
         "Where a row may not be stored (no memory, a failed log, a read-only connection), its "
         "initial value is returned all the same, and counted as `skipped`.",
     .reply = "the rows in order: an array of text vectors, or one blob"},
    {.name = "EMB.PEEK",
     .run = peek,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_ids, &emb_param_as, &accepted, &missing),
     .summary = "Read rows, creating none.",
     .reply = "as `EMB.GET`"},
    {.name = "EMB.EXISTS",
     .run = exists,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_ids),
     .summary = "Tell which ids have a row.",
     .reply = "1 or 0 for each id: an array, or a blob with a byte each"},
    {.name = "EMB.MSET",
     .run = mset,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_USES_TABLE,
     .params =
         EMB_PARAMS(&emb_param_table, &emb_param_slices, &state, &emb_param_as, &emb_param_once),
     .summary = "Set rows. Of duplicate ids, the last wins.",
     .details = "Without `STATE`, a row's optimizer state is left alone.",
     .reply = "`OK`"},
    {.name = "EMB.MERGE",
     .run = merge,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_slices, &emb_param_as, &emb_param_scale,
                          &emb_param_once),
     .summary = "Add vectors to rows. Duplicate ids add up.",
     .details =
         "A missing row starts from its initial value. For f16 and bf16 tables the vectors are "
         "f32 unless `AS` says otherwise, and sums are rounded stochastically, so that small "
         "updates are not lost. For integer tables, `SCALE` is a whole number.",
     .reply = "`OK`"},
    {.name = "EMB.DEL",
     .run = del,
     .flags = EMB_WRITES | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &emb_param_ids, &emb_param_once),
     .summary = "Delete rows.",
     .details = "Their memory goes to the table's next new rows.",
     .reply = "how many existed"},
    {.name = "EMB.SCAN",
     .run = scan,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &cursor, &count, &as_blobs, &with_state, &emb_param_as,
                          &accepted),
     .summary = "Walk through a table's rows, from cursor 0 until it is 0 again.",
     .details = "A row that exists throughout the scan comes exactly once. After a restart, or a "
                "swap of the table, an old cursor is an error.",
     .reply = "`[cursor, ids, rows]`, and the state with `WITHSTATE`"},
    {0},
};

const emb_command_group emb_row_commands = {"Rows", commands};
