#include <stdlib.h>

#include "formats/safetensors.h"

enum { DATA_ALIGN_BYTES = 64 };

static json_t *describe(const emb_safetensor *tensor)
{
    json_int_t count = (json_int_t)tensor->count;
    json_t *shape = tensor->axes > 1 ? json_pack("[II]", count, (json_int_t)tensor->dim)
                                     : json_pack("[I]", count);
    return json_pack("{s:s, s:o, s:[II]}", "dtype", emb_dtypes[tensor->dtype].safetensors, "shape",
                     shape, "data_offsets", (json_int_t)tensor->offset,
                     (json_int_t)tensor->offset + (json_int_t)tensor->bytes);
}

/* The format allows no gaps, so only putting the widest dtypes first keeps every tensor aligned. */
static bool place(emb_safetensor *tensors, size_t count, json_t *json)
{
    uint64_t offset = 0;
    for (size_t value_bytes = sizeof(int64_t); value_bytes > 0; value_bytes /= 2) {
        for (emb_safetensor *tensor = tensors; tensor < tensors + count; tensor++) {
            if (emb_dtypes[tensor->dtype].value_bytes != value_bytes)
                continue;
            tensor->offset = offset;
            tensor->bytes = tensor->count * emb_safetensor_row_bytes(tensor);
            offset += tensor->bytes;
            if (json_object_set_new(json, tensor->name, describe(tensor)) != 0)
                return false;
        }
    }
    return true;
}

static bool encode(const json_t *json, emb_bytes *header)
{
    size_t json_bytes = json_dumpb(json, NULL, 0, JSON_COMPACT);
    size_t bytes = emb_round_up(sizeof(uint64_t) + json_bytes, DATA_ALIGN_BYTES);
    char *text = json_bytes ? malloc(bytes) : NULL;
    if (!text)
        return false;
    uint64_t padded_bytes = bytes - sizeof padded_bytes;
    memset(text, ' ', bytes);
    memcpy(text, &padded_bytes, sizeof padded_bytes);
    if (json_dumpb(json, text + sizeof padded_bytes, json_bytes, JSON_COMPACT) != json_bytes) {
        free(text);
        return false;
    }
    *header = (emb_bytes){text, bytes};
    return true;
}

emb_status emb_safetensors_plan(emb_safetensor *tensors, size_t count, json_t *metadata,
                                emb_bytes *header, emb_error *error)
{
    json_t *json = json_pack("{s:O}", "__metadata__", metadata);
    bool made = json && place(tensors, count, json) && encode(json, header);
    json_decref(json);
    if (!made)
        return emb_fail(error, EMB_OOM, "no memory for a safetensors header");
    for (size_t i = 0; i < count; i++)
        tensors[i].offset += header->size;
    return EMB_OK;
}
