/* The vector parser: what it takes is storable, reads back from its reply with the same bits, and
 * is the number that the C library sees. */
#include <stdlib.h>

#include "tensor/convert.h"
#include "tensor/init.h"
#include "tensor/literal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise)
{
    if (!promise)
        abort();
}

static void try_vector(emb_bytes text, emb_dtype dtype, size_t dim)
{
    char row[4 * 8];
    char again[sizeof row];
    emb_error error;
    if (emb_vector_parse(text, dtype, dim, row, &error) != EMB_OK)
        return;
    require(emb_matrix_check((emb_matrix){row, dtype, 1, dim}, &error) == EMB_OK);
    char *reply = malloc(emb_vector_text_bytes(dtype, dim));
    emb_bytes written = {reply, emb_vector_format(row, dtype, dim, reply)};
    require(emb_vector_parse(written, dtype, dim, again, &error) == EMB_OK);
    require(memcmp(row, again, emb_row_bytes(dtype, dim)) == 0);
    free(reply);
}

static void try_number(emb_bytes text)
{
    emb_error error;
    double wide = 0;
    float narrow = 0;
    if (emb_real_parse(text, &wide, &error) != EMB_OK)
        return;
    char *string = strndup(text.data, text.size);
    require(wide == strtod(string, NULL));
    if (emb_vector_parse(text, EMB_F32, 1, &narrow, &error) == EMB_OK)
        require(narrow == strtof(string, NULL));
    free(string);
}

/* An initializer that passes its check makes storable rows. */
static void try_initializer(emb_bytes text, const char *kind, emb_dtype dtype)
{
    size_t half = text.size / 2;
    emb_bytes words[] = {
        emb_bytes_of(kind), {text.data, half}, {text.data + half, text.size - half}};
    emb_row_recipe recipe = {.dtype = dtype, .dim = 20};
    emb_error error;
    size_t used = 0;
    char row[20 * 8];
    if (emb_init_parse(words, 3, &recipe.init, &used, &error) != EMB_OK ||
        emb_init_check(&recipe.init, dtype, &error) != EMB_OK)
        return;
    memset(row, 0xff, sizeof row);
    emb_init_row(&recipe, 1, row);
    require(emb_matrix_check((emb_matrix){row, dtype, 1, recipe.dim}, &error) == EMB_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const kinds[] = {"CONSTANT", "UNIFORM", "NORMAL", "TRUNCNORMAL"};
    if (size == 0)
        return 0;
    emb_dtype dtype = data[0] % EMB_DTYPE_COUNT;
    size_t choice = data[0] / EMB_DTYPE_COUNT % 4;
    emb_bytes text = {(const char *)data + 1, size - 1};
    int64_t ids[4];
    size_t count = 0;
    emb_error error;
    if (dtype != EMB_Q8)
        try_vector(text, dtype, 1 + choice);
    try_number(text);
    try_initializer(text, kinds[choice], dtype);
    if (emb_id_list_parse(text, EMB_COUNT_OF(ids), ids, &count, &error) == EMB_OK)
        require(count <= (text.size + 1) / 2);
    return 0;
}
