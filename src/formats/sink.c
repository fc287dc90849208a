#include "formats/sink.h"

#include <inttypes.h>
#include <stdio.h>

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
