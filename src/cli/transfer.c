#include "cli/transfer.h"

#include "cli/cli.h"
#include "cli/terminal.h"
#include "tensor/literal.h"
#include "view/partition.h"

static const emb_format *const formats[] = {&emb_format_redis, &emb_format_snapshot,
                                            EMB_FILE_FORMATS, NULL};

/* They are numbered on from the hints. */
enum {
    FLAG_URL = EMB_HINT_COUNT,
    FLAG_FORMAT,
    FLAG_DTYPE,
    FLAG_REPLACE,
    FLAG_SERVING,
    FLAG_CHECKPOINT,
    FLAG_PARTITIONS,
    FLAG_COUNT
};

static const emb_hint_info *flag_at(unsigned index)
{
    static const emb_hint_info own[] = {
        {"url", "ADDRESS", "the server; " EMB_LOCAL_URL " unless given"},
        {"format", "NAME", "the format, where FILE's name does not tell"},
        {"dtype", "DTYPE", "converts the values"},
        {"replace", NULL, "swaps the finished table in for one that has its name"},
        {"serving", NULL, "leaves a snapshot's optimizer state and limits behind"},
        {"checkpoint", "NAME", "reads that checkpoint, not the present table"},
        {"partitions", "N", "of a new table on a cluster"},
    };
    return index < EMB_HINT_COUNT ? &emb_hints[index] : &own[index - EMB_HINT_COUNT];
}

static bool takes_flag(unsigned index, bool is_export)
{
    return index < FLAG_REPLACE || is_export == (index == FLAG_CHECKPOINT);
}

static unsigned hints_of(const emb_format *format, bool is_export)
{
    return is_export ? format->write_hints : format->read_hints;
}

static void print_flag(FILE *out, unsigned index)
{
    const emb_hint_info *flag = flag_at(index);
    emb_path usage = emb_path_of("%s %s", flag->name, flag->value ? flag->value : "");
    (void)fprintf(out, "  --%-21s%s\n", usage.text, flag->summary);
}

void emb_transfer_print_help(FILE *out, bool is_export)
{
    unsigned used = 0;
    (void)fputs("\nFormats, with their file names and their own flags:\n", out);
    for (const emb_format *const *each = formats; *each; each++) {
        const emb_format *format = *each;
        if (is_export ? !format->write : !format->read)
            continue;
        (void)fprintf(out, "  %-17s%s\n%18s", format->name, format->summary, "");
        if (format->patterns)
            (void)fprintf(out, " %s", format->patterns);
        for (unsigned hint = 0; hint < EMB_HINT_COUNT; hint++)
            if (hints_of(format, is_export) >> hint & 1)
                (void)fprintf(out, " --%s", emb_hints[hint].name);
        (void)fputc('\n', out);
        used |= hints_of(format, is_export);
    }
    (void)fputs("\nFlags:\n", out);
    for (unsigned flag = EMB_HINT_COUNT; flag < FLAG_COUNT; flag++)
        if (takes_flag(flag, is_export))
            print_flag(out, flag);
    for (unsigned hint = 0; hint < EMB_HINT_COUNT; hint++)
        if (used >> hint & 1)
            print_flag(out, hint);
}

static emb_status read_words(emb_transfer *self, char **words, const char **given)
{
    emb_error *error = self->job.error;
    struct option options[FLAG_COUNT + 1] = {0};
    for (unsigned i = 0, count = 0; i < FLAG_COUNT; i++)
        if (takes_flag(i, self->is_export))
            options[count++] =
                (struct option){flag_at(i)->name, flag_at(i)->value != NULL, NULL, (int)i};
    for (int found;;) {
        EMB_TRY(emb_cli_next_flag(words, options, &found, error));
        if (found < 0)
            break;
        given[found] = optarg ? optarg : "";
    }
    char **operands = emb_cli_operands(words);
    int count = 0;
    while (operands[count])
        count++;
    bool is_whole = count == 1 && (given[FLAG_REPLACE] || given[FLAG_CHECKPOINT]);
    if (count != 2 && !is_whole)
        return emb_fail(error, EMB_ERR, "expected TABLE and FILE, or %s, got %d operands",
                        self->is_export ? "--checkpoint and FOLDER" : "--replace and SNAPSHOT",
                        count);
    self->job.table = is_whole ? NULL : operands[0];
    self->job.path = operands[count - 1];
    return EMB_OK;
}

/* A whole model is a snapshot, and goes out as it is. */
static emb_status check_whole(const emb_transfer *self, const char **given)
{
    for (unsigned flag = 0; flag < FLAG_REPLACE; flag++) {
        bool is_fit =
            flag == FLAG_URL || (flag == FLAG_DTYPE && !self->is_export) ||
            (flag == FLAG_FORMAT && given[flag] && !strcmp(given[flag], emb_format_snapshot.name));
        if (given[flag] && !is_fit)
            return emb_fail(self->job.error, EMB_ERR, "expected TABLE and FILE with --%s",
                            flag_at(flag)->name);
    }
    return EMB_OK;
}

static emb_status settle(emb_transfer *self, const char **given)
{
    emb_job *job = &self->job;
    emb_error *error = job->error;
    memcpy(job->hints, given, sizeof job->hints);
    self->url = given[FLAG_URL] ? given[FLAG_URL] : EMB_LOCAL_URL;
    self->replaces = given[FLAG_REPLACE];
    self->for_serving = given[FLAG_SERVING];
    self->checkpoint = given[FLAG_CHECKPOINT];
    if (given[FLAG_PARTITIONS] &&
        emb_integer_parse(emb_bytes_of(given[FLAG_PARTITIONS]), 1, EMB_MAX_PARTITIONS,
                          &self->partitions, error) != EMB_OK)
        return emb_error_prefix(error, "--partitions");
    if (given[FLAG_DTYPE]) {
        EMB_TRY(emb_dtype_parse(emb_bytes_of(given[FLAG_DTYPE]), &self->dtype, error));
        self->wanted = &self->dtype;
    }
    if (!job->table)
        return check_whole(self, given);
    EMB_TRY(emb_name_check(emb_bytes_of(job->table), error));
    if (emb_format_find(formats, given[FLAG_FORMAT], job->path, &self->format, error) == EMB_OK)
        return emb_format_admit(self->format, job, self->is_export);
    if (given[FLAG_FORMAT])
        return error->code;
    emb_error_suffix(error, "add --format");
    return emb_error_prefix(error, "%s", strstr(job->path, "://") ? "the address" : job->path);
}

emb_status emb_transfer_run(char **words, bool is_export, emb_status (*work)(emb_transfer *),
                            emb_error *error)
{
    emb_transfer self = {.is_export = is_export, .job.error = error};
    const char *given[FLAG_COUNT] = {0};
    EMB_TRY(read_words(&self, words, given));
    EMB_TRY(settle(&self, given));
    emb_terminal_watch(&self.job);
    emb_status status = emb_remote_connect(&self.remote, self.url, error);
    if (status == EMB_OK && self.remote.is_hosted && (!self.job.table || self.checkpoint))
        status = emb_fail(error, EMB_ERR,
                          "Redis and Valkey have no checkpoints or swaps: move a table at a time");
    if (status == EMB_OK)
        status = work(&self);
    emb_close(self.remote.client);
    emb_terminal_clear();
    return status;
}
