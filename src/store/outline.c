/* An outline as bytes: three u64 counts; each field as two C strings; then each tensor as its name,
 * its dtype, count and dim as u64, and for an extra its values. */
#include "store/image.h"

typedef struct encoder {
    char *out; /* NULL to measure */
    size_t size;
} encoder;

static void put(encoder *to, const void *data, size_t size)
{
    if (to->out && size)
        memcpy(to->out + to->size, data, size);
    to->size += size;
}

static void put_text(encoder *to, const char *text)
{
    put(to, text, strlen(text) + 1);
}

static void put_tensors(encoder *to, const emb_tensor *tensors, size_t count, bool with_data)
{
    for (const emb_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        uint64_t facts[] = {tensor->dtype, tensor->count, tensor->dim};
        put_text(to, tensor->name);
        put(to, facts, sizeof facts);
        put(to, tensor->data, with_data ? tensor->count * emb_tensor_row_bytes(tensor) : 0);
    }
}

size_t emb_outline_encode(const emb_outline *outline, char *out)
{
    encoder to = {out, 0};
    uint64_t counts[] = {outline->field_count, outline->column_count, outline->extra_count};
    put(&to, counts, sizeof counts);
    for (size_t i = 0; i < outline->field_count; i++) {
        put_text(&to, outline->fields[i].name);
        put_text(&to, outline->fields[i].text);
    }
    put_tensors(&to, outline->columns, outline->column_count, false);
    put_tensors(&to, outline->extras, outline->extra_count, true);
    return to.size;
}

static const char *take(emb_bytes *from, size_t size)
{
    if (size > from->size)
        return NULL;
    *from = (emb_bytes){from->data + size, from->size - size};
    return from->data - size;
}

static const char *take_text(emb_bytes *from)
{
    return take(from, strnlen(from->data, from->size) + 1);
}

static bool take_numbers(emb_bytes *from, uint64_t numbers[3])
{
    const char *data = take(from, 3 * sizeof *numbers);
    return data && memcpy(numbers, data, 3 * sizeof *numbers);
}

static bool take_tensors(emb_bytes *from, emb_tensor *tensors, size_t count, bool with_data)
{
    for (emb_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        const char *name = take_text(from);
        uint64_t facts[3];
        size_t bytes;
        if (!name || !take_numbers(from, facts) || facts[0] >= EMB_Q8 || facts[2] > UINT32_MAX)
            return false;
        *tensor = (emb_tensor){name, (emb_dtype)facts[0], facts[1], facts[2], NULL};
        if (__builtin_mul_overflow(tensor->count, emb_tensor_row_bytes(tensor), &bytes) ||
            (with_data && !(tensor->data = take(from, bytes))))
            return false;
    }
    return true;
}

static bool take_outline(emb_bytes *from, emb_outline *outline)
{
    uint64_t counts[3];
    if (!take_numbers(from, counts) || counts[0] > EMB_MAX_FIELDS || counts[1] > EMB_MAX_TENSORS ||
        counts[2] > EMB_MAX_TENSORS)
        return false;
    *outline = (emb_outline){
        .field_count = counts[0], .column_count = counts[1], .extra_count = counts[2]};
    for (emb_field *field = outline->fields; field < outline->fields + counts[0]; field++)
        if (!(field->name = take_text(from)) || !(field->text = take_text(from)))
            return false;
    return take_tensors(from, outline->columns, counts[1], false) &&
           take_tensors(from, outline->extras, counts[2], true);
}

emb_status emb_outline_decode(emb_bytes bytes, emb_outline *outline, emb_error *error)
{
    emb_bytes rest = bytes;
    if (!take_outline(&rest, outline) || rest.size)
        return emb_fail(error, EMB_ERR, "expected a table's outline, but it goes wrong at byte %zu",
                        bytes.size - rest.size);
    return EMB_OK;
}
