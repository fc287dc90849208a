#include "cli/transfer.h"

#include <getopt.h>

#include "cli/terminal.h"

#define LOCAL_URL "127.0.0.1:7379"

static const emb_format *const formats[] = {&emb_format_redis, &emb_format_snapshot,
                                            EMB_FILE_FORMATS, NULL};

/* They are numbered on from the hints. */
enum { FLAG_URL = EMB_HINT_COUNT, FLAG_FORMAT, FLAG_DTYPE, FLAG_REPLACE, FLAG_COUNT };

static const emb_hint_info *flag_at(unsigned index)
{
    static const emb_hint_info own[] = {
        {"url", "ADDRESS", "the server; " LOCAL_URL " unless given"},
        {"format", "NAME", "the format, where FILE's name does not tell"},
        {"dtype", "DTYPE", "converts the values"},
        {"replace", NULL, "swaps the finished table in for one that has its name"},
    };
    return index < EMB_HINT_COUNT ? &emb_hints[index] : &own[index - EMB_HINT_COUNT];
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
    for (unsigned flag = EMB_HINT_COUNT; flag < (is_export ? FLAG_REPLACE : FLAG_COUNT); flag++)
        print_flag(out, flag);
    for (unsigned hint = 0; hint < EMB_HINT_COUNT; hint++)
        if (used >> hint & 1)
            print_flag(out, hint);
}

/* getopt takes the word before the first for the program's name, which is the subcommand's. */
static emb_status read_words(emb_transfer *self, char **words, const char **given)
{
    emb_error *error = self->job.error;
    struct option options[FLAG_COUNT + 1] = {0};
    for (unsigned i = 0; i < (self->is_export ? FLAG_REPLACE : FLAG_COUNT); i++)
        options[i] = (struct option){flag_at(i)->name, flag_at(i)->value != NULL, NULL, (int)i};
    char **all = words - 1;
    int count = 1;
    while (all[count])
        count++;
    for (int found; (found = getopt_long(count, all, ":", options, NULL)) >= 0;) {
        /* What follows '=' may be a password. */
        emb_bytes flag = {all[optind - 1], strcspn(all[optind - 1], "=")};
        if (found >= FLAG_COUNT)
            return emb_fail(error, EMB_ERR, "%s %s; see --help",
                            found == ':' ? "expected a value after" : "unknown flag",
                            EMB_QUOTE(flag));
        given[found] = optarg ? optarg : "";
    }
    if (count - optind != 2)
        return emb_fail(error, EMB_ERR, "expected TABLE and FILE, got %d operands", count - optind);
    self->job.table = all[optind];
    self->job.path = all[optind + 1];
    return EMB_OK;
}

static emb_status settle(emb_transfer *self, const char **given)
{
    emb_job *job = &self->job;
    emb_error *error = job->error;
    memcpy(job->hints, given, sizeof job->hints);
    self->url = given[FLAG_URL] ? given[FLAG_URL] : LOCAL_URL;
    self->replaces = given[FLAG_REPLACE];
    EMB_TRY(emb_name_check(emb_bytes_of(job->table), error));
    if (given[FLAG_DTYPE]) {
        EMB_TRY(emb_dtype_parse(emb_bytes_of(given[FLAG_DTYPE]), &self->dtype, error));
        self->wanted = &self->dtype;
    }
    if (emb_format_find(formats, given[FLAG_FORMAT], job->path, &self->format, error) == EMB_OK)
        return emb_format_admit(self->format, job, self->is_export);
    if (given[FLAG_FORMAT])
        return error->code;
    emb_error cause = *error;
    return emb_fail(error, EMB_ERR, "%s: %s; add --format",
                    strstr(job->path, "://") ? "the address" : job->path, cause.message);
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
    if (status == EMB_OK)
        status = work(&self);
    emb_close(self.remote.client);
    emb_terminal_clear();
    return status;
}
