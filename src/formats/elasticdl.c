/* What the format calls things. */
#include "formats/elasticdl.h"

#include "tensor/literal.h"

const int32_t emb_elasticdl_dtypes[EMB_DTYPE_COUNT] = {
    [EMB_F32] = 1, [EMB_F64] = 2, [EMB_I32] = 3,   [EMB_U8] = 4,    [EMB_I16] = 5,
    [EMB_I8] = 6,  [EMB_I64] = 9, [EMB_BOOL] = 10, [EMB_BF16] = 14, [EMB_F16] = 19};

/* Keras's names, with its default parameters. The first of equals is the one written. */
static const struct {
    const char *names[4];
    emb_init init;
} initializers[] = {
    {{"uniform", "random_uniform", "RandomUniform"}, {EMB_INIT_UNIFORM, -0.05, 0.05, 0}},
    {{"normal", "random_normal", "RandomNormal"}, {EMB_INIT_NORMAL, 0, 0.05, 0}},
    {{"truncated_normal", "TruncatedNormal"}, {EMB_INIT_TRUNCNORMAL, 0, 0.05, 0}},
    {{"zeros", "zero"}, {EMB_INIT_ZEROS, 0, 0, 0}},
    {{"ones", "one"}, {EMB_INIT_CONSTANT, 1, 0, 1}},
};

emb_init emb_elasticdl_init(const char *name)
{
    for (size_t i = 0; i < EMB_COUNT_OF(initializers); i++)
        for (const char *const *known = initializers[i].names; *known; known++)
            if (strcasecmp(*known, name) == 0)
                return initializers[i].init;
    return (emb_init){.kind = EMB_INIT_NONE};
}

const char *emb_elasticdl_init_name(const emb_init *init)
{
    for (size_t i = 0; i < EMB_COUNT_OF(initializers); i++) {
        const emb_init *known = &initializers[i].init;
        if (known->kind == init->kind && known->first == init->first &&
            known->second == init->second)
            return initializers[i].names[0];
    }
    return "";
}

int64_t emb_elasticdl_version(const char *name)
{
    size_t prefix = strlen(EMB_ELASTICDL_VERSION);
    int64_t version = -1;
    emb_error ignored;
    if (strncmp(name, EMB_ELASTICDL_VERSION, prefix) == 0)
        (void)emb_integer_parse(emb_bytes_of(name + prefix), 0, INT32_MAX, &version, &ignored);
    return version;
}

const emb_format emb_format_elasticdl = {
    .name = "elasticdl",
    .summary = "an ElasticDL checkpoint",
    .patterns = "*.ckpt version-[0-9]*",
    .markers = "version-[0-9]* variables-*.ckpt",
    .read_hints = EMB_HINT(TENSOR),
    .write_hints = EMB_HINT(TENSOR) | EMB_HINT(SHARDS),
    .read = emb_elasticdl_read,
    .write = &emb_elasticdl_writing,
};
