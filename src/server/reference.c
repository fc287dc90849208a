#include "server/reference.h"

#include "server/settings.h"
#include "store/query.h"

#define PRINT(...) ((void)fprintf(out, __VA_ARGS__))

static void print_indented(const char *text, FILE *out)
{
    enum { WIDTH = 74 };
    while (*text) {
        size_t size = strlen(text);
        if (size > WIDTH)
            size = (size_t)((const char *)memrchr(text, ' ', WIDTH) - text);
        PRINT("      %.*s\n", (int)size, text);
        text += size + (text[size] == ' ');
    }
}

void emb_print_help(FILE *out)
{
    PRINT("Usage: embstore-server [FILE.conf] [--name value]...\n"
          "       embstore-server --help | --version | --reference commands|settings|operators\n\n"
          "Serves tables of embeddings over the Redis protocol and shared memory. A conf\n"
          "file has one `name value` a line, and flags win over it.\n\n");
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++) {
        PRINT("  --%s %s", setting->name, setting->value);
        PRINT(setting->initial ? "  (default: %s)\n" : "\n", setting->initial);
        print_indented(setting->summary, out);
    }
}

void emb_print_settings_reference(FILE *out)
{
    PRINT("| Setting | Default | Meaning |\n|---|---|---|\n");
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++) {
        PRINT("| `%s ", setting->name);
        for (const char *at = setting->value; *at; at++)
            PRINT(*at == '|' ? "\\%c" : "%c", *at);
        PRINT("` | %s | %s |\n", setting->initial ? setting->initial : "", setting->summary);
    }
}

static void print_command(const emb_command_spec *command, FILE *out)
{
    PRINT("### %s\n\n```\n", command->name);
    emb_command_print_usage(command, out);
    PRINT("\n```\n\n%s%s%s\n\n", command->summary, command->details ? " " : "",
          command->details ? command->details : "");
    emb_param param;
    for (size_t i = 0; emb_param_at(command->params, i, &param); i++)
        if (param.summary)
            PRINT("- `%s`: %s\n", param.token ? param.token : param.name, param.summary);
    PRINT("- Reply: %s.\n\n", command->reply);
}

void emb_print_command_reference(const emb_registry *registry, FILE *out)
{
    for (size_t i = 0; i < registry->count; i++) {
        const emb_entry *entry = &registry->entries[i];
        if (i == 0 || entry->group != entry[-1].group)
            PRINT("## %s\n\n", entry->group->title);
        print_command(entry->command, out);
    }
    PRINT("## Table counters\n\n| Name | Meaning |\n|---|---|\n");
    for (int counter = 0; counter < EMB_COUNTER_COUNT; counter++)
        PRINT("| `%s` | %s |\n", emb_counters[counter].name, emb_counters[counter].summary);
}
