#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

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

emb_status emb_error_suffix(emb_error *error, const char *format, ...)
{
    char advice[sizeof error->message];
    size_t used = strlen(error->message);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(advice, sizeof advice, format, args);
    va_end(args);
    (void)snprintf(error->message + used, sizeof error->message - used, "; %s", advice);
    return error->code;
}

const char *emb_status_name(emb_status code)
{
    static const char *const names[] = {
        [EMB_OK] = "OK",           [EMB_ERR] = "ERR",         [EMB_NOTABLE] = "NOTABLE",
        [EMB_OOM] = "OOM",         [EMB_NOAUTH] = "NOAUTH",   [EMB_NOPERM] = "NOPERM",
        [EMB_MISCONF] = "MISCONF", [EMB_LOADING] = "LOADING", [EMB_IO] = "IO",
        [EMB_TIMEOUT] = "TIMEOUT", [EMB_RESYNC] = "RESYNC",
    };
    return (size_t)code < EMB_COUNT_OF(names) ? names[code] : "ERR";
}

size_t emb_printable_bytes(emb_bytes text)
{
    ucs4_t character;
    int bytes = u8_mbtoucr(&character, (const uint8_t *)text.data, text.size);
    /* Not uc_is_print: a newer Unicode must not change which names are legal. */
    return bytes < 0 || uc_is_cntrl(character) ? 0 : (size_t)bytes;
}

emb_quoted emb_quote(emb_bytes text)
{
    enum { ROOM = sizeof(emb_quoted) - sizeof "\\x00...'" };
    emb_quoted quoted = {"'"};
    char *end = quoted.text + 1;
    while (text.size > 0 && end < quoted.text + ROOM) {
        size_t bytes = emb_printable_bytes(text);
        if (bytes)
            end = mempcpy(end, text.data, bytes);
        else
            end += snprintf(end, sizeof "\\x00", "\\x%02x", (unsigned char)text.data[bytes++]);
        text = (emb_bytes){text.data + bytes, text.size - bytes};
    }
    stpcpy(end, text.size ? "...'" : "'");
    return quoted;
}
