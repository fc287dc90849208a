/* The commands on tables as a whole. */
#include <stdlib.h>

#include "commands/groups.h"
#include "commands/operands.h"
#include "store/query.h"

static const emb_param options = {.name = "options", .type = EMB_PARAM_OPTIONS};
static const emb_param changes = {.name = "an option", .type = EMB_PARAM_ALTERABLE_OPTIONS};
static const emb_param from = {.name = "from", .type = EMB_PARAM_KEY};
static const emb_param to = {.name = "to", .type = EMB_PARAM_KEY};
static const emb_param replace = {.name = "replace",
                                  .token = "REPLACE",
                                  .type = EMB_PARAM_TOKEN,
                                  .optional = true,
                                  .summary = "Drops the table that has the new name, if any."};

typedef emb_status options_user(emb_session *session, emb_bytes name, emb_bytes options);

/* The store takes options as one text, since that is how it keeps them. */
static emb_status pass_options(emb_call *call, const emb_param *param, options_user *use)
{
    char text[2 * EMB_SPEC_TEXT_BYTES];
    size_t size = 0;
    emb_span span = emb_arg_span(call, param);
    for (const emb_bytes *word = span.words; word < span.words + span.count; word++) {
        if (word->size == 0 || word->size >= sizeof text - size)
            return emb_fail(&call->session->error, EMB_ERR,
                            "expected options of at most %zu bytes and none empty, got %s",
                            sizeof text, EMB_QUOTE(*word));
        memcpy(text + size, word->data, word->size);
        size += word->size;
        text[size++] = ' ';
    }
    EMB_TRY(use(call->session, emb_arg(call, &emb_param_table), (emb_bytes){text, size}));
    return emb_reply_ok(call->reply);
}

static emb_status create(emb_call *call)
{
    EMB_TRY(emb_call_check_new_name(call, emb_arg(call, &emb_param_table)));
    return pass_options(call, &options, emb_store_create);
}

static emb_status alter(emb_call *call)
{
    return pass_options(call, &changes, emb_store_alter);
}

static emb_status info(emb_call *call)
{
    emb_reply *reply = call->reply;
    emb_spec spec = emb_table_spec(call->session, call->table);
    char value[EMB_OPTION_TEXT_BYTES];
    size_t pairs = EMB_COUNTER_COUNT;
    for (const emb_option *option = emb_table_options; option->name; option++)
        pairs += option->format(option, &spec, value);
    emb_reply_map(reply, pairs);
    for (const emb_option *option = emb_table_options; option->name; option++) {
        if (!option->format(option, &spec, value))
            continue;
        emb_reply_name(reply, option->name);
        if (option->type == EMB_OPTION_INTEGER)
            emb_reply_integer(reply, strtoll(value, NULL, 10));
        else if (option->type == EMB_OPTION_REAL)
            reply->ops->real(reply, emb_bytes_of(value));
        else
            emb_reply_text(reply, value);
    }
    for (int counter = 0; counter < EMB_COUNTER_COUNT; counter++) {
        emb_reply_text(reply, emb_counters[counter].name);
        emb_reply_integer(reply, (int64_t)emb_table_counter(call->table, counter));
    }
    return EMB_OK;
}

static emb_status list(emb_call *call)
{
    emb_summary *tables;
    size_t count;
    EMB_TRY(emb_store_survey(call->session, &tables, &count));
    emb_reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++)
        emb_reply_text(call->reply, tables[i].name);
    return EMB_OK;
}

static emb_status drop(emb_call *call)
{
    emb_status status = emb_store_drop(call->session, emb_arg(call, &emb_param_table));
    if (status != EMB_OK && status != EMB_NOTABLE)
        return status;
    return emb_reply_integer(call->reply, status == EMB_OK);
}

static emb_status rename_table(emb_call *call)
{
    EMB_TRY(emb_call_check_new_name(call, emb_arg(call, &to)));
    EMB_TRY(emb_store_rename(call->session, emb_arg(call, &from), emb_arg(call, &to),
                             emb_arg_given(call, &replace)));
    return emb_reply_ok(call->reply);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.CREATE",
     .run = create,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY,
     .params = EMB_PARAMS(&emb_param_table, &options),
     .summary = "Create a table, or check that it exists with these options.",
     .details = "Every worker may send the same command: it never changes an existing table. Each "
                "option given must equal the table's, as created or as it is now.",
     .reply = "`OK`"},
    {.name = "EMB.ALTER",
     .run = alter,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&emb_param_table, &changes),
     .summary = "Change a table's options.",
     .reply = "`OK`"},
    {.name = "EMB.INFO",
     .run = info,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table),
     .summary = "Describe a table.",
     .reply = "a map of its options, in lower case, and its [counters](#table-counters)"},
    {.name = "EMB.LIST",
     .run = list,
     .flags = EMB_READS,
     .summary = "List the tables.",
     .reply = "their names, sorted"},
    {.name = "EMB.DROP",
     .run = drop,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&emb_param_table),
     .summary = "Delete a table and give its memory back.",
     .reply = "1, or 0 if there was none"},
    {.name = "EMB.RENAME",
     .run = rename_table,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&from, &to, &replace),
     .summary = "Rename a table, atomically.",
     .details = "With `REPLACE`, this swaps a new model in under its readers. The seed stays.",
     .reply = "`OK`"},
    {0},
};

const emb_command_group emb_table_commands = {"Tables", commands};
