/* Errors as values: a code, and one line for a person. */
#ifndef EMB_BASE_ERROR_H
#define EMB_BASE_ERROR_H

#include "base/bytes.h"
#include "embstore/types.h"

typedef struct emb_error {
    emb_status code;
    char message[1024];
} emb_error;

/* Begins the message of the one EMB_MISCONF that does not mean "nothing changed". */
#define EMB_UNCONFIRMED "unconfirmed, though perhaps applied"

/* Returns from the calling function unless `call` gives EMB_OK. */
#define EMB_TRY(call)                                                                              \
    do {                                                                                           \
        emb_status emb_try_status = (call);                                                        \
        if (emb_try_status != EMB_OK)                                                              \
            return emb_try_status;                                                                 \
    } while (0)

void emb_error_set(emb_error *error, emb_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

/* Fills `error` and gives `code`: `return emb_fail(error, EMB_ERR, "expected %d", n)`. */
#define emb_fail(error, code, ...) (emb_error_set((error), (code), __VA_ARGS__), (code))

/* Puts "CONTEXT: " before the message, and returns the error's code. */
emb_status emb_error_prefix(emb_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* The same, but puts "; ADVICE" after it. */
emb_status emb_error_suffix(emb_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* "ERR", "NOTABLE" and so on. */
const char *emb_status_name(emb_status code);

/* The length of the printable UTF-8 character that `text` begins with, or 0. It is not empty. */
size_t emb_printable_bytes(emb_bytes text);

/* Someone's text made fit for one line of a message: in quotes, with all else escaped, and cut
 * short if long. The result lives until the end of the statement. */
#define EMB_QUOTE(bytes) (emb_quote(bytes).text)

typedef struct emb_quoted {
    char text[272];
} emb_quoted;

emb_quoted emb_quote(emb_bytes text);

#endif
