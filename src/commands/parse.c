/* Matches a call's words to its command's parameters. */
#include "commands/command.h"
#include "tensor/literal.h"

typedef struct parser {
    emb_call *call;
    const emb_bytes *at;
    const emb_bytes *end;
    const emb_param *const *options; /* the parameters that come in any order */
} parser;

static emb_status with_usage(const emb_call *call)
{
    emb_error *error = &call->session->error;
    size_t used = strlen(error->message);
    FILE *rest = fmemopen(error->message + used, sizeof error->message - used, "w");
    if (rest) {
        (void)fputs("; usage: ", rest);
        emb_command_print_usage(call->command, rest);
        (void)fclose(rest);
    }
    return error->code;
}

static emb_status unexpected(const parser *self, const emb_param *wanted)
{
    emb_error *error = &self->call->session->error;
    if (self->call->command->flags & EMB_SECRET)
        emb_error_set(error, EMB_ERR, "syntax error");
    else if (wanted && self->at == self->end)
        emb_error_set(error, EMB_ERR, "wrong number of arguments: expected %s next",
                      wanted->token ? wanted->token : wanted->name);
    else if (wanted)
        emb_error_set(error, EMB_ERR, "expected %s, got %s",
                      wanted->token ? wanted->token : wanted->name, EMB_QUOTE(*self->at));
    else if (*self->options)
        emb_error_set(error, EMB_ERR, "expected an option, got %s", EMB_QUOTE(*self->at));
    else
        emb_error_set(error, EMB_ERR, "wrong number of arguments: expected no more, got %s",
                      EMB_QUOTE(*self->at));
    return with_usage(self->call);
}

static bool has_keyword(const emb_param *param)
{
    return param->token || (param->type == EMB_PARAM_ONEOF && param->optional);
}

/* The parameter that `word` is the keyword of. */
static const emb_param *introduced(const emb_param *const *params, emb_bytes word)
{
    if (word.size == 0 || word.data[0] < 'A' || word.data[0] == '[')
        return NULL; /* the many ids and vectors */
    for (; *params; params++) {
        const emb_param *param = *params;
        if (param->token ? emb_bytes_is(word, param->token)
                         : has_keyword(param) && introduced(param->children, word))
            return param;
    }
    return NULL;
}

static emb_status take(parser *self, const emb_param *param);

static emb_status take_choice(parser *self, const emb_param *param)
{
    const emb_param *chosen = self->at < self->end ? introduced(param->children, *self->at) : NULL;
    for (const emb_param *const *child = param->children; !chosen && *child; child++)
        chosen = (*child)->token ? NULL : *child;
    return chosen ? take(self, chosen) : unexpected(self, &(emb_param){.name = param->name});
}

static emb_status take_value(parser *self, const emb_param *param)
{
    const emb_bytes *first = self->at;
    if (param->type == EMB_PARAM_OPTIONS || param->type == EMB_PARAM_ALTERABLE_OPTIONS) {
        self->at = self->end;
    } else if (param->multiple) {
        while (self->at < self->end && !introduced(self->options, *self->at))
            self->at +=
                param->item_words ? param->item_words(self->at, (size_t)(self->end - self->at)) : 1;
    } else if (param->type == EMB_PARAM_ONEOF) {
        return take_choice(self, param);
    } else if (param->type == EMB_PARAM_BLOCK) {
        for (const emb_param *const *child = param->children; *child; child++)
            EMB_TRY(take(self, *child));
    } else if (param->type != EMB_PARAM_TOKEN) {
        self->at += self->at < self->end;
    }
    if (self->at == first && param->type != EMB_PARAM_TOKEN)
        return unexpected(self, &(emb_param){.name = param->name});
    return EMB_OK;
}

static emb_status take(parser *self, const emb_param *param)
{
    if (param->token) {
        if (self->at == self->end || !emb_bytes_is(*self->at, param->token))
            return unexpected(self, param);
        self->at++;
    }
    const emb_bytes *first = self->at;
    EMB_TRY(take_value(self, param));
    emb_call *call = self->call;
    call->matches[call->match_count].param = param;
    call->matches[call->match_count++].span = (emb_span){first, (size_t)(self->at - first)};
    return EMB_OK;
}

emb_status emb_call_parse(emb_call *call)
{
    static const emb_param *const none[] = {NULL};
    const emb_param *const *params = call->command->params ? call->command->params : none;
    parser self = {call, call->args.words, call->args.words + call->args.count, params};
    while (*self.options && !((*self.options)->optional && has_keyword(*self.options)))
        self.options++;

    call->match_count = 0;
    for (; params < self.options; params++)
        if (!(*params)->optional || (self.at < self.end && !introduced(self.options, *self.at)))
            EMB_TRY(take(&self, *params));
    while (self.at < self.end) {
        const emb_param *option = introduced(self.options, *self.at);
        if (!option)
            return unexpected(&self, NULL);
        if (emb_arg_given(call, option))
            return emb_fail(&call->session->error, EMB_ERR, "%s is given twice",
                            option->token ? option->token : option->name);
        EMB_TRY(take(&self, option));
    }
    return EMB_OK;
}

emb_span emb_arg_span(const emb_call *call, const emb_param *param)
{
    for (size_t i = 0; i < call->match_count; i++)
        if (call->matches[i].param == param)
            return call->matches[i].span;
    return (emb_span){0};
}

static emb_status blame(emb_call *call, const emb_param *param, emb_status status)
{
    if (status == EMB_OK)
        return EMB_OK;
    return emb_error_prefix(&call->session->error, "%s", param->token ? param->token : param->name);
}

emb_status emb_arg_integer(emb_call *call, const emb_param *param, int64_t min, int64_t max,
                           int64_t *value)
{
    emb_bytes word = emb_arg(call, param);
    if (!word.data)
        return EMB_OK;
    return blame(call, param, emb_integer_parse(word, min, max, value, &call->session->error));
}

emb_status emb_arg_real(emb_call *call, const emb_param *param, double *value)
{
    emb_bytes word = emb_arg(call, param);
    if (!word.data)
        return EMB_OK;
    return blame(call, param, emb_real_parse(word, value, &call->session->error));
}
