/* Every reader of files takes any bytes, and gives its sink only whole rows of a legal width. */
#include "formats/format.h"
#include "input_file.h"

typedef struct checker {
    emb_row_sink sink;
    emb_head head;
    uint64_t rows;
} checker;

static emb_status begin(emb_row_sink *sink, const emb_head *head)
{
    checker *self = (checker *)sink;
    if (self->head.recipe.dim || head->recipe.dim < 1 || head->recipe.dim > EMB_MAX_DIM)
        abort();
    self->head = *head;
    return EMB_OK;
}

static emb_status take_rows(emb_row_sink *sink, const emb_piece *piece)
{
    checker *self = (checker *)sink;
    const emb_row_recipe *recipe = &self->head.recipe;
    emb_matrix rows = {piece->columns[EMB_COLUMN_VALUES], recipe->dtype, piece->count, recipe->dim};
    void *converted = calloc(piece->count, emb_row_bytes(EMB_F16, recipe->dim));
    emb_error error;
    (void)emb_rows_convert(rows, piece->columns[EMB_COLUMN_IDS], EMB_F16, converted, &error);
    free(converted);
    self->rows += piece->count;
    return EMB_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const emb_format *const formats[] = {&emb_format_csv, &emb_format_word2vec,
                                                &emb_format_word2vec_binary, &emb_format_npy,
                                                &emb_format_elasticdl};
    emb_path path = input_file(data, size);
    for (size_t i = 0; i < EMB_COUNT_OF(formats); i++) {
        emb_error error = {0};
        emb_job job = {.path = path.text, .table = "t", .error = &error};
        checker check = {.sink = {begin, take_rows}};
        if (formats[i]->read(&job, &check.sink) != EMB_OK) {
            if (!strstr(error.message, path.text))
                abort();
        } else if (!check.head.recipe.dim ||
                   (check.head.rows != EMB_UNKNOWN_ROWS && check.head.rows != check.rows)) {
            abort();
        }
    }
    return 0;
}
