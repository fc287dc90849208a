/* Reads settings from the command line and the conf file. */
#include "server/settings.h"

#include <stdlib.h>

#include "base/words.h"

enum { MOST_WORDS = EMB_MOST_ADDRESSES + 2, MOST_FILE_BYTES = 16 << 20 };

static const emb_setting *find(emb_bytes name)
{
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++)
        if (emb_bytes_is(name, setting->name))
            return setting;
    return NULL;
}

static char *keep(emb_settings *settings, emb_bytes text, emb_error *error)
{
    char *copy = emb_scratch_take(&settings->memory, text.size + 1, 1, error);
    if (copy)
        *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return copy;
}

static emb_status apply(const emb_setting *setting, emb_span values, emb_settings *settings,
                        emb_error *error)
{
    const emb_setting_kind *kind = setting->kind;
    if (values.count < kind->fewest_values || values.count > kind->most_values)
        return emb_fail(error, EMB_ERR, "expected '%s %s', got %zu values%s", setting->name,
                        setting->value, values.count,
                        values.count ? "; put quotes around one that has spaces" : "");
    emb_bytes kept[MOST_WORDS];
    for (size_t i = 0; i < values.count; i++) {
        kept[i] = (emb_bytes){keep(settings, values.words[i], error), values.words[i].size};
        if (!kept[i].data)
            return EMB_OOM;
        if (strlen(kept[i].data) != kept[i].size)
            return emb_fail(error, EMB_ERR, "%s: a value cannot hold a NUL byte", setting->name);
    }
    if (kind->parse(setting, (emb_span){kept, values.count}, settings, error) != EMB_OK)
        return emb_error_prefix(error, "%s", setting->name);
    return EMB_OK;
}

static emb_status apply_text(const char *name, const char *text, emb_settings *settings,
                             emb_error *error)
{
    emb_bytes value = emb_bytes_of(text);
    return apply(find(emb_bytes_of(name)), (emb_span){&value, 1}, settings, error);
}

/* In `requirepas=secret`, only the part that looks like a name is shown. */
static emb_status unknown(emb_bytes name, emb_error *error)
{
    size_t size = 0;
    while (size < name.size && !strchr("=:", name.data[size]))
        size++;
    return emb_fail(error, EMB_ERR, "unknown setting %s%s",
                    EMB_QUOTE(((emb_bytes){name.data, size})),
                    size < name.size ? "; write a name, a space and a value" : "; see --help");
}

static emb_status read_line(emb_words line, emb_settings *settings, emb_error *error)
{
    emb_bytes words[MOST_WORDS];
    size_t count = 0;
    for (; count < MOST_WORDS; count++) {
        line.at += strspn(line.at, " \t");
        /* The first value may begin with '#', as a password might. */
        if (count != 1 && *line.at == '#')
            break;
        EMB_TRY(emb_words_next(&line, &words[count], error));
        if (!words[count].data)
            break;
    }
    if (count == 0)
        return EMB_OK;
    const emb_setting *setting = find(words[0]);
    return setting ? apply(setting, (emb_span){words + 1, count - 1}, settings, error)
                   : unknown(words[0], error);
}

emb_status emb_settings_read_conf(char *text, emb_settings *settings, emb_error *error)
{
    for (size_t number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
        if (read_line((emb_words){text, end}, settings, error) != EMB_OK)
            return emb_error_prefix(error, "line %zu", number);
        text = next;
    }
    return EMB_OK;
}

