#include "expr/array.h"

#include "tensor/literal.h"
#include "tensor/scalar.h"

emb_status emb_dims_check(const emb_dims *dims, emb_error *error)
{
    if (dims->rank > EMB_MAX_RANK)
        return emb_fail(error, EMB_ERR, "expected at most %d axes, got %zu", EMB_MAX_RANK,
                        dims->rank);
    size_t count = 1;
    for (size_t axis = 0; axis < dims->rank; axis++)
        if (__builtin_mul_overflow(count, EMB_MAX(dims->sizes[axis], 1), &count) ||
            count > EMB_MAX_ELEMENTS)
            return emb_fail(error, EMB_ERR, "expected a shape of at most %zu elements, got %s",
                            EMB_MAX_ELEMENTS, EMB_DIMS(dims));
    return EMB_OK;
}

emb_dims_text emb_dims_format(const emb_dims *dims)
{
    emb_dims_text out;
    out.text[emb_vector_format(dims->sizes, EMB_I64, dims->rank, out.text)] = '\0';
    return out;
}

emb_status emb_dims_parse(emb_bytes text, emb_dims *dims, emb_error *error)
{
    EMB_TRY(emb_id_list_parse(text, EMB_MAX_RANK, (int64_t *)dims->sizes, &dims->rank, error));
    return emb_dims_check(dims, error);
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_in_number(char byte)
{
    return byte != '[' && byte != ']' && byte != ',' && !is_space(byte);
}

/* Takes the next number of a literal; it is empty at the end. */
static emb_bytes next_number(const char **at, const char *end)
{
    while (*at < end && !is_in_number(**at))
        ++*at;
    const char *start = *at;
    while (*at < end && is_in_number(**at))
        ++*at;
    return (emb_bytes){start, (size_t)(*at - start)};
}

/* A first pass over a literal, which learns its shape and dtype. */
typedef struct survey {
    const char *at, *end;
    emb_dims dims;
    bool sized[EMB_MAX_RANK];
    bool ranked;
    bool has_fractions;
    emb_error *error;
} survey;

static int peek(survey *self)
{
    while (self->at < self->end && is_space(*self->at))
        self->at++;
    return self->at < self->end ? (unsigned char)*self->at : -1;
}

static emb_status expected(const survey *self, const char *what)
{
    emb_bytes rest = {self->at, (size_t)(self->end - self->at)};
    return emb_fail(self->error, EMB_ERR, "expected %s, got %s", what,
                    rest.size ? EMB_QUOTE(rest) : "the end");
}

static emb_status note_rank(survey *self, size_t rank)
{
    if (self->ranked && self->dims.rank != rank)
        return emb_fail(self->error, EMB_ERR,
                        "the literal is ragged: expected items %zu deep, got one %zu deep",
                        self->dims.rank, rank);
    self->ranked = true;
    self->dims.rank = rank;
    return EMB_OK;
}

static emb_status survey_item(survey *self, size_t depth);

/* The items up to `closer`. */
static emb_status survey_list(survey *self, size_t depth, int closer)
{
    size_t count = 0;
    for (; peek(self) != closer; count++) {
        if (peek(self) < 0)
            return expected(self, "']'");
        self->at += count > 0 && peek(self) == ',';
        EMB_TRY(survey_item(self, depth + 1));
    }
    if (self->sized[depth] && self->dims.sizes[depth] != count)
        return emb_fail(self->error, EMB_ERR,
                        "the literal is ragged: expected %zu items on axis %zu, got %zu",
                        self->dims.sizes[depth], depth, count);
    self->sized[depth] = true;
    self->dims.sizes[depth] = count;
    return count ? EMB_OK : note_rank(self, depth + 1);
}

static emb_status survey_item(survey *self, size_t depth)
{
    if (peek(self) == '[') {
        if (depth == EMB_MAX_RANK)
            return emb_fail(self->error, EMB_ERR, "expected at most %d axes, got more",
                            EMB_MAX_RANK);
        self->at++;
        EMB_TRY(survey_list(self, depth, ']'));
        self->at++;
        return EMB_OK;
    }
    if (peek(self) < 0 || !is_in_number(*self->at))
        return expected(self, "a number");
    emb_bytes number = next_number(&self->at, self->end);
    for (size_t i = *number.data == '-' || *number.data == '+'; i < number.size; i++)
        self->has_fractions |= number.data[i] < '0' || number.data[i] > '9';
    return note_rank(self, depth);
}

static emb_status read_numbers(emb_value *value, emb_dtype dtype, emb_scratch *scratch,
                               emb_error *error)
{
    size_t count = emb_dims_count(&value->dims, 0);
    size_t bytes = emb_dtypes[dtype].value_bytes;
    char *out = emb_scratch_take(scratch, count, bytes, error);
    if (!out)
        return EMB_OOM;
    value->dtype = dtype;
    value->data = out;
    const char *at = value->text.data;
    for (size_t i = 0; i < count; i++, out += bytes) {
        emb_bytes number = next_number(&at, value->text.data + value->text.size);
        double any;
        if (dtype == EMB_I64)
            EMB_TRY(emb_id_parse(number, (int64_t *)out, error));
        else if (emb_vector_parse(number, dtype, 1, out, error) != EMB_OK)
            return emb_real_parse(number, &any, error) == EMB_OK && dtype == EMB_F32
                       ? emb_value_widen(value, scratch, error)
                       : EMB_ERR;
    }
    return EMB_OK;
}

emb_status emb_value_widen(emb_value *value, emb_scratch *scratch, emb_error *error)
{
    return read_numbers(value, EMB_F64, scratch, error);
}

/* The usual long literal is a list of ids, which needs no survey. */
static bool read_ids(emb_bytes text, emb_scratch *scratch, emb_value *value)
{
    emb_error other_kind;
    const size_t most = EMB_MIN(text.size / 2, EMB_MAX_ELEMENTS);
    if (text.size == 0 || *text.data != '[')
        return false;
    int64_t *ids = emb_scratch_take(scratch, most, sizeof *ids, &other_kind);
    if (!ids)
        return false;
    *value = (emb_value){.dtype = EMB_I64, .dims.rank = 1, .data = ids, .text = text};
    if (emb_id_list_parse(text, most, ids, value->dims.sizes, &other_kind) == EMB_OK)
        return true;
    emb_scratch_undo(scratch);
    return false;
}

emb_status emb_value_parse(emb_bytes text, emb_scratch *scratch, emb_value *value, emb_error *error)
{
    if (read_ids(text, scratch, value))
        return EMB_OK;
    const survey fresh = {.at = text.data, .end = text.data + text.size, .error = error};
    survey self = fresh;
    EMB_TRY(survey_item(&self, 0));
    if (peek(&self) >= 0 && self.dims.rank > 0)
        return expected(&self, "the end of the literal");
    if (peek(&self) >= 0) {
        self = fresh;
        EMB_TRY(survey_list(&self, 0, -1));
    }
    EMB_TRY(emb_dims_check(&self.dims, error));
    *value = (emb_value){.dims = self.dims, .text = text};
    return read_numbers(value, self.has_fractions ? EMB_F32 : EMB_I64, scratch, error);
}

size_t emb_value_text_bytes(emb_dtype dtype, const emb_dims *dims)
{
    size_t bytes = emb_vector_text_bytes(dtype, emb_dims_last(dims)) + EMB_NUMBER_BYTES;
    for (size_t axis = dims->rank; axis-- > 1;)
        bytes = dims->sizes[axis - 1] * (bytes + strlen(",")) + strlen("[]");
    return bytes;
}

static char *format_from(const emb_value *value, size_t axis, const char *data, char *out)
{
    const emb_dims *dims = &value->dims;
    if (axis + 1 == dims->rank)
        return out + emb_vector_format(data, value->dtype, dims->sizes[axis], out);
    size_t item_bytes = emb_row_bytes(value->dtype, emb_dims_count(dims, axis + 1));
    *out++ = '[';
    for (size_t i = 0; i < dims->sizes[axis]; i++) {
        if (i > 0)
            *out++ = ',';
        out = format_from(value, axis + 1, data + i * item_bytes, out);
    }
    *out++ = ']';
    return out;
}

size_t emb_value_format(const emb_value *value, char *out)
{
    emb_dtype dtype = value->dtype;
    if (value->dims.rank > 0)
        return (size_t)(format_from(value, 0, value->data, out) - out);
    return emb_dtypes[dtype].is_float
               ? emb_float_format(emb_real_load(dtype, value->data, 0), dtype, out)
               : emb_integer_format(emb_whole_load(dtype, value->data, 0), out);
}
