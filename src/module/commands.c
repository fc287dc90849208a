/* Registers the engine's commands with the host, and runs them. */
#include <inttypes.h>

#include "commands/groups.h"
#include "module/module.h"
#include "store/query.h"
#include "tensor/literal.h"
#include "view/partition.h"

/* The other groups need tables from several slots, a folder, or state in a connection. */
static const emb_command_group *const groups[] = {&emb_table_commands, &emb_row_commands,
                                                  &emb_training_commands, &emb_search_commands,
                                                  &emb_transfer_commands};

static const emb_command_spec *find_command(emb_bytes name)
{
    for (size_t i = 0; i < EMB_COUNT_OF(groups); i++)
        for (const emb_command_spec *command = groups[i]->commands; command->name; command++)
            if (emb_bytes_is(name, command->name))
                return command;
    return NULL;
}

static int key_count(const emb_command_spec *command)
{
    int count = 0;
    while (command->params && command->params[count] &&
           command->params[count]->type == EMB_PARAM_KEY)
        count++;
    return count;
}

emb_status emb_module_words(emb_session *session, host_string **given, int count, emb_span *span)
{
    emb_bytes *words = emb_scratch_take(&session->scratch, count, sizeof *words, &session->error);
    if (!words)
        return EMB_OOM;
    for (int i = 0; i < count; i++)
        words[i] = host_bytes(given[i]);
    *span = (emb_span){words, count};
    return EMB_OK;
}

/* A client that routes by partition ends a command with `PARTITIONS n`. If the table has been
 * replaced by one with another number, the ids may be in the wrong place, so nothing runs. */
static emb_status check_partitions(emb_call *call, bool *agrees)
{
    emb_span *args = &call->args;
    int64_t believed;
    emb_table *table;
    if (!(call->command->flags & EMB_USES_TABLE) || args->count < 3 ||
        !emb_bytes_is(args->words[args->count - 2], "PARTITIONS"))
        return EMB_OK;
    args->count -= 2;
    EMB_TRY(emb_integer_parse(args->words[args->count + 1], 1, EMB_MAX_PARTITIONS, &believed,
                              &call->session->error));
    EMB_TRY(emb_store_find(call->session, args->words[0], &table));
    int64_t actual = emb_table_created(table)->partitions;
    emb_table_release(table);
    *agrees = believed == actual;
    if (*agrees)
        return EMB_OK;
    char message[80];
    (void)snprintf(message, sizeof message, "the table has %" PRId64 " partitions, not %" PRId64,
                   actual, believed);
    return emb_reply_error(call->reply, EMB_REPARTITIONED, message);
}

static emb_status run(emb_visit *visit, emb_call *call, host_string **words, int count)
{
    call->command = find_command(host_bytes(words[0]));
    if (!call->command)
        return emb_fail(&visit->session.error, EMB_ERR, "an EMB command cannot be renamed");
    unsigned flags = call->command->flags;
    int keys = EMB_MIN(key_count(call->command), count - 1);
    EMB_TRY(emb_module_words(call->session, words + 1, count - 1, &call->args));
    for (int i = 0; i < keys; i++)
        EMB_TRY(emb_visit_borrow(visit, call->args.words[i]));
    if (key_count(call->command) == 0)
        EMB_TRY(emb_visit_borrow_all(visit));
    bool agrees = true;
    EMB_TRY(check_partitions(call, &agrees));
    if (!agrees)
        return EMB_OK;

    visit->key = keys ? words[1] : NULL;
    visit->words = words;
    visit->word_count = count;
    visit->checks_user = !(flags & EMB_WRITES);
    if (flags & EMB_CREATES_ROWS)
        call->read_only = host.GetContextFlags(visit->context) & (HOST_IS_REPLICA | HOST_IS_FULL) ||
                          host.AvoidReplicaTraffic();
    emb_status status = emb_command_run(call);
    /* The answer to a resend rests on an earlier record. WAIT covers only what this connection has
     * sent to the replicas, so it sends something after that record. */
    if (status == EMB_OK && flags & EMB_WRITES && !visit->has_recorded)
        host.Replicate(visit->context, EMB_APPLY, "sc", visit->key, EMB_APPLY_NOTHING);
    return status;
}

static int serve(host_context *context, host_string **words, int count)
{
    emb_visit *visit = emb_visit_begin(context);
    emb_call call = {.session = &visit->session, .reply = emb_module_reply_begin()};
    emb_module_reply_end(context, run(visit, &call, words, count), &visit->session.error);
    emb_visit_end(visit);
    return HOST_OK;
}

static const char *host_flags(unsigned flags)
{
    if (flags & EMB_WRITES)
        return flags & EMB_NEEDS_MEMORY ? "write deny-oom" : "write";
    return flags & EMB_CREATES_ROWS ? "readonly may-replicate" : "readonly";
}

static bool add_command(host_context *context, const emb_command_spec *command,
                        host_handler *handle)
{
    static const host_info_version version = {.version = 1,
                                              .key_spec_bytes = sizeof(host_key_spec)};
    bool writes = command->flags & EMB_WRITES;
    int keys = key_count(command);
    bool can_take_more;
    int words = 1 + (int)emb_command_fewest_args(command, &can_take_more);
    host_key_spec key_specs[2] = {
        {.use = HOST_KEY_ACCESS |
                (writes ? HOST_KEY_READ_WRITE | HOST_KEY_UPDATE : HOST_KEY_READ_ONLY),
         .begin_kind = HOST_KEYS_BEGIN_AT_INDEX,
         .begin.index = 1,
         .find_kind = HOST_KEYS_ARE_RANGE,
         .last = keys - 1,
         .step = 1}};
    host_command_info info = {.version = &version,
                              .summary = command->summary,
                              .arity = can_take_more || keys ? -words : words,
                              .keys = keys ? key_specs : NULL};
    host_command *added = NULL;
    if (host.CreateCommand(context, command->name, handle, host_flags(command->flags), keys > 0,
                           keys, keys > 0) == HOST_OK)
        added = host.GetCommand(context, command->name);
    if (!added || host.SetCommandInfo(added, &info) != HOST_OK) {
        host.Log(context, "warning", "cannot register %s", command->name);
        return false;
    }
    /* Like KEYS, a command without a key shows names that the user's key patterns would hide. */
    if (host.SetCommandACLCategories)
        host.SetCommandACLCategories(added, writes ? "write" : keys ? "read" : "read dangerous");
    return true;
}

bool emb_module_add_commands(host_context *context)
{
    static const emb_param key = {.name = "key", .type = EMB_PARAM_KEY};
    static const emb_param change = {.name = "change", .multiple = true};
    const emb_command_spec internal = {.name = EMB_APPLY,
                                       .flags = EMB_WRITES,
                                       .params = EMB_PARAMS(&key, &change),
                                       .summary =
                                           "Internal: a change from the primary or the AOF."};
    for (size_t i = 0; i < EMB_COUNT_OF(groups); i++)
        for (const emb_command_spec *command = groups[i]->commands; command->name; command++)
            if (!add_command(context, command, serve))
                return false;
    return add_command(context, &internal, emb_module_obey);
}
