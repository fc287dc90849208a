#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void emb_error_set(emb_error *error, emb_status code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error->code = code;
    (void)vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
}

emb_status emb_error_prefix(emb_error *error, const char *format, ...)
{
    emb_error cause = *error;
    char context[sizeof error->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return emb_fail(error, cause.code, "%s: %s", context, cause.message);
}

const char *emb_status_name(emb_status code)
{
    static const char *const names[] = {
        [EMB_OK] = "OK",           [EMB_ERR] = "ERR",         [EMB_NOTABLE] = "NOTABLE",
        [EMB_OOM] = "OOM",         [EMB_NOAUTH] = "NOAUTH",   [EMB_NOPERM] = "NOPERM",
        [EMB_MISCONF] = "MISCONF", [EMB_LOADING] = "LOADING", [EMB_IO] = "IO",
        [EMB_TIMEOUT] = "TIMEOUT",
    };
    return (size_t)code < EMB_COUNT_OF(names) ? names[code] : "ERR";
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

emb_quoted emb_quote(emb_bytes text)
{
    enum { ROOM = sizeof(emb_quoted) - sizeof "'\\x00...'" };
    emb_quoted quoted = {"'"};
    size_t taken = 0;
    size_t used = 1;
    for (; taken < text.size && used < ROOM; taken++) {
        unsigned char byte = (unsigned char)text.data[taken];
        if (byte < ' ' || byte == 0x7f)
            used += (size_t)snprintf(quoted.text + used, sizeof "\\x00", "\\x%02x", byte);
        else
            quoted.text[used++] = (char)byte;
    }
    for (; used > 1 && taken < text.size && continues_character(text.data[taken]); taken--)
        used--;
    (void)snprintf(quoted.text + used, sizeof quoted.text - used, "%s'",
                   taken < text.size ? "..." : "");
    return quoted;
}
