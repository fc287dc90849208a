/* The commands that move a table out of one key and into another, a piece at a time. Unlike
 * EMB.DUMP and EMB.STAGE they keep nothing in a connection, and each may be sent twice, so a move
 * can follow a cluster's redirections. */
#include "commands/operands.h"
#include "module/module.h"
#include "store/query.h"
#include "store/staging.h"
#include "view/partition.h"

enum { PIECE_BYTES = 512 * 1024 };

static const emb_param outline = {.name = "outline"};
static const emb_param cursor = {.name = "cursor", .type = EMB_PARAM_INTEGER};
static const emb_param writes = {.name = "writes", .type = EMB_PARAM_INTEGER};
static const emb_param columns = {.name = "column", .multiple = true};

static emb_status give_outline(emb_call *call)
{
    emb_image *image;
    emb_bytes encoded;
    EMB_TRY(emb_image_begin(call->session, call->table, NULL, NULL, &image));
    emb_status status = emb_module_spell(call->session, *emb_image_outline(image), &encoded);
    emb_image_end(image);
    return status == EMB_OK ? emb_reply_bulk(call->reply, encoded) : status;
}

static emb_status give_piece(emb_call *call)
{
    int64_t start = 0;
    emb_bytes piece[EMB_MAX_TENSORS];
    size_t count;
    EMB_TRY(emb_arg_integer(call, &cursor, 0, INT64_MAX, &start));
    uint64_t next = (uint64_t)start;
    EMB_TRY(emb_table_scan_saved(call->session, call->table, &next, PIECE_BYTES, piece, &count));
    emb_reply_array(call->reply, 1 + count);
    emb_reply_integer(call->reply, (int64_t)next);
    for (size_t i = 0; i < count; i++)
        emb_reply_bulk(call->reply, piece[i]);
    return EMB_OK;
}

/* These writes obey no limit of the table's, and a second one passes for a resend. */
static emb_status check_new(emb_call *call)
{
    emb_bytes key = emb_arg(call, &emb_param_table);
    if (!emb_name_is_new(key))
        return emb_fail(&call->session->error, EMB_ERR,
                        "expected a key that begins with '" EMB_NEW_PREFIX "', got %s",
                        EMB_QUOTE(key));
    return EMB_OK;
}

static emb_status adopt(emb_call *call)
{
    emb_session *session = call->session;
    emb_bytes key = emb_arg(call, &emb_param_table);
    emb_outline decoded;
    emb_bytes encoded;
    emb_table *existing;
    EMB_TRY(check_new(call));
    if (emb_store_find(session, key, &existing) == EMB_OK) {
        emb_table_release(existing);
        return emb_reply_ok(call->reply);
    }
    EMB_TRY(emb_module_decode(session, emb_arg(call, &outline), &decoded, &(size_t){0}));
    EMB_TRY(emb_module_spell(session, decoded, &encoded));
    EMB_TRY(emb_store_adopt(session, key, encoded));
    return emb_reply_ok(call->reply);
}

static emb_status fill(emb_call *call)
{
    emb_span given = emb_arg_span(call, &columns);
    emb_bytes ids = given.words[EMB_COLUMN_IDS];
    emb_read read = {.ids = {(const void *)ids.data, ids.size / sizeof(int64_t)}};
    EMB_TRY(check_new(call));
    EMB_TRY(emb_table_read(call->session, call->table, &read));
    /* That was no client's lookup. */
    emb_table_count(call->table, EMB_COUNT_HITS, read.missing - read.done);
    emb_table_count(call->table, EMB_COUNT_MISSES, -read.missing);
    bool is_resend = read.ids.count && !read.missing;
    if (!is_resend)
        EMB_TRY(emb_staged_add(call->session, call->table, given.words, given.count));
    return emb_reply_integer(call->reply, (int64_t)emb_table_counter(call->table, EMB_COUNT_ROWS));
}

static emb_status retire(emb_call *call)
{
    emb_bytes key = emb_arg(call, &emb_param_table);
    int64_t expected = 0;
    emb_table *table;
    EMB_TRY(emb_arg_integer(call, &writes, 0, INT64_MAX, &expected));
    if (emb_store_find(call->session, key, &table) != EMB_OK)
        return emb_reply_ok(call->reply);
    uint64_t found = emb_table_counter(table, EMB_COUNT_WRITES);
    emb_table_release(table);
    if (found != (uint64_t)expected)
        return emb_fail(&call->session->error, EMB_ERR,
                        "%s was written to meanwhile, or changed nodes, and is kept",
                        EMB_QUOTE(key));
    EMB_TRY(emb_store_drop(call->session, key));
    return emb_reply_ok(call->reply);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.OUTLINE",
     .run = give_outline,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table),
     .summary = "Read all that a table holds besides its rows, as a blob."},
    {.name = "EMB.PIECE",
     .run = give_piece,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &cursor),
     .summary = "Read the next cursor, and some rows as a blob for each of the outline's columns."},
    {.name = "EMB.ADOPT",
     .run = adopt,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY,
     .params = EMB_PARAMS(&emb_param_table, &outline),
     .summary = "Create an empty table from an outline, unless the key has one."},
    {.name = "EMB.FILL",
     .run = fill,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &columns),
     .summary = "Add a piece to such a table, unless it has those rows, and count all its rows."},
    {.name = "EMB.RETIRE",
     .run = retire,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&emb_param_table, &writes),
     .summary = "Drop a table that has been copied, unless its count of writes is another."},
    {0},
};

const emb_command_group emb_transfer_commands = {"Moving a partition", commands};
