/* The table options: a row, a reader and a writer for each. */
#include <inttypes.h>
#include <stdio.h>

#include "store/admission.h"
#include "store/spec.h"
#include "tensor/literal.h"
#include "view/partition.h"

#define PARSER(name)                                                                               \
    static emb_status name(const emb_option *option __attribute__((unused)),                       \
                           const emb_bytes *words, size_t count __attribute__((unused)),           \
                           size_t *used __attribute__((unused)), emb_spec *spec, emb_error *error)

#define FORMATTER(name)                                                                            \
    static bool name(const emb_option *option __attribute__((unused)), const emb_spec *spec,       \
                     char out[EMB_OPTION_TEXT_BYTES])

#define PRINT(...) (snprintf(out, EMB_OPTION_TEXT_BYTES, __VA_ARGS__) > 0)

PARSER(parse_dim)
{
    int64_t dim;
    EMB_TRY(emb_integer_parse(words[0], 1, EMB_MAX_DIM, &dim, error));
    spec->recipe.dim = (uint32_t)dim;
    return EMB_OK;
}

FORMATTER(format_dim)
{
    return PRINT("%" PRIu32, spec->recipe.dim);
}

PARSER(parse_dtype)
{
    return emb_dtype_parse(words[0], &spec->recipe.dtype, error);
}

FORMATTER(format_dtype)
{
    return PRINT("%s", emb_dtypes[spec->recipe.dtype].name);
}

PARSER(parse_init)
{
    return emb_init_parse(words, count, &spec->recipe.init, used, error);
}

FORMATTER(format_init)
{
    emb_init_format(&spec->recipe.init, out);
    return true;
}

PARSER(parse_seed)
{
    int64_t seed;
    if (emb_id_parse(words[0], &seed, error) != EMB_OK)
        return emb_fail(error, EMB_ERR, "expected a 64-bit integer, got %s", EMB_QUOTE(words[0]));
    spec->recipe.seed = (uint64_t)seed;
    return EMB_OK;
}

FORMATTER(format_seed)
{
    return PRINT("%" PRId64, (int64_t)spec->recipe.seed);
}

PARSER(parse_optimizer)
{
    return emb_optimizer_parse(words[0], &spec->optimizer.kind, error);
}

FORMATTER(format_optimizer)
{
    return PRINT("%s", emb_optimizer_name(spec->optimizer.kind));
}

PARSER(parse_knob)
{
    return emb_real_parse(words[0], &spec->optimizer.knobs[option->knob], error);
}

FORMATTER(format_knob)
{
    out[emb_real_format(spec->optimizer.knobs[option->knob], out)] = '\0';
    return emb_optimizer_uses(spec->optimizer.kind, option->knob);
}

PARSER(parse_step)
{
    return emb_integer_parse(words[0], 0, INT64_MAX, &spec->step, error);
}

FORMATTER(format_step)
{
    return PRINT("%" PRId64, spec->step);
}

PARSER(parse_admit)
{
    return emb_integer_parse(words[0], 0, EMB_MAX_ADMIT, &spec->limits.admit, error);
}

FORMATTER(format_admit)
{
    return PRINT("%" PRId64, spec->limits.admit) && spec->limits.admit;
}

PARSER(parse_max_rows)
{
    return emb_integer_parse(words[0], 0, INT64_MAX, &spec->limits.max_rows, error);
}

FORMATTER(format_max_rows)
{
    return PRINT("%" PRId64, spec->limits.max_rows) && spec->limits.max_rows;
}

PARSER(parse_ttl)
{
    return emb_integer_parse(words[0], 0, INT32_MAX, &spec->limits.ttl_s, error);
}

FORMATTER(format_ttl)
{
    return PRINT("%" PRId64, spec->limits.ttl_s) && spec->limits.ttl_s;
}

static const char *const evictions[] = {
    [EMB_EVICT_NONE] = "NONE", [EMB_EVICT_LRU] = "LRU", [EMB_EVICT_LFU] = "LFU"};

PARSER(parse_evict)
{
    for (emb_eviction eviction = 0; eviction < EMB_COUNT_OF(evictions); eviction++) {
        spec->limits.eviction = eviction;
        if (emb_bytes_is(words[0], evictions[eviction]))
            return EMB_OK;
    }
    return emb_fail(error, EMB_ERR, "expected LRU, LFU or NONE, got %s", EMB_QUOTE(words[0]));
}