emb_status emb_settings_slurp(emb_settings *settings, const char *path, char **text,
                              emb_error *error)
{
    char *buffer = malloc(MOST_FILE_BYTES);
    FILE *file = buffer ? fopen(path, "re") : NULL;
    emb_bytes read = {buffer, file ? fread(buffer, 1, MOST_FILE_BYTES, file) : 0};
    *text = NULL;
    if (!file || ferror(file))
        emb_error_set(error, EMB_IO, "%s: %m", path);
    else if (read.size == MOST_FILE_BYTES)
        emb_error_set(error, EMB_ERR, "%s: expected under %d bytes", path, MOST_FILE_BYTES);
    else if (memchr(read.data, '\0', read.size))
        emb_error_set(error, EMB_ERR, "%s: expected UTF-8 text, got NUL bytes, as UTF-16 has",
                      path);
    else if ((*text = keep(settings, read, error)) && strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        *text += 3;
    if (file)
        (void)fclose(file);
    free(buffer);
    return *text ? EMB_OK : EMB_ERR;
}

static bool is_flag(const char *word)
{
    return strncmp(word, "--", 2) == 0;
}

/* Reads `--name value...` or `--name=value...`, and moves `argv` past it. */
static emb_status read_flag(char ***argv, emb_settings *settings, emb_error *error)
{
    char *flag = *(*argv)++;
    if (!is_flag(flag))
        return emb_fail(error, EMB_ERR, "expected a flag such as --port, got %s; see --help",
                        EMB_QUOTE(emb_bytes_of(flag)));
    emb_bytes name = {flag + 2, strcspn(flag + 2, "=")};
    const emb_setting *setting = find(name);
    if (!setting)
        return unknown(name, error);
    emb_bytes values[MOST_WORDS];
    size_t count = 0;
    if (name.data[name.size] == '=')
        values[count++] = emb_bytes_of(name.data + name.size + 1);
    while (count < MOST_WORDS && **argv && !is_flag(**argv))
        values[count++] = emb_bytes_of(*(*argv)++);
    EMB_TRY(apply(setting, (emb_span){values, count}, settings, error));
    for (size_t i = 0; setting->secret && i < count; i++)
        memset((char *)values[i].data, '*', values[i].size);
    return EMB_OK;
}

static emb_status settle(emb_settings *settings, emb_error *error)
{
    if (!settings->persist.dir)
        return emb_fail(error, EMB_ERR, "dir: expected a path, got nothing");
    if (settings->readonlypass && !settings->requirepass)
        return emb_fail(error, EMB_ERR,
                        "readonlypass needs requirepass; otherwise anyone could write");
    if (settings->readonlypass && strcmp(settings->readonlypass, settings->requirepass) == 0)
        return emb_fail(error, EMB_ERR, "readonlypass must differ from requirepass");
    if (!settings->unixsocket) {
        char path[EMB_SETTING_TEXT_BYTES];
        (void)snprintf(path, sizeof path, "%s/embstore.sock", settings->persist.dir);
        EMB_TRY(apply_text("unixsocket", path, settings, error));
    } else if (strcmp(settings->unixsocket, "off") == 0) {
        settings->unixsocket = NULL;
    }
    if (!settings->unixsocket && !settings->port)
        return emb_fail(error, EMB_ERR, "with no port and no unixsocket, nobody could connect");
    return EMB_OK;
}

emb_status emb_settings_read(char **argv, emb_settings *settings, emb_error *error)
{
    *settings = (emb_settings){0};
    for (const emb_setting *setting = emb_setting_list; setting->name; setting++)
        if (setting->initial)
            EMB_TRY(apply_text(setting->name, setting->initial, settings, error));
    const char *password = getenv("EMBSTORE_PASSWORD");
    if (password)
        EMB_TRY(apply_text("requirepass", password, settings, error));
    if (*argv && **argv != '-') {
        char *text;
        EMB_TRY(emb_settings_slurp(settings, *argv, &text, error));
        if (emb_settings_read_conf(text, settings, error) != EMB_OK)
            return emb_error_prefix(error, "%s", *argv);
        argv++;
    }
    while (*argv)
        EMB_TRY(read_flag(&argv, settings, error));
    return settle(settings, error);
}

void emb_settings_free(emb_settings *settings)
{
    free((void *)settings->persist.loads);
    emb_scratch_release(&settings->memory);
}
