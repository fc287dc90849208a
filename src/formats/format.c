#include "formats/format.h"

#include <fnmatch.h>
#include <libgen.h>

#include "base/choices.h"

const emb_format *const emb_file_formats[] = {EMB_FILE_FORMATS, NULL};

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

static emb_status check_apart(const emb_job *job, emb_hint hint)
{
    const char *other = job->hints[hint];
    if (other && !emb_path_is_standard(other) && emb_path_is_same(other, job->path))
        return emb_fail(job->error, EMB_ERR, "%s: expected --%s to name another file", job->path,
                        emb_hints[hint].name);
    return EMB_OK;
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
    if (writing)
        EMB_TRY(check_apart(job, EMB_HINT_IDS));
    return check_apart(job, EMB_HINT_VOCAB);
}
