#include "formats/fields.h"

#include <ctype.h>

#include "tensor/decimal.h"

emb_bytes emb_trim(emb_bytes text)
{
    while (text.size && emb_is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size && emb_is_blank(text.data[0]))
        text = (emb_bytes){text.data + 1, text.size - 1};
    return text;
}

static emb_bytes unsigned_part(emb_bytes text)
{
    bool has_sign = text.size && (text.data[0] == '-' || text.data[0] == '+');
    return has_sign ? (emb_bytes){text.data + 1, text.size - 1} : text;
}

bool emb_is_number(emb_bytes text)
{
    emb_decimal decimal;
    emb_bytes name = unsigned_part(text);
    return text.size &&
           (emb_decimal_scan(text.data, text.data + text.size, &decimal) == text.data + text.size ||
            emb_bytes_is(name, "nan") || emb_bytes_is(name, "inf"));
}

bool emb_is_integer(emb_bytes text)
{
    text = unsigned_part(text);
    for (size_t i = 0; i < text.size; i++)
        if (!isdigit((unsigned char)text.data[i]))
            return false;
    return text.size > 0;
}

bool emb_looks_like_numbers(emb_bytes text)
{
    bool has_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        bool is_digit = isdigit((unsigned char)text.data[i]);
        has_digit |= is_digit;
        if (!is_digit && (!text.data[i] || !strchr("+-.eE,;|[]\" \t\r\n", text.data[i])))
            return false;
    }
    return has_digit;
}
