#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/json.h"
#include "formats/safetensors.h"

/* The format's own limit. */
enum { MAX_HEADER_BYTES = 100 * 1000 * 1000 };

static bool read_size(const json_t *number, uint64_t *size)
{
    *size = (uint64_t)json_integer_value(number);
    return json_is_integer(number) && json_integer_value(number) >= 0;
}

static void read_dtype(const char *name, emb_safetensor *tensor)
{
    tensor->foreign_dtype = name;
    for (emb_dtype dtype = 0; dtype < (emb_dtype)EMB_DTYPE_COUNT; dtype++) {
        if (emb_dtypes[dtype].safetensors && strcmp(emb_dtypes[dtype].safetensors, name) == 0) {
            tensor->dtype = dtype;
            tensor->foreign_dtype = NULL;
        }
    }
}

static emb_status read_shape(const json_t *shape, emb_safetensor *tensor, emb_error *error)
{
    if (!json_is_array(shape))
        return emb_fail(error, EMB_ERR, "expected a list as its shape");
    uint64_t bytes = emb_dtypes[tensor->dtype].value_bytes;
    tensor->axes = json_array_size(shape);
    for (size_t axis = 0; axis < tensor->axes; axis++) {
        uint64_t length;
        if (!read_size(json_array_get(shape, axis), &length) ||
            __builtin_mul_overflow(bytes, length, &bytes))
            return emb_fail(error, EMB_ERR, "axis %zu has an impossible length", axis);
        if (axis < 2)
            *(axis == 0 ? &tensor->count : &tensor->dim) = length;
    }
    if (!tensor->foreign_dtype && bytes != tensor->bytes)
        return emb_fail(error, EMB_ERR, "expected %" PRIu64 " bytes for its shape, got %" PRIu64,
                        bytes, tensor->bytes);
    return EMB_OK;
}

static emb_status read_tensor(json_t *entry, emb_safetensor *tensor, emb_error *error)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin;
    json_int_t end;
    json_error_t why;
    if (json_unpack_ex(entry, &why, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                       "data_offsets", &begin, &end) != 0)
        return emb_fail(error, EMB_ERR, "%s", why.text);
    if (begin < 0 || end < begin)
        return emb_fail(error, EMB_ERR, "expected offsets in order, got %lld and %lld", begin, end);
    tensor->offset += (uint64_t)begin;
    tensor->bytes = (uint64_t)(end - begin);
    read_dtype(dtype, tensor);
    return read_shape(shape, tensor, error);
}

static int by_place(const void *left, const void *right)
{
    const emb_safetensor *a = left;
    const emb_safetensor *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static emb_status check_places(emb_safetensors *file, emb_error *error)
{
    qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
    uint64_t end = file->header.size;
    for (const emb_safetensor *tensor = file->tensors; tensor < file->tensors + file->count;
         tensor++) {
        if (tensor->offset != end)
            return emb_fail(error, EMB_ERR, "expected tensor %s at byte %" PRIu64 ", got %" PRIu64,
                            EMB_QUOTE(emb_bytes_of(tensor->name)), end, tensor->offset);
        end += tensor->bytes;
    }
    if (end != file->file.bytes)
        return emb_fail(error, EMB_ERR,
                        "%s: its header describes %" PRIu64 " bytes, but it has %" PRIu64,
                        end > file->file.bytes ? "truncated" : "too long", end, file->file.bytes);
    return EMB_OK;
}

static emb_status parse_header(emb_safetensors *file, emb_error *error)
{
    emb_bytes text = {file->header.data + sizeof(uint64_t), file->header.size - sizeof(uint64_t)};
    if (emb_json_parse(text, &file->json, error) == EMB_OOM)
        return EMB_OOM;
    if (!file->json)
        return emb_error_prefix(error, "expected a JSON object as the safetensors header");
    if (!json_is_object(file->json))
        return emb_fail(error, EMB_ERR,
                        "expected a JSON object as the safetensors header, got a list");
    file->tensors = calloc(json_object_size(file->json) + 1, sizeof *file->tensors);
    if (!file->tensors)
        return emb_fail(error, EMB_OOM, "no memory for its header");
    const char *name;
    json_t *entry;
    json_object_foreach(file->json, name, entry)
    {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        emb_safetensor *tensor = &file->tensors[file->count++];
        *tensor = (emb_safetensor){.name = name, .offset = file->header.size};
        if (read_tensor(entry, tensor, error) != EMB_OK)
            return emb_error_prefix(error, "tensor %s", EMB_QUOTE(emb_bytes_of(name)));
    }
    return check_places(file, error);
}

static emb_status read_header(emb_safetensors *file, emb_error *error)
{
    const char *path = file->file.path;
    uint64_t json_bytes;
    EMB_TRY(emb_file_read(&file->file, 0, &json_bytes, sizeof json_bytes, error));
    if (json_bytes > MAX_HEADER_BYTES)
        return emb_fail(error, EMB_ERR,
                        "%s: not a safetensors file: expected a header of at most %d bytes, got "
                        "one of %" PRIu64,
                        path, MAX_HEADER_BYTES, json_bytes);
    size_t bytes = sizeof json_bytes + json_bytes;
    if (bytes > file->file.bytes)
        return emb_fail(error, EMB_ERR, "%s: truncated: its header takes %zu bytes, but it has %zu",
                        path, bytes, file->file.bytes);
    char *header = malloc(bytes);
    if (!header)
        return emb_fail(error, EMB_OOM, "%s: no memory for a header of %zu bytes", path, bytes);
    file->header = (emb_bytes){header, bytes};
    EMB_TRY(emb_file_read(&file->file, 0, header, bytes, error));
    return parse_header(file, error) == EMB_OK ? EMB_OK : emb_error_prefix(error, "%s", path);
}

emb_status emb_safetensors_open(emb_safetensors *file, const char *path, emb_error *error)
{
    *file = (emb_safetensors){0};
    EMB_TRY(emb_file_open(&file->file, path, O_RDONLY, error));
    emb_status status = read_header(file, error);
    if (status != EMB_OK)
        emb_safetensors_close(file);
    return status;
}

void emb_safetensors_close(emb_safetensors *file)
{
    emb_file_close(&file->file);
    free((void *)file->header.data);
    json_decref(file->json);
    free(file->tensors);
    *file = (emb_safetensors){0};
}

const emb_safetensor *emb_safetensors_find(const emb_safetensors *file, const char *name)
{
    for (size_t i = 0; i < file->count; i++)
        if (strcmp(file->tensors[i].name, name) == 0)
            return &file->tensors[i];
    return NULL;
}

const char *emb_safetensors_metadata(const emb_safetensors *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->json, "__metadata__"), key));
}

emb_status emb_safetensors_read(const emb_safetensors *file, const emb_safetensor *tensor,
                                size_t first, size_t count, void *out, emb_error *error)
{
    size_t row_bytes = emb_safetensor_row_bytes(tensor);
    return emb_file_read(&file->file, tensor->offset + first * row_bytes, out, count * row_bytes,
                         error);
}
