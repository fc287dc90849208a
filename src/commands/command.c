#include "commands/command.h"

#include <ctype.h>

#include "commands/groups.h"

const emb_command_group *const emb_engine_groups[] = {&emb_table_commands,
                                                      &emb_row_commands,
                                                      &emb_training_commands,
                                                      &emb_search_commands,
                                                      &emb_stage_commands,
                                                      &emb_dump_commands,
                                                      NULL};

/* Only the commands on predictors may change the table that holds them. */
static emb_status check_names(const emb_call *call)
{
    for (size_t i = 0; i < call->match_count; i++) {
        emb_span names = call->matches[i].span;
        for (size_t k = 0; call->matches[i].param->type == EMB_PARAM_KEY && k < names.count; k++)
            if (emb_bytes_is(names.words[k], EMB_PREDICTOR_TABLE))
                return emb_fail(&call->session->error, EMB_ERR, "the name %s is reserved",
                                EMB_QUOTE(names.words[k]));
    }
    return EMB_OK;
}

emb_status emb_command_run(emb_call *call)
{
    EMB_TRY(emb_call_parse(call));
    if (call->command->flags & EMB_WRITES)
        EMB_TRY(check_names(call));
    call->table = NULL;
    if (!(call->command->flags & EMB_USES_TABLE))
        return call->command->run(call);
    emb_status status;
    do {
        EMB_TRY(emb_store_find(call->session, call->args.words[0], &call->table));
        call->session->outdated = false;
        status = call->command->run(call);
        emb_table_release(call->table);
    } while (status != EMB_OK && call->session->outdated);
    return status;
}

emb_status emb_reply_name(emb_reply *reply, const char *name)
{
    char lower[64];
    size_t size = strnlen(name, sizeof lower);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)(name[i] == ' ' ? '|' : tolower((unsigned char)name[i]));
    return emb_reply_bulk(reply, (emb_bytes){lower, size});
}
