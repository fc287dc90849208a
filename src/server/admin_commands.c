/* The commands about the server as a whole. */
#include <fnmatch.h>

#include "server/connection.h"
#include "server/info.h"
#include "server/text.h"
#include "store/query.h"

static const emb_param sections = {.name = "section", .optional = true, .multiple = true};
static const emb_param patterns = {.name = "pattern", .multiple = true};
static const emb_param schedule = {
    .name = "schedule", .token = "SCHEDULE", .type = EMB_PARAM_TOKEN, .optional = true};
static const emb_param no_save = {.name = "nosave", .token = "NOSAVE", .type = EMB_PARAM_TOKEN};
static const emb_param with_save = {.name = "save", .token = "SAVE", .type = EMB_PARAM_TOKEN};
static const emb_param save_mode = {.name = "NOSAVE or SAVE",
                                    .type = EMB_PARAM_ONEOF,
                                    .optional = true,
                                    .children = EMB_PARAMS(&no_save, &with_save)};

static emb_server *server_of(const emb_call *call)
{
    return emb_caller(call)->server;
}

static emb_status print_info(emb_call *call, FILE *out)
{
    return emb_info_print(server_of(call), call->session, emb_arg_span(call, &sections), out);
}

static emb_status info(emb_call *call)
{
    return emb_reply_printed(call, print_info);
}

static bool is_asked_for(const emb_call *call, const char *name)
{
    emb_span asked = emb_arg_span(call, &patterns);
    for (size_t i = 0; i < asked.count; i++) {
        char pattern[64];
        if (asked.words[i].size >= sizeof pattern)
            continue;
        *(char *)mempcpy(pattern, asked.words[i].data, asked.words[i].size) = '\0';
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool is_shown(const emb_call *call, const emb_setting *setting)
{
    return setting->kind->print && is_asked_for(call, setting->name);
}

static emb_status config_get(emb_call *call)
{
    enum { MOST_PATTERNS = 256 };
    if (call->args.count > MOST_PATTERNS)
        return emb_fail(&call->session->error, EMB_ERR, "expected at most %d patterns, got %zu",
                        MOST_PATTERNS, call->args.count);
    /* No setting of ours, but redis-cli 8 aborts in --stat unless it is answered. */
    bool databases = is_asked_for(call, "databases");
    size_t count = databases;
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++)
        count += is_shown(call, setting);
    emb_reply_map(call->reply, count);
    if (databases) {
        emb_reply_text(call->reply, "databases");
        emb_reply_text(call->reply, "1");
    }
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++) {
        if (!is_shown(call, setting))
            continue;
        char value[EMB_SETTING_TEXT_BYTES] = "";
        FILE *out = fmemopen(value, sizeof value, "w");
        if (!out)
            return emb_fail(&call->session->error, EMB_OOM, "no memory for the reply");
        setting->kind->print(setting, &server_of(call)->settings, out);
        (void)fclose(out);
        emb_reply_text(call->reply, setting->name);
        emb_reply_text(call->reply, value);
    }
    return EMB_OK;
}

static emb_status dbsize(emb_call *call)
{
    return emb_reply_integer(call->reply, (int64_t)emb_store_count(call->session));
}

static emb_status save(emb_call *call)
{
    emb_session_will_block(call->session);
    EMB_TRY(emb_persist_save(server_of(call)->persist, &call->session->error));
    return emb_reply_ok(call->reply);
}

static emb_status bgsave(emb_call *call)
{
    if (!emb_persist_save_later(server_of(call)->persist))
        return emb_fail(&call->session->error, EMB_ERR, "Background save already in progress");
    return emb_reply_status(call->reply, "Background saving started");
}

static emb_status lastsave(emb_call *call)
{
    return emb_reply_integer(call->reply,
                             emb_persist_get_stats(server_of(call)->persist).last_save_unix_s);
}

static emb_status shutdown_server(emb_call *call)
{
    emb_session_will_block(call->session);
    return emb_server_shut_down(server_of(call), !emb_arg_given(call, &no_save),
                                &call->session->error);
}

static const emb_command_spec commands[] = {
    {.name = "INFO",
     .run = info,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&sections),
     .summary = "Report on the server.",
     .reply = "text, in Redis's format"},
    {.name = "CONFIG GET",
     .run = config_get,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&patterns),
     .summary = "Show the settings whose names match. Passwords are never shown.",
     .reply = "a map"},
    {.name = "DBSIZE",
     .run = dbsize,
     .flags = EMB_READS,
     .summary = "Count the tables.",
     .reply = "an integer"},
    {.name = "SAVE",
     .run = save,
     .flags = EMB_ADMIN | EMB_NOT_IN_MULTI,
     .summary = "Take a snapshot. Other clients go on meanwhile.",
     .reply = "`OK`, once it is durable"},
    {.name = "BGSAVE",
     .run = bgsave,
     .flags = EMB_ADMIN | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&schedule),
     .summary = "Start a snapshot.",
     .details = "`SCHEDULE`, which redis-py sends, changes nothing.",
     .reply = "`Background saving started`"},
    {.name = "LASTSAVE",
     .run = lastsave,
     .flags = EMB_WHILE_LOADING,
     .summary = "Tell when the last snapshot was taken.",
     .reply = "a Unix time"},
    {.name = "SHUTDOWN",
     .run = shutdown_server,
     .flags = EMB_ADMIN | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&save_mode),
     .summary = "Sync the log, take a snapshot unless NOSAVE is given, and stop.",
     .reply = "none, as the connection closes; or an error, and the server goes on"},
    {0},
};

const emb_command_group emb_admin_commands = {"The server", commands};
