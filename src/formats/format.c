#include "formats/format.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/choices.h"
#include "tensor/literal.h"

const emb_format *const emb_file_formats[] = {EMB_FILE_FORMATS, NULL};

const emb_hint_info emb_hints[EMB_HINT_COUNT] = {
    [EMB_HINT_TENSOR] = {"tensor", "NAME", "which tensor or table, where FILE has several"},
    [EMB_HINT_IDS] = {"ids", "FILE.npy", "an id for each row, in place of the row numbers"},
    [EMB_HINT_VOCAB] = {"vocab", "FILE", "the words, one a line; the first has id 0"},
    [EMB_HINT_WORD_IDS] = {"word-ids", NULL, "the words are the ids"},
    [EMB_HINT_DIM] = {"dim", "N", "the number of values in a row"},
    [EMB_HINT_HEADER] = {"header", "yes|no", "whether the first line is a header"},
    [EMB_HINT_SKIP] = {"skip", "N", "lines to ignore at the start"},
    [EMB_HINT_ID_COLUMN] = {"id-column", "NAME|N", "the column of ids; the first is 1"},
    [EMB_HINT_DECIMAL] = {"decimal", "point|comma", "what comes before a fraction"},
    [EMB_HINT_SHARDS] = {"shards", "N", "how many files to write; 1 unless given"},
    [EMB_HINT_MATCH] = {"match", "PATTERN", "the keys to read"},
    [EMB_HINT_RAW_DTYPE] = {"raw-dtype", "DTYPE", "the dtype of raw rows; f32 unless given"},
};

emb_options_text emb_head_options(const emb_head *head, emb_dtype dtype)
{
    emb_options_text options;
    emb_error ignored;
    char init[EMB_INIT_TEXT_BYTES] = "NONE";
    if (emb_init_check(&head->recipe.init, dtype, &ignored) == EMB_OK)
        emb_init_format(&head->recipe.init, init);
    int used = snprintf(options.text, sizeof options.text, "DIM %" PRIu32 " DTYPE %s INIT %s",
                        head->recipe.dim, emb_dtypes[dtype].name, init);
    if (head->has_seed)
        (void)snprintf(options.text + used, sizeof options.text - (size_t)used, " SEED %" PRId64,
                       (int64_t)head->recipe.seed);
    return options;
}

emb_status emb_head_of_image(const emb_outline *image, emb_head *head, emb_error *error)
{
    const char *options = emb_outline_field(image, "options");
    emb_spec spec;
    EMB_TRY(emb_spec_parse(emb_bytes_of(""), emb_bytes_of(options ? options : ""), &spec, error));
    const emb_tensor *ids = &image->columns[EMB_COLUMN_IDS];
    const emb_tensor *values = &image->columns[EMB_COLUMN_VALUES];
    if (image->column_count <= EMB_COLUMN_VALUES || strcmp(ids->name, "ids") != 0 ||
        strcmp(values->name, "values") != 0 || emb_tensor_row_bytes(ids) != sizeof(int64_t) ||
        emb_tensor_row_bytes(values) != emb_row_bytes(spec.recipe.dtype, spec.recipe.dim))
        return emb_fail(error, EMB_ERR, "expected 'ids', then 'values' as the options have them");
    *head = (emb_head){spec.recipe, true, spec.step, ids->count, image};
    return EMB_OK;
}

