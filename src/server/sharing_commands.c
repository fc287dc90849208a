/* How libembstore gets at shared memory. */
#include "commands/operands.h"
#include "server/connection.h"
#include "store/query.h"

static const emb_param layout = {.name = "layout", .type = EMB_PARAM_INTEGER};

static emb_status attach(emb_call *call)
{
    emb_connection *connection = emb_caller(call);
    emb_error *error = &call->session->error;
    int64_t version;
    EMB_TRY(emb_arg_integer(call, &layout, 0, INT64_MAX, &version));
    if (!connection->is_unix)
        return emb_fail(error, EMB_ERR, "shared memory is only to be had over the Unix socket");
    if (version != EMB_LAYOUT_VERSION)
        return emb_fail(error, EMB_ERR, "layout: this server has %d, and the client %lld",
                        EMB_LAYOUT_VERSION, (long long)version);
    const emb_arena *arena = connection->server->arena;
    connection->output.passenger = emb_arena_reader_fd(arena);
    return emb_reply_integer(call->reply, (int64_t)emb_arena_region(arena).bytes);
}

static emb_status locate(emb_call *call)
{
    uint64_t offset;
    uint64_t binding;
    EMB_TRY(emb_store_locate(call->session, emb_arg(call, &emb_param_table), &offset, &binding));
    emb_reply_array(call->reply, 2);
    emb_reply_integer(call->reply, (int64_t)offset);
    return emb_reply_integer(call->reply, (int64_t)binding);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.ATTACH",
     .run = attach,
     .flags = EMB_READS | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&layout),
     .summary = "For libembstore: get the shared memory, over the Unix socket.",
     .reply = "its size, with a read-only descriptor attached"},
    {.name = "EMB.LOCATE",
     .run = locate,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&emb_param_table),
     .summary = "For libembstore: find a table in the shared memory.",
     .reply = "`[offset, binding]`"},
    {0},
};

const emb_command_group emb_sharing_commands = {"Shared memory", commands};