FORMATTER(format_evict)
{
    return PRINT("%s", evictions[spec->limits.eviction]) && spec->limits.eviction != EMB_EVICT_NONE;
}

PARSER(parse_partitions)
{
    return emb_integer_parse(words[0], 1, EMB_MAX_PARTITIONS, &spec->partitions, error);
}

FORMATTER(format_partitions)
{
    return PRINT("%" PRId64, spec->partitions) && spec->partitions;
}

#define KNOB(NAME, SUMMARY)                                                                        \
    {                                                                                              \
        .name = #NAME, .value = "x", .summary = (SUMMARY), .alterable = true,                      \
        .type = EMB_OPTION_REAL, .knob = EMB_KNOB_##NAME, .parse = parse_knob,                     \
        .format = format_knob                                                                      \
    }

const emb_option emb_table_options[] = {
    {.name = "DIM",
     .value = "n",
     .summary = "Values in a row, 1 to 65,536.",
     .type = EMB_OPTION_INTEGER,
     .parse = parse_dim,
     .format = format_dim},
    {.name = "DTYPE",
     .value = "dtype",
     .summary = "How values are stored; f32 unless given.",
     .parse = parse_dtype,
     .format = format_dtype},
    {.name = "INIT",
     .value =
         "ZEROS | CONSTANT v | UNIFORM min max | NORMAL mean std | TRUNCNORMAL mean std | NONE",
     .summary =
         "The value of a new row; UNIFORM -0.05 0.05 unless given, or ZEROS for integers and "
         "bool. With NONE, a missing id is an error wherever its value is needed. Only NONE "
         "can be altered.",
     .alterable = true,
     .parse = parse_init,
     .format = format_init},
    {.name = "SEED",
     .value = "s",
     .summary = "With the id, it decides a row's initial value; a hash of the name unless given.",
     .type = EMB_OPTION_INTEGER,
     .parse = parse_seed,
     .format = format_seed},
    {.name = "PARTITIONS",
     .value = "n",
     .summary =
         "Into how many parts a client splits the table on a cluster, up to 1,024; 16 unless "
         "given. A single server only notes it.",
     .type = EMB_OPTION_INTEGER,
     .parse = parse_partitions,
     .format = format_partitions},
    {.name = "OPTIMIZER",
     .value = "name",
     .summary = "How gradients change a row; SGD unless given.",
     .parse = parse_optimizer,
     .format = format_optimizer},
    KNOB(LR, "The learning rate."),
    KNOB(MOMENTUM, "The decay of the velocity, for MOMENTUM and NESTEROV."),
    KNOB(BETA1, "The decay of the mean gradient, for ADAM and AMSGRAD."),
    KNOB(BETA2, "The decay of the mean squared gradient, for ADAM and AMSGRAD."),
    KNOB(EPS, "Added to the root that a step is divided by."),
    KNOB(ACCUMULATOR, "Where a new row's sum of squared gradients starts."),
    KNOB(L1, "The L1 penalty, for FTRL."),
    KNOB(L2, "The L2 penalty, for FTRL."),
    {.name = "STEP",
     .value = "t",
     .summary = "How many steps the optimizer has taken. Each push adds one.",
     .alterable = true,
     .type = EMB_OPTION_INTEGER,
     .parse = parse_step,
     .format = format_step},
    {.name = "ADMIT",
     .value = "k",
     .summary = "An id gets a row only once it has occurred this often in pushes, or is set or "
                "merged; up to 65,535, or 0 for off.",
     .alterable = true,
     .type = EMB_OPTION_INTEGER,
     .parse = parse_admit,
     .format = format_admit},
    {.name = "MAXROWS",
     .value = "n",
     .summary = "The most rows to store, or 0 for no limit. Without EVICT, a write that needs more "
                "is refused.",
     .alterable = true,
     .type = EMB_OPTION_INTEGER,
     .parse = parse_max_rows,
     .format = format_max_rows},
    {.name = "EVICT",
     .value = "LRU | LFU | NONE",
     .summary =
         "Makes room under MAXROWS by removing the rows written longest ago, or least often.",
     .alterable = true,
     .parse = parse_evict,
     .format = format_evict},
    {.name = "TTL",
     .value = "seconds",
     .summary = "Removes a row that has not been written for this long, or 0 for never.",
     .alterable = true,
     .type = EMB_OPTION_INTEGER,
     .parse = parse_ttl,
     .format = format_ttl},
    {0},
};
