/* COMMAND: the declarations in Redis's form, from which redis-cli hints and completes. */
#include "server/connection.h"

static const emb_param names = {.name = "command-name", .optional = true, .multiple = true};

/* An entry on its own, or the stand-in for all the subcommands that share its first word. */
typedef struct subject {
    const emb_entry *entry;
    const emb_entry *subcommands;
    size_t subcommand_count;
} subject;

static subject family_of(const emb_registry *registry, const emb_entry *first)
{
    bool is_bare = !first->second_word;
    return (subject){first, first + is_bare, emb_registry_family_size(registry, first) - is_bare};
}

static bool is_stand_in(subject self)
{
    return self.entry == self.subcommands && self.subcommand_count;
}

static void reply_label(emb_reply *reply, subject self)
{
    const char *label = self.entry->label;
    emb_reply_bulk(reply,
                   (emb_bytes){label, is_stand_in(self) ? strcspn(label, "|") : strlen(label)});
}

static void reply_flags(emb_reply *reply, unsigned flags)
{
    static const struct {
        unsigned flag;
        const char *name;
    } known[] = {{EMB_READS, "readonly"},        {EMB_WRITES, "write"},
                 {EMB_NEEDS_MEMORY, "denyoom"},  {EMB_ADMIN, "admin"},
                 {EMB_WHILE_LOADING, "loading"}, {EMB_BEFORE_AUTH, "no_auth"},
                 {EMB_NOT_IN_MULTI, "no_multi"}};
    size_t count = 0;
    for (size_t i = 0; i < EMB_COUNT_OF(known); i++)
        count += (flags & known[i].flag) != 0;
    emb_reply_array(reply, count);
    for (size_t i = 0; i < EMB_COUNT_OF(known); i++)
        if (flags & known[i].flag)
            emb_reply_status(reply, known[i].name);
}

static void reply_info(emb_reply *reply, subject self)
{
    const emb_entry *entry = self.entry;
    const emb_param *const *params = entry->command->params;
    int64_t words = (int64_t)entry->fewest_args + (entry->second_word ? 2 : 1);
    int64_t keys = 0;
    while (params && params[keys] && params[keys]->type == EMB_PARAM_KEY)
        keys++;
    emb_reply_array(reply, 10);
    reply_label(reply, self);
    emb_reply_integer(reply, is_stand_in(self)                               ? -2
                             : entry->can_take_more || self.subcommand_count ? -words
                                                                             : words);
    reply_flags(reply, is_stand_in(self) ? 0 : entry->command->flags);
    emb_reply_integer(reply, keys > 0);
    emb_reply_integer(reply, keys);
    emb_reply_integer(reply, keys > 0);
    for (int unused = 0; unused < 3; unused++) /* ACL categories, tips and key specifications */
        emb_reply_array(reply, 0);
    emb_reply_array(reply, self.subcommand_count);
    for (size_t i = 0; i < self.subcommand_count; i++)
        reply_info(reply, (subject){.entry = self.subcommands + i});
}

static void reply_pair(emb_reply *reply, const char *key, const char *text)
{
    if (!text)
        return;
    emb_reply_text(reply, key);
    emb_reply_text(reply, text);
}

static void reply_arguments(emb_reply *reply, const emb_param *const *params)
{
    static const char *const types[] = {
        [EMB_PARAM_STRING] = "string",    [EMB_PARAM_KEY] = "key",
        [EMB_PARAM_INTEGER] = "integer",  [EMB_PARAM_DOUBLE] = "double",
        [EMB_PARAM_TOKEN] = "pure-token", [EMB_PARAM_ONEOF] = "oneof",
        [EMB_PARAM_BLOCK] = "block"};
    emb_param param;
    size_t count = 0;
    while (emb_param_at(params, count, &param))
        count++;
    emb_reply_text(reply, "arguments");
    emb_reply_array(reply, count);
    for (size_t i = 0; emb_param_at(params, i, &param); i++) {
        size_t flag_count = (size_t)param.optional + param.multiple;
        emb_reply_map(reply, 2 + !!param.token + !!param.summary + !!flag_count + !!param.children);
        reply_pair(reply, "name", param.name);
        reply_pair(reply, "type", types[param.type]);
        reply_pair(reply, "token", param.token);
        reply_pair(reply, "summary", param.summary);
        if (flag_count) {
            emb_reply_text(reply, "flags");
            emb_reply_array(reply, flag_count);
        }
        if (param.optional)
            emb_reply_status(reply, "optional");
        if (param.multiple)
            emb_reply_status(reply, "multiple");
        if (param.children)
            reply_arguments(reply, param.children);
    }
}

