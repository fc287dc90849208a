#include "tensor/dtype.h"

#include "base/choices.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#define FLOAT(dtype, bytes, work_dtype, bits, exponent, max)                                       \
    .value_bytes = (bytes), .is_float = true, .wire = (dtype), .work = (work_dtype),               \
    .fraction_bits = (bits), .min_exponent = (exponent), .largest = (max)
#define INTEGER(dtype, bytes, min, max)                                                            \
    .value_bytes = (bytes), .wire = (dtype), .work = EMB_I64, .least = (min), .most = (max)

const emb_dtype_info emb_dtypes[EMB_DTYPE_COUNT] = {
    [EMB_F32] = {"f32", "float32 single", "F32", FLOAT(EMB_F32, 4, EMB_F32, 23, -126, FLT_MAX)},
    [EMB_F16] = {"f16", "float16 half", "F16", FLOAT(EMB_F16, 2, EMB_F32, 10, -14, 65504)},
    [EMB_BF16] = {"bf16", "bfloat16", "BF16", FLOAT(EMB_BF16, 2, EMB_F32, 7, -126, 0x1.fep127)},
    [EMB_F64] = {"f64", "float64 double", "F64", FLOAT(EMB_F64, 8, EMB_F64, 52, -1022, DBL_MAX)},
    [EMB_I8] = {"i8", "int8 byte", "I8", INTEGER(EMB_I8, 1, INT8_MIN, INT8_MAX)},
    [EMB_I16] = {"i16", "int16 short", "I16", INTEGER(EMB_I16, 2, INT16_MIN, INT16_MAX)},
    [EMB_I32] = {"i32", "int32 intc", "I32", INTEGER(EMB_I32, 4, INT32_MIN, INT32_MAX)},
    [EMB_I64] = {"i64", "int64 long", "I64", INTEGER(EMB_I64, 8, INT64_MIN, INT64_MAX)},
    [EMB_U8] = {"u8", "uint8 ubyte", "U8", INTEGER(EMB_U8, 1, 0, UINT8_MAX)},
    [EMB_BOOL] = {"bool", "bool_", "BOOL", INTEGER(EMB_BOOL, 1, 0, 1)},
    [EMB_Q8] = {"q8", "", NULL, FLOAT(EMB_F32, 1, EMB_F32, 23, -126, FLT_MAX), .extra_bytes = 8},
};

static bool is_among(emb_bytes text, const char *words)
{
    while (*words != '\0') {
        size_t size = strcspn(words, " ");
        if (size == text.size && strncasecmp(text.data, words, size) == 0)
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

emb_status emb_dtype_parse(emb_bytes text, emb_dtype *dtype, emb_error *error)
{
    for (size_t i = 0; i < EMB_DTYPE_COUNT; i++) {
        if (emb_bytes_is(text, emb_dtypes[i].name) || is_among(text, emb_dtypes[i].aliases)) {
            *dtype = (emb_dtype)i;
            return EMB_OK;
        }
    }
    emb_choices choices = {0};
    for (size_t i = 0; i < EMB_DTYPE_COUNT; i++)
        emb_choices_add(&choices, "%s", emb_dtypes[i].name);
    return emb_fail(error, EMB_ERR, "expected a dtype (%s), got %s", emb_choices_either(&choices),
                    EMB_QUOTE(text));
}

emb_dtype_description emb_dtype_describe(emb_dtype dtype)
{
    const emb_dtype_info *type = &emb_dtypes[dtype];
    emb_dtype_description description;
    if (type->is_float)
        (void)snprintf(description.text, sizeof description.text, "a number within the range of %s",
                       type->name);
    else
        (void)snprintf(description.text, sizeof description.text,
                       "a whole number from %" PRId64 " to %" PRId64 " (%s)", type->least,
                       type->most, type->name);
    return description;
}
