/* What can be told of a command from its declaration. */
#include "commands/command.h"

static bool is_options(const emb_param *param)
{
    return param->type == EMB_PARAM_OPTIONS || param->type == EMB_PARAM_ALTERABLE_OPTIONS;
}

bool emb_param_at(const emb_param *const *params, size_t index, emb_param *param)
{
    for (; params && *params && !is_options(*params); params++)
        if (index-- == 0) {
            *param = **params;
            return true;
        }
    if (!params || !*params)
        return false;
    for (const emb_option *option = emb_table_options; option->name; option++) {
        bool listed = (*params)->type == EMB_PARAM_OPTIONS || option->alterable;
        if (listed && index-- == 0) {
            *param = (emb_param){.name = option->value,
                                 .token = option->name,
                                 .optional = option != emb_table_options, /* DIM */
                                 .summary = option->summary};
            return true;
        }
    }
    return false;
}

static void print_param(const emb_param *param, FILE *out);

static void print_list(const emb_param *const *params, const char *between, FILE *out)
{
    emb_param param;
    for (size_t i = 0; emb_param_at(params, i, &param); i++) {
        (void)fputs(i ? between : "", out);
        print_param(&param, out);
    }
}

static void print_param(const emb_param *param, FILE *out)
{
    bool is_choice = param->type == EMB_PARAM_ONEOF;
    const char *brackets = param->optional ? "[]" : is_choice && !param->token ? "()" : "";
    (void)fprintf(out, "%.1s%s%s", brackets, param->token ? param->token : "",
                  param->token && param->type != EMB_PARAM_TOKEN ? " " : "");
    if (param->children)
        print_list(param->children, is_choice ? " | " : " ", out);
    else if (param->type != EMB_PARAM_TOKEN)
        (void)fputs(param->name, out);
    (void)fprintf(out, "%s%s", param->multiple ? " ..." : "", *brackets ? brackets + 1 : "");
}

void emb_command_print_usage(const emb_command_spec *command, FILE *out)
{
    (void)fprintf(out, "%s%s", command->name, command->params ? " " : "");
    print_list(command->params, " ", out);
}

static size_t fewest_words(const emb_param *param, bool *can_take_more);

static size_t fewest_for_all(const emb_param *const *params, bool *can_take_more)
{
    size_t words = 0;
    for (; params && *params; params++)
        words += fewest_words(*params, can_take_more);
    return words;
}

static size_t fewest_words(const emb_param *param, bool *can_take_more)
{
    *can_take_more |= param->optional || param->multiple || is_options(param);
    if (param->optional)
        return 0;
    size_t words = param->type != EMB_PARAM_TOKEN;
    if (param->type == EMB_PARAM_BLOCK) {
        words = fewest_for_all(param->children, can_take_more);
    } else if (param->type == EMB_PARAM_ONEOF) {
        words = SIZE_MAX;
        for (const emb_param *const *child = param->children; *child; child++) {
            size_t choice = fewest_words(*child, can_take_more);
            *can_take_more |= words != SIZE_MAX && choice != words;
            words = EMB_MIN(words, choice);
        }
    }
    return words + (param->token != NULL);
}

size_t emb_command_fewest_args(const emb_command_spec *command, bool *can_take_more)
{
    *can_take_more = false;
    return fewest_for_all(command->params, can_take_more);
}
