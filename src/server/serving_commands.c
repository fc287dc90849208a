/* The commands that get a model to its readers: the change feed, and swaps. */
#include <inttypes.h>

#include "base/clock.h"
#include "commands/operands.h"
#include "server/connection.h"
#include "server/registry.h"
#include "store/changes.h"
#include "store/query.h"
#include "store/swap.h"
#include "tensor/literal.h"

enum { USUAL_COUNT = 65536, FIELD_DIGITS = 20, FIELDS = 4 };

/* A cursor is digits, like a scan's: a 1, the fields of a bookmark, and how it stands. */
enum { CURSOR_BYTES = 1 + FIELDS * FIELD_DIGITS + 1 };

#define LARGEST_REPLY_BYTES (64 * EMB_MIB)

static const emb_param cursor = {.name = "cursor"};
static const emb_param count = {.name = "n",
                                .token = "COUNT",
                                .type = EMB_PARAM_INTEGER,
                                .optional = true,
                                .summary = "The most ids in the reply; 65,536 unless given."};
static const emb_param tables = {.name = "table", .type = EMB_PARAM_KEY, .multiple = true};
static const emb_param pairs = {.name = "from to", .type = EMB_PARAM_KEY, .multiple = true};
static const emb_param late_count = {.name = "commands", .type = EMB_PARAM_INTEGER};
static const emb_param late_age = {.name = "microseconds", .type = EMB_PARAM_INTEGER};

static emb_status parse_cursor(emb_bytes text, emb_bookmark *bookmark, emb_error *error)
{
    int64_t fields[FIELDS] = {0};
    bool is_start = emb_bytes_is(text, "0");
    bool is_ours = text.size == CURSOR_BYTES;
    for (size_t i = 0; is_ours && i < FIELDS; i++)
        is_ours = emb_id_parse((emb_bytes){text.data + 1 + i * FIELD_DIGITS, FIELD_DIGITS},
                               &fields[i], error) == EMB_OK;
    if (!is_start && !(is_ours && fields[0]))
        return emb_fail(error, EMB_ERR, "expected 0 or a cursor that EMB.CHANGES gave, got %s",
                        EMB_QUOTE(text));
    *bookmark = (emb_bookmark){(uint64_t)fields[0], (uint64_t)fields[1], (uint64_t)fields[2],
                               (uint64_t)fields[3]};
    return EMB_OK;
}

static void reply_cursor(emb_reply *reply, const emb_bookmark *at, bool is_current)
{
    char text[CURSOR_BYTES + 1];
    (void)snprintf(text, sizeof text, "1%020" PRIu64 "%020" PRIu64 "%020" PRIu64 "%020" PRIu64 "%c",
                   at->table, at->position, at->round_end, at->scan,
                   at->scan     ? '2'
                   : is_current ? '0'
                                : '1');
    emb_reply_text(reply, text);
}

static void reply_blob(emb_reply *reply, const void *data, size_t items, size_t item_bytes)
{
    emb_reply_bulk(reply, (emb_bytes){items ? data : "", items * item_bytes});
}

static emb_status changes(emb_call *call)
{
    emb_error *error = &call->session->error;
    const emb_row_recipe *recipe = &emb_table_created(call->table)->recipe;
    emb_bookmark bookmark;
    emb_dtype dtype;
    int64_t asked = USUAL_COUNT;
    EMB_TRY(parse_cursor(emb_arg(call, &cursor), &bookmark, error));
    EMB_TRY(emb_arg_integer(call, &count, 1, INT64_MAX, &asked));
    EMB_TRY(emb_arg_dtype(call, emb_dtypes[recipe->dtype].wire, false, &dtype));

    size_t row_bytes = emb_row_bytes(dtype, recipe->dim);
    size_t id_bytes =
        sizeof(int64_t) + EMB_MAX(row_bytes, emb_row_bytes(recipe->dtype, recipe->dim));
    size_t most = EMB_MIN((size_t)asked, LARGEST_REPLY_BYTES / id_bytes);
    most = emb_call_fit_page(call, most, id_bytes);
    size_t rows = emb_table_counter(call->table, EMB_COUNT_ROWS);
    emb_call_expect_work(call, EMB_MIN(most, rows), recipe->dim, false);

    emb_delta delta;
    EMB_TRY(emb_table_changes(call->session, call->table, &bookmark, most, &delta));
    EMB_TRY(emb_call_convert(call, &delta.rows, dtype));
    emb_reply_array(call->reply, 4);
    reply_cursor(call->reply, &bookmark, delta.is_current);
    reply_blob(call->reply, delta.ids.at, delta.ids.count, sizeof(int64_t));
    reply_blob(call->reply, delta.rows.data, delta.rows.count, row_bytes);
    reply_blob(call->reply, delta.deleted.at, delta.deleted.count, sizeof(int64_t));
    return EMB_OK;
}

