/* Finds a table's ids and values among a file's tensors. */
#include "base/choices.h"
#include "formats/feed.h"
#include "formats/safetensors.h"

/* Ends the error's message with the tensors that could be a table. */
static emb_status list_choices(const emb_safetensors *file, emb_error *error)
{
    emb_choices list = {.text = "none"};
    for (const emb_safetensor *each = file->tensors; each < file->tensors + file->count; each++)
        if (each->axes == 2)
            emb_choices_add(&list, "%s [%zu, %zu]", EMB_QUOTE(emb_bytes_of(each->name)),
                            each->count, each->dim);
    return emb_error_suffix(error, "its 2-D tensors are: %s", list.text);
}

static const emb_safetensor *find_only_matrix(const emb_safetensors *file)
{
    const emb_safetensor *found = NULL;
    for (size_t i = 0; i < file->count; i++) {
        if (file->tensors[i].axes == 2 && found)
            return NULL;
        if (file->tensors[i].axes == 2)
            found = &file->tensors[i];
    }
    return found;
}

static emb_status check_values(const emb_safetensor *values, emb_error *error)
{
    if (values->axes != 2)
        return emb_fail(error, EMB_ERR, "expected 2 axes, got %zu", values->axes);
    if (values->foreign_dtype)
        return emb_fail(error, EMB_ERR, "a table cannot hold its dtype, %s",
                        EMB_QUOTE(emb_bytes_of(values->foreign_dtype)));
    return emb_dim_check(values->dim, error);
}

/* An "ids" of another length is taken to belong to another tensor, unless this one is "values". */
static emb_status match_ids(emb_safetensors_rows *rows, emb_error *error)
{
    const emb_safetensor *ids = rows->ids;
    if (!ids || ids == rows->values ||
        (ids->count != rows->values->count && strcmp(rows->values->name, "values") != 0))
        rows->ids = NULL;
    else if (ids->axes != 1 || ids->foreign_dtype || ids->dtype != EMB_I64 ||
             ids->count != rows->values->count)
        return emb_fail(error, EMB_ERR, "expected 'ids' to be I64 of shape [%zu], one for each row",
                        rows->values->count);
    return EMB_OK;
}

static emb_status pick(const emb_safetensors *file, const char *name, emb_safetensors_rows *rows,
                       emb_error *error)
{
    rows->ids = emb_safetensors_find(file, "ids");
    if (!name && rows->ids && emb_safetensors_find(file, "values"))
        name = "values";
    rows->values = name ? emb_safetensors_find(file, name) : find_only_matrix(file);
    if (!rows->values) {
        if (name)
            emb_error_set(error, EMB_ERR, "no tensor is named %s", EMB_QUOTE(emb_bytes_of(name)));
        else
            emb_error_set(error, EMB_ERR, "expected the name of a tensor to read");
        return list_choices(file, error);
    }
    if (check_values(rows->values, error) != EMB_OK || match_ids(rows, error) != EMB_OK)
        return emb_error_prefix(error, "tensor %s", EMB_QUOTE(emb_bytes_of(rows->values->name)));
    return EMB_OK;
}

emb_status emb_safetensors_pick(const emb_safetensors *file, const char *name,
                                emb_safetensors_rows *rows, emb_error *error)
{
    if (pick(file, name, rows, error) != EMB_OK)
        return emb_error_prefix(error, "%s", file->file.path);
    return EMB_OK;
}

emb_status emb_safetensors_read_rows(const emb_safetensors *file, emb_safetensors_rows rows,
                                     size_t first, size_t count, int64_t *ids, void *values,
                                     emb_error *error)
{
    if (rows.ids)
        EMB_TRY(emb_safetensors_read(file, rows.ids, first, count, ids, error));
    else
        for (size_t i = 0; i < count; i++)
            ids[i] = (int64_t)(first + i);
    return emb_safetensors_read(file, rows.values, first, count, values, error);
}
