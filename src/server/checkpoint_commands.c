/* EMB.CHECKPOINT. */
#include "persist/checkpoint.h"
#include "server/connection.h"

static const emb_param name = {.name = "name"};
static const emb_param tables = {
    .name = "table", .type = EMB_PARAM_KEY, .optional = true, .multiple = true};
static const emb_param if_changed = {
    .name = "ifchanged",
    .token = "IFCHANGED",
    .type = EMB_PARAM_TOKEN,
    .optional = true,
    .summary = "Does nothing if the tables were restored from it and have not changed since, so "
               "that every rank of a job can ask."};
static const emb_param file = {.name = "file", .type = EMB_PARAM_INTEGER};
static const emb_param offset = {.name = "offset", .type = EMB_PARAM_INTEGER};

/* Every one of these waits for the disk. */
static const char *enter_folder(emb_call *call)
{
    emb_session_will_block(call->session);
    return emb_caller(call)->server->settings.persist.dir;
}

/* To a client, EMB_IO would mean that the connection had failed. */
static emb_status for_client(emb_call *call, emb_status status)
{
    if (status == EMB_IO)
        return call->session->error.code = EMB_ERR;
    return status;
}

static emb_status save(emb_call *call)
{
    emb_span names = emb_arg_span(call, &tables);
    EMB_TRY(for_client(call, emb_checkpoint_save(enter_folder(call), call->session,
                                                 emb_arg(call, &name), names.words, names.count)));
    return emb_reply_ok(call->reply);
}

static emb_status restore(emb_call *call)
{
    emb_error *error = &call->session->error;
    EMB_TRY(for_client(call, emb_checkpoint_restore(enter_folder(call), call->session,
                                                    emb_arg(call, &name),
                                                    emb_arg_given(call, &if_changed))));
    if (emb_persist_secure(emb_caller(call)->server->persist, error) != EMB_OK) {
        error->code = EMB_MISCONF;
        return emb_error_prefix(error, EMB_UNCONFIRMED ": a crash may undo the restore");
    }
    return emb_reply_ok(call->reply);
}

static emb_status list(emb_call *call)
{
    emb_bytes *names;
    size_t count;
    EMB_TRY(
        for_client(call, emb_checkpoint_list(enter_folder(call), call->session, &names, &count)));
    emb_reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++)
        emb_reply_bulk(call->reply, names[i]);
    return EMB_OK;
}

static emb_status drop(emb_call *call)
{
    bool existed = false;
    EMB_TRY(for_client(call, emb_checkpoint_drop(enter_folder(call), emb_arg(call, &name), &existed,
                                                 &call->session->error)));
    return emb_reply_integer(call->reply, existed);
}

static emb_status read_file(emb_call *call)
{
    int64_t index = 0;
    int64_t start = 0;
    emb_bytes data;
    EMB_TRY(emb_arg_integer(call, &file, -1, EMB_MAX_TABLES, &index));
    EMB_TRY(emb_arg_integer(call, &offset, 0, INT64_MAX, &start));
    EMB_TRY(
        for_client(call, emb_checkpoint_read(enter_folder(call), call->session,
                                             emb_arg(call, &name), index, (uint64_t)start, &data)));
    return emb_reply_bulk(call->reply, data);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.CHECKPOINT SAVE",
     .run = save,
     .flags = EMB_ADMIN | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&name, &tables),
     .summary = "Save all tables, or the named ones, as they are at this moment.",
     .details = "Other clients go on meanwhile. A name is letters, digits, `.`, `_` and `-`, and "
                "one that is taken is refused.",
     .reply = "`OK`, once it is durable"},
    {.name = "EMB.CHECKPOINT RESTORE",
     .run = restore,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&name, &if_changed),
     .summary = "Replace the checkpoint's tables by what it holds, all or none.",
     .details = "It needs memory for both copies. Other tables stay as they are.",
     .reply = "`OK`, once it is durable"},
    {.name = "EMB.CHECKPOINT LIST",
     .run = list,
     .flags = EMB_READS | EMB_NOT_IN_MULTI,
     .summary = "List the checkpoints.",
     .reply = "their names, sorted"},
    {.name = "EMB.CHECKPOINT DROP",
     .run = drop,
     .flags = EMB_ADMIN | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&name),
     .summary = "Delete a checkpoint.",
     .reply = "1, or 0 if there was none"},
    {.name = "EMB.CHECKPOINT READ",
     .run = read_file,
     .flags = EMB_READS | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&name, &file, &offset),
     .summary = "For `embstore export`: read part of a checkpoint's file.",
     .details = "`file` is a table's place in the manifest, or -1 for the manifest.",
     .reply = "up to 1 MiB; empty at the end"},
    {0},
};

const emb_command_group emb_checkpoint_commands = {"Checkpoints", commands};