static emb_status version(emb_call *call)
{
    emb_span names = emb_arg_span(call, &tables);
    emb_version *versions = emb_call_take(call, names.count, sizeof *versions);
    if (!versions)
        return EMB_OOM;
    EMB_TRY(emb_store_versions(call->session, names.words, names.count, versions));
    emb_reply_array(call->reply, names.count);
    for (size_t i = 0; i < names.count; i++) {
        emb_reply_array(call->reply, 2);
        emb_reply_integer(call->reply, (int64_t)versions[i].instance);
        emb_reply_integer(call->reply, (int64_t)versions[i].writes);
    }
    return EMB_OK;
}

static emb_status swap_in(emb_call *call)
{
    emb_span names = emb_arg_span(call, &pairs);
    for (size_t i = 1; i < names.count; i += 2)
        EMB_TRY(emb_call_check_new_name(call, names.words[i]));
    EMB_TRY(emb_store_swap(call->session, names.words, names.count));
    return emb_reply_ok(call->reply);
}

static emb_status resending(emb_call *call)
{
    int64_t commands = 0;
    int64_t age_us = 0;
    EMB_TRY(emb_arg_integer(call, &late_count, 0, INT64_MAX, &commands));
    EMB_TRY(emb_arg_integer(call, &late_age, 0, INT64_MAX / 2, &age_us));
    /* Counted from the previous reply, so that time on the wire errs towards refusing. */
    emb_connection *connection = emb_caller(call);
    int64_t replied_us = emb_clock_unix_us() - (emb_clock_us() - connection->last_active_us);
    connection->late_count = commands;
    connection->late_sent_us = EMB_MAX(replied_us - age_us, 1);
    return emb_reply_ok(call->reply);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.CHANGES",
     .run = changes,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &cursor, &count, &emb_param_as),
     .summary = "Read the rows written since a cursor, and the ids deleted or evicted.",
     .details = "From the cursor 0, every row counts as written. The next cursor ends in 2 while "
                "that first copy is under way, in 1 while more changes wait, and in 0 once the "
                "reply was up to date. A cursor that is too old, or from before a restore, a swap "
                "or a restart, gets the error `RESYNC`.",
     .reply = "`[cursor, ids, rows, deleted ids]`, as blobs"},
    {.name = "EMB.SWAPIN",
     .run = swap_in,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&pairs),
     .summary = "Rename several tables and drop those that had the names, all or none.",
     .details = "Each takes over the `ONCE` marks of the table that it replaces.",
     .reply = "`OK`"},
    {.name = "EMB.RESENDING",
     .run = resending,
     .flags = EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&late_count, &late_age),
     .summary = "Say that the connection's next commands were first sent up to that long ago.",
     .details = "A write with `ONCE` among them is refused if its table has been restored or "
                "swapped since, unless it had been applied. libembstore sends this when it "
                "reconnects.",
     .reply = "`OK`"},
    {.name = "EMB.VERSION",
     .run = version,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&tables),
     .summary = "Tell which tables the names mean, at one moment.",
     .details = "`instance` changes with a restore, a swap, a rename or a restart, and `writes` "
                "with every other change to the table.",
     .reply = "`[instance, writes]` for each"},
    {0},
};

const emb_command_group emb_serving_commands = {"Changes and swaps", commands};
