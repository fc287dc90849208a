#include "tensor/literal.h"

#include "tensor/decimal.h"
#include "tensor/scalar.h"

#include <inttypes.h>

/* Reads a sign and digits whose magnitude fits 64 bits, and nothing else. */
static bool read_integer(emb_bytes text, bool *negative, uint64_t *size)
{
    *negative = text.size > 0 && text.data[0] == '-';
    size_t first = *negative || (text.size > 0 && text.data[0] == '+');
    uint64_t sum = 0;
    for (size_t i = first; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *size = sum;
    return first < text.size;
}

emb_status emb_id_parse(emb_bytes text, int64_t *id, emb_error *error)
{
    bool negative = false;
    uint64_t size = 0;
    if (!read_integer(text, &negative, &size) || (negative && size > (uint64_t)INT64_MIN))
        return emb_fail(error, EMB_ERR, "expected an id (a 64-bit integer), got %s",
                        EMB_QUOTE(text));
    *id = (int64_t)(negative ? -size : size);
    return EMB_OK;
}

emb_status emb_integer_parse(emb_bytes text, int64_t min, int64_t max, int64_t *value,
                             emb_error *error)
{
    bool negative = false;
    uint64_t size = 0;
    bool is_integer = read_integer(text, &negative, &size);
    __int128 exact = negative ? -(__int128)size : size;
    if (!is_integer || exact < min || exact > max)
        return emb_fail(error, EMB_ERR,
                        "expected an integer from %" PRId64 " to %" PRId64 ", got %s", min, max,
                        EMB_QUOTE(text));
    *value = (int64_t)exact;
    return EMB_OK;
}

static bool read_decimal(emb_bytes text, emb_decimal *decimal)
{
    return text.size > 0 &&
           emb_decimal_scan(text.data, text.data + text.size, decimal) == text.data + text.size;
}

emb_status emb_real_parse(emb_bytes text, double *value, emb_error *error)
{
    emb_decimal decimal;
    double rounded = read_decimal(text, &decimal) ? emb_decimal_round(&decimal, EMB_F64) : NAN;
    if (!isfinite(rounded))
        return emb_fail(error, EMB_ERR, "expected a finite number, got %s", EMB_QUOTE(text));
    *value = rounded;
    return EMB_OK;
}

/* What is left of a list. While `at` is short of `end`, an item starts there. */
typedef struct list {
    const char *at, *end;
} list;

static void skip_spaces(list *items)
{
    while (items->at < items->end && emb_is_space(*items->at))
        items->at++;
}

static void trim(list *items)
{
    skip_spaces(items);
    while (items->at < items->end && emb_is_space(items->end[-1]))
        items->end--;
}

static emb_status list_open(emb_bytes text, list *items, emb_error *error)
{
    const char *start = text.size > 0 ? text.data : "";
    *items = (list){start, start + text.size};
    trim(items);
    bool opens = items->at < items->end && *items->at == '[';
    bool closes = items->at < items->end && items->end[-1] == ']';
    if (opens != closes)
        return emb_fail(error, EMB_ERR, "expected both brackets or neither, got %s",
                        EMB_QUOTE(text));
    items->at += opens;
    items->end -= closes;
    trim(items);
    if (items->at < items->end && items->end[-1] == ',')
        return emb_fail(error, EMB_ERR, "expected a value after the last comma, got %s",
                        EMB_QUOTE(text));
    return EMB_OK;
}

static bool ends_item(const list *items, const char *at)
{
    return at == items->end || *at == ',' || emb_is_space(*at);
}

/* Takes the next item, which is known to reach at least as far as `stop`. */
static emb_bytes list_take(list *items, const char *stop)
{
    while (!ends_item(items, stop))
        stop++;
    emb_bytes item = {items->at, (size_t)(stop - items->at)};
    items->at = stop;
    skip_spaces(items);
    items->at += items->at < items->end && *items->at == ',';
    skip_spaces(items);
    return item;
}

static size_t list_count(list items)
{
    size_t count = 0;
    for (; items.at < items.end; count++)
        list_take(&items, items.at);
    return count;
}

static bool store_decimal(const emb_decimal *decimal, emb_dtype dtype, void *out, size_t index)
{
    if (emb_dtypes[dtype].is_float) {
        double rounded = emb_decimal_round(decimal, dtype);
        if (!emb_real_fits(dtype, rounded))
            return false;
        emb_real_store(dtype, out, index, rounded);
        return true;
    }
    int64_t whole = 0;
    if (!emb_decimal_is_whole(decimal, &whole) || !emb_whole_fits(dtype, whole))
        return false;
    emb_whole_store(dtype, out, index, whole);
    return true;
}

static emb_status take_value(list *items, emb_dtype dtype, void *out, size_t column,
                             emb_error *error)
{
    emb_decimal decimal;
    const char *stop = emb_decimal_scan(items->at, items->end, &decimal);
    emb_bytes item = list_take(items, stop ? stop : items->at);
    if (stop != item.data + item.size) {
        bool is_true = emb_bytes_is(item, "true");
        if (dtype != EMB_BOOL || !(is_true || emb_bytes_is(item, "false")))
            return emb_fail(error, EMB_ERR, "expected a finite number, got %s at column %zu",
                            EMB_QUOTE(item), column);
        decimal = (emb_decimal){.digits = is_true};
    }
    if (!store_decimal(&decimal, dtype, out, column))
        return emb_fail(error, EMB_ERR, "expected %s, got %s at column %zu",
                        emb_dtype_describe(dtype).text, EMB_QUOTE(item), column);
    return EMB_OK;
}

emb_status emb_vector_parse(emb_bytes text, emb_dtype dtype, size_t dim, void *out,
                            emb_error *error)
{
    list items;
    EMB_TRY(list_open(text, &items, error));
    size_t count = 0;
    for (; count < dim && items.at < items.end; count++)
        EMB_TRY(take_value(&items, dtype, out, count, error));
    count += list_count(items);
    if (count != dim)
        return emb_fail(error, EMB_ERR, "expected %zu value%s, got %zu", dim, dim == 1 ? "" : "s",
                        count);
    return EMB_OK;
}

/* Most ids are an int64 with a bare comma after it, and those are read on the way to their end. */
static inline emb_status take_id(list *items, int64_t *id, emb_error *error)
{
    enum { SAFE_DIGITS = 19 };
    const bool negative = *items->at == '-';
    const char *first = items->at + negative;
    const char *stop = first;
    uint64_t sum = 0;
    for (size_t count = 8; count == 8 && items->end - stop >= 8; stop += count)
        count = emb_scan_eight(stop, &sum);
    if (stop == first || stop - first > SAFE_DIGITS || sum > INT64_MAX || items->end - stop < 2 ||
        *stop != ',' || emb_is_space(stop[1]))
        return emb_id_parse(list_take(items, stop), id, error);
    *id = (int64_t)sum * (1 - 2 * negative);
    items->at = stop + 1;
    return EMB_OK;
}

emb_status emb_id_list_parse(emb_bytes text, size_t most, int64_t *ids, size_t *count,
                             emb_error *error)
{
    list items;
    EMB_TRY(list_open(text, &items, error));
    for (*count = 0; items.at < items.end; ++*count) {
        if (*count == most)
            return emb_fail(error, EMB_ERR, "expected at most %zu id%s, got %zu", most,
                            most == 1 ? "" : "s", most + list_count(items));
        int64_t id = 0;
        EMB_TRY(take_id(&items, &id, error));
        ids[*count] = id;
    }
    return EMB_OK;
}
