#include "expr/predictor.h"

#include <xxhash.h>

int64_t emb_predictor_id(emb_bytes name)
{
    return (int64_t)XXH3_64bits(name.data, name.size);
}

emb_status emb_predictor_pack(emb_bytes name, emb_bytes program, char *row, emb_error *error)
{
    if (program.size > EMB_MAX_PREDICTOR_BYTES)
        return emb_fail(error, EMB_ERR, "expected a predictor of at most %d bytes, got %zu",
                        EMB_MAX_PREDICTOR_BYTES, program.size);
    if (memchr(program.data, '\0', program.size))
        return emb_fail(error, EMB_ERR, "expected a program without a NUL byte");
    memset(row, 0, EMB_PREDICTOR_ROW_BYTES);
    memcpy(row, name.data, name.size);
    memcpy(row + name.size + 1, program.data, program.size);
    return EMB_OK;
}

emb_bytes emb_predictor_name(const char *row)
{
    return (emb_bytes){row, strnlen(row, EMB_PREDICTOR_ROW_BYTES - EMB_MAX_PREDICTOR_BYTES - 1)};
}

emb_bytes emb_predictor_program(const char *row, emb_bytes name)
{
    if (name.size == 0 || !emb_bytes_equal(emb_predictor_name(row), name))
        return (emb_bytes){0};
    const char *program = row + name.size + 1;
    return (emb_bytes){program, strnlen(program, EMB_MAX_PREDICTOR_BYTES)};
}
