#include "base/words.h"

#include <ctype.h>
#include <stdlib.h>

/* Takes what follows a backslash within double quotes. */
static char unescape(emb_words *words)
{
    char letter = *words->at++;
    if (letter == 'x' && words->end - words->at >= 2 && isxdigit((unsigned char)words->at[0]) &&
        isxdigit((unsigned char)words->at[1])) {
        char digits[] = {words->at[0], words->at[1], '\0'};
        words->at += 2;
        return (char)strtol(digits, NULL, 16);
    }
    static const char letters[] = "nrtba";
    const char *known = letter ? strchr(letters, letter) : NULL;
    return (char)(known ? "\n\r\t\b\a"[known - letters] : letter);
}

static emb_status take_quoted(emb_words *words, emb_bytes *word, emb_error *error)
{
    char quote = *words->at++;
    char *out = words->at;
    word->data = out;
    while (words->at < words->end && *words->at != quote) {
        char byte = *words->at++;
        if (byte == '\\' && words->at < words->end && (quote == '"' || *words->at == quote))
            byte = unescape(words);
        *out++ = byte;
    }
    word->size = (size_t)(out - word->data);
    if (words->at == words->end || (++words->at < words->end && !emb_is_space(*words->at)))
        return emb_fail(error, EMB_ERR, "unbalanced quotes");
    return EMB_OK;
}

emb_status emb_words_next(emb_words *words, emb_bytes *word, emb_error *error)
{
    *word = (emb_bytes){0};
    while (words->at < words->end && emb_is_space(*words->at))
        words->at++;
    if (words->at == words->end)
        return EMB_OK;
    if (*words->at == '"' || *words->at == '\'')
        return take_quoted(words, word, error);
    word->data = words->at;
    while (words->at < words->end && !emb_is_space(*words->at))
        words->at++;
    word->size = (size_t)(words->at - word->data);
    words->at += words->at < words->end;
    return EMB_OK;
}
