#include "expr/lexer.h"

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte)
{
    return byte == '_' || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

static const char *skip_blanks(const char *at, const char *end)
{
    for (bool in_comment = false; at < end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n');
        if (!in_comment && *at != ' ' && (*at < '\t' || *at > '\r'))
            break;
    }
    return at;
}

/* Takes too much rather than too little, so that `1x` is one bad number. */
static const char *end_of_number(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        bool signs_exponent = (*at == '-' || *at == '+') && (at[-1] | ' ') == 'e';
        if (!is_digit(*at) && !is_letter(*at) && *at != '.' && !signs_exponent)
            break;
    }
    return at;
}

/* NULL if the quote is not closed. */
static const char *end_of_quoted(const char *start, const char *end)
{
    for (const char *at = start + 1; at < end; at++) {
        if (*at == *start)
            return at + 1;
        at += *at == '\\' && at + 1 < end;
    }
    return NULL;
}

emb_token emb_token_at(const char *at, const char *end)
{
    const char *start = at = skip_blanks(at, end);
    int kind = EMB_TOKEN_END;
    if (at == end)
        return (emb_token){kind, {start, 0}};
    if (is_letter(*at)) {
        kind = EMB_TOKEN_NAME;
        while (at < end && (is_letter(*at) || is_digit(*at)))
            at++;
    } else if (is_digit(*at) || *at == '.') {
        kind = EMB_TOKEN_NUMBER;
        at = end_of_number(at, end);
    } else if ((*at == '"' || *at == '\'' || *at == '`') && end_of_quoted(at, end)) {
        kind = EMB_TOKEN_QUOTED;
        at = end_of_quoted(at, end);
    } else {
        kind = (unsigned char)*at++;
    }
    return (emb_token){kind, {start, (size_t)(at - start)}};
}

size_t emb_token_unquote(emb_token token, char *out)
{
    size_t size = 0;
    for (size_t i = 1; i + 1 < token.text.size; i++) {
        i += token.text.data[i] == '\\';
        out[size++] = token.text.data[i];
    }
    return size;
}