static void reply_docs(emb_reply *reply, subject self)
{
    const emb_command_spec *command = self.entry->command;
    const emb_param *const *params = is_stand_in(self) ? NULL : command->params;
    reply_label(reply, self);
    emb_reply_map(reply, 3 + !!params + !!self.subcommand_count);
    reply_pair(reply, "summary", is_stand_in(self) ? "See its subcommands." : command->summary);
    reply_pair(reply, "since", "0.1.0");
    reply_pair(reply, "group", strncmp(command->name, "EMB.", 4) == 0 ? "embstore" : "server");
    if (params)
        reply_arguments(reply, params);
    if (!self.subcommand_count)
        return;
    emb_reply_text(reply, "subcommands");
    emb_reply_map(reply, self.subcommand_count);
    for (size_t i = 0; i < self.subcommand_count; i++)
        reply_docs(reply, (subject){.entry = self.subcommands + i});
}

/* Lists the commands that are asked for, or all; an unknown one has no entry. */
static emb_status choose(emb_call *call, subject **subjects, size_t *count)
{
    emb_registry *registry = &emb_caller(call)->server->registry;
    emb_span asked = emb_arg_span(call, &names);
    if (asked.count > 1024)
        return emb_fail(&call->session->error, EMB_ERR, "expected at most 1024 names, got %zu",
                        asked.count);
    subject *chosen = emb_scratch_take(&call->session->scratch, registry->count + asked.count,
                                       sizeof *chosen, &call->session->error);
    if (!chosen)
        return EMB_OOM;
    *subjects = chosen;
    for (*count = 0; *count < asked.count; ++*count) {
        const emb_entry *first = emb_registry_family(registry, asked.words[*count]);
        chosen[*count] = first ? family_of(registry, first) : (subject){0};
    }
    for (size_t at = 0; asked.count == 0 && at < registry->count;
         at += emb_registry_family_size(registry, &registry->entries[at]))
        chosen[(*count)++] = family_of(registry, &registry->entries[at]);
    return EMB_OK;
}

static emb_status command_count(emb_call *call)
{
    subject *subjects;
    size_t count;
    EMB_TRY(choose(call, &subjects, &count));
    return emb_reply_integer(call->reply, (int64_t)count);
}

static emb_status command_info(emb_call *call)
{
    subject *subjects;
    size_t count;
    EMB_TRY(choose(call, &subjects, &count));
    emb_reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        if (subjects[i].entry)
            reply_info(call->reply, subjects[i]);
        else
            emb_reply_null(call->reply);
    }
    return EMB_OK;
}

static emb_status command_docs(emb_call *call)
{
    subject *subjects;
    size_t count;
    EMB_TRY(choose(call, &subjects, &count));
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (subjects[i].entry)
            subjects[known++] = subjects[i];
    emb_reply_map(call->reply, known);
    for (size_t i = 0; i < known; i++)
        reply_docs(call->reply, subjects[i]);
    return EMB_OK;
}

static const emb_command_spec commands[] = {
    {.name = "COMMAND",
     .run = command_info,
     .flags = EMB_WHILE_LOADING,
     .summary = "Describe all the commands.",
     .reply = "as `COMMAND INFO`"},
    {.name = "COMMAND COUNT",
     .run = command_count,
     .flags = EMB_WHILE_LOADING,
     .summary = "Count the commands.",
     .reply = "an integer"},
    {.name = "COMMAND INFO",
     .run = command_info,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&names),
     .summary = "Give the arity, flags and keys of commands.",
     .reply = "an array, in Redis's format"},
    {.name = "COMMAND DOCS",
     .run = command_docs,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&names),
     .summary = "Give the summary and arguments of commands.",
     .reply = "a map, in Redis's format"},
    {0},
};

const emb_command_group emb_introspection_commands = {"Introspection", commands};