void emb_job_note(emb_job *job, const char *format, ...)
{
    char text[sizeof job->error->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (job->note)
        job->note(job, text);
}

const char *emb_job_source(const emb_job *job)
{
    return emb_path_is_standard(job->path) ? "standard input" : job->path;
}

emb_status emb_job_integer(emb_job *job, emb_hint hint, int64_t min, int64_t max, int64_t *value)
{
    const char *text = job->hints[hint];
    if (text && emb_integer_parse(emb_bytes_of(text), min, max, value, job->error) != EMB_OK)
        return emb_error_prefix(job->error, "--%s", emb_hints[hint].name);
    return EMB_OK;
}

emb_status emb_job_choice(emb_job *job, emb_hint hint, const char *first, const char *second,
                          int *choice)
{
    if (!job->hints[hint])
        return EMB_OK;
    emb_bytes text = emb_bytes_of(job->hints[hint]);
    *choice = emb_bytes_is(text, second);
    if (!*choice && !emb_bytes_is(text, first))
        return emb_fail(job->error, EMB_ERR, "--%s: expected %s or %s, got %s",
                        emb_hints[hint].name, first, second, EMB_QUOTE(text));
    return EMB_OK;
}

emb_status emb_rows_convert(emb_matrix rows, const emb_packed_i64 *ids, emb_dtype to, void *out,
                            emb_error *error)
{
    if (emb_matrix_convert(rows, to, EMB_FRACTIONS_REFUSED, out, error) == EMB_OK)
        return EMB_OK;
    emb_matrix one = {rows.data, rows.dtype, 1, rows.dim};
    size_t at = 0;
    for (; at + 1 < rows.count; at++) {
        if (emb_matrix_convert(one, to, EMB_FRACTIONS_REFUSED, out, error) != EMB_OK)
            break;
        one.data = (const char *)one.data + emb_row_bytes(rows.dtype, rows.dim);
    }
    (void)emb_matrix_convert(one, to, EMB_FRACTIONS_REFUSED, out, error);
    /* A row number within one piece would mislead. */
    char *place = strstr(error->message, " at row 0");
    const char *rest = place ? place + strlen(" at row 0") : NULL;
    if (place)
        memmove(place, rest, strlen(rest) + 1);
    return emb_error_prefix(error, "id %" PRId64, (int64_t)ids[at]);
}

typedef bool matcher(const char *pattern, const char *path);

static bool names_file(const char *pattern, const char *path)
{
    emb_path copy = emb_path_of("%s", path);
    if (emb_path_is_gzip(path))
        copy.text[strlen(copy.text) - strlen(".gz")] = '\0';
    const char *name = strchr(pattern, '/') ? copy.text : basename(copy.text);
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static bool marks_folder(const char *pattern, const char *path)
{
    return emb_folder_find(path, pattern, NULL, NULL) > 0;
}

static const emb_format *find_by(const emb_format *const *formats, matcher *matches,
                                 const char *path)
{
    for (; *formats; formats++) {
        const char *list = matches == names_file ? (*formats)->patterns : (*formats)->markers;
        while (list && *list) {
            int size = (int)strcspn(list, " ");
            if (matches(emb_path_of("%.*s", size, list).text, path))
                return *formats;
            list += size + (list[size] == ' ');
        }
    }
    return NULL;
}

emb_status emb_format_find(const emb_format *const *formats, const char *name, const char *path,
                           const emb_format **format, emb_error *error)
{
    *format = name ? NULL : find_by(formats, marks_folder, path);
    if (!name && !*format)
        *format = find_by(formats, names_file, path);
    emb_choices names = {0};
    for (; *formats; formats++) {
        if (name && strcasecmp(name, (*formats)->name) == 0)
            *format = *formats;
        emb_choices_add(&names, "%s", (*formats)->name);
    }
    if (*format)
        return EMB_OK;
    if (name)
        return emb_fail(error, EMB_ERR, "expected a format (%s), got %s", names.text,
                        EMB_QUOTE(emb_bytes_of(name)));
    return emb_fail(error, EMB_ERR, "its name does not tell which format it has (%s)", names.text);
}

emb_status emb_format_admit(const emb_format *format, const emb_job *job, bool writing)
{
    const char *action = writing ? "written" : "read";
    if (writing ? !format->write : !format->read)
        return emb_fail(job->error, EMB_ERR, "the format %s cannot be %s", format->name, action);
    if (!format->is_stream && (emb_path_is_standard(job->path) || emb_path_is_gzip(job->path)))
        return emb_fail(job->error, EMB_ERR, "the format %s cannot be %s %s", format->name, action,
                        emb_path_is_gzip(job->path) ? "gzipped" : "through a pipe");
    unsigned known = writing ? format->write_hints : format->read_hints;
    for (unsigned hint = 0; hint < EMB_HINT_COUNT; hint++)
        if (job->hints[hint] && !(known >> hint & 1))
            return emb_fail(job->error, EMB_ERR, "--%s has no meaning when %s is %s",
                            emb_hints[hint].name, format->name, action);
    return EMB_OK;
}
