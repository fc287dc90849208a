#include "server/request.h"

#include "base/words.h"

enum { MOST_DIGITS = 18 };

#define REFUSE(...) (emb_error_set(error, EMB_ERR, __VA_ARGS__), EMB_PARSE_FAILED)

/* An argument of a request that may yet move. */
typedef union slot {
    struct {
        size_t offset, size;
    } pending;
    emb_bytes word;
} slot;

static bool add_slot(emb_parser *parser, slot added, emb_error *error)
{
    if (!emb_buffer_reserve(&parser->args, sizeof added)) {
        emb_error_set(error, EMB_OOM, "no memory for the request's arguments: see maxmemory");
        return false;
    }
    emb_buffer_put(&parser->args, &added, sizeof added);
    return true;
}

static emb_span words_of(const emb_parser *parser)
{
    return (emb_span){(const emb_bytes *)parser->args.data, parser->args.end / sizeof(slot)};
}

/* Reads a line such as `$12`, and moves `at` past it. */
static emb_parse_end read_length(const char *data, size_t size, char kind, size_t *at,
                                 size_t *length, emb_error *error)
{
    if (*at == size)
        return EMB_PARSE_MORE;
    size_t first = *at + 1;
    size_t end = first;
    *length = 0;
    for (; end < size && end - first < MOST_DIGITS && data[end] >= '0' && data[end] <= '9'; end++)
        *length = *length * 10 + (size_t)(data[end] - '0');
    size_t ending = EMB_MIN(size - end, 2);
    if (data[*at] != kind || memcmp(data + end, "\r\n", ending) != 0 || (ending && end == first))
        return REFUSE("Protocol error: expected '%c' and a length, got %s", kind,
                      EMB_QUOTE(((emb_bytes){data + *at, end + ending - *at})));
    if (ending < 2)
        return EMB_PARSE_MORE;
    *at = end + 2;
    return EMB_PARSE_DONE;
}

static emb_parse_end read_arg(emb_parser *parser, const char *data, size_t size,
                              const emb_request_limits *limits, emb_error *error)
{
    size_t at = parser->parsed_bytes;
    size_t length;
    emb_parse_end end = read_length(data, size, '$', &at, &length, error);
    if (end != EMB_PARSE_DONE)
        return end;
    parser->known_bytes = at + length + 2;
    if (parser->known_bytes > limits->bytes)
        return REFUSE(
            "Protocol error: expected a request of at most %zu bytes (%s), got %zu or more",
            limits->bytes, limits->source, parser->known_bytes);
    if (size < parser->known_bytes)
        return EMB_PARSE_MORE;
    if (memcmp(data + at + length, "\r\n", 2) != 0)
        return REFUSE("Protocol error: an argument is longer than its stated %zu bytes", length);
    if (!add_slot(parser, (slot){.pending = {at, length}}, error))
        return EMB_PARSE_FAILED;
    parser->parsed_bytes = parser->known_bytes;
    parser->args_left--;
    return EMB_PARSE_DONE;
}

static emb_parse_end parse_array(emb_parser *parser, const char *data, size_t size,
                                 const emb_request_limits *limits, emb_error *error)
{
    emb_parse_end end = EMB_PARSE_DONE;
    if (parser->parsed_bytes == 0)
        end = read_length(data, size, '*', &parser->parsed_bytes, &parser->args_left, error);
    if (end == EMB_PARSE_DONE && parser->args_left > limits->args)
        return REFUSE("Protocol error: expected at most %zu arguments, got %zu", limits->args,
                      parser->args_left);
    while (end == EMB_PARSE_DONE && parser->args_left > 0)
        end = read_arg(parser, data, size, limits, error);
    if (end != EMB_PARSE_DONE)
        return end;
    slot *slots = (slot *)parser->args.data;
    for (size_t i = 0; i < words_of(parser).count; i++)
        slots[i].word = (emb_bytes){data + slots[i].pending.offset, slots[i].pending.size};
    return EMB_PARSE_DONE;
}

static bool is_http(emb_span words)
{
    if (words.count == 0)
        return false;
    emb_bytes last = words.words[words.count - 1];
    return emb_bytes_is(words.words[0], "POST") || emb_bytes_is(words.words[0], "Host:") ||
           (words.count == 3 && last.size == strlen("HTTP/1.1") && !memcmp(last.data, "HTTP/", 5));
}

static emb_parse_end parse_inline(emb_parser *parser, char *data, size_t size,
                                  const emb_request_limits *limits, emb_error *error)
{
    size_t most_bytes = EMB_MIN(limits->bytes, (size_t)EMB_MAX_INLINE_BYTES);
    size_t searched = parser->parsed_bytes;
    parser->parsed_bytes = EMB_MIN(size, most_bytes);
    char *newline = memchr(data + searched, '\n', parser->parsed_bytes - searched);
    if (!newline && size < most_bytes)
        return EMB_PARSE_MORE;
    if (!newline)
        return REFUSE("Protocol error: expected a line of at most %zu bytes", most_bytes);
    parser->parsed_bytes = (size_t)(newline + 1 - data);

    emb_words line = {data, newline};
    for (;;) {
        slot next;
        if (emb_words_next(&line, &next.word, error) != EMB_OK)
            return REFUSE("Protocol error: unbalanced quotes in request");
        if (!next.word.data)
            return is_http(words_of(parser)) ? EMB_PARSE_HTTP : EMB_PARSE_DONE;
        if (!add_slot(parser, next, error))
            return EMB_PARSE_FAILED;
    }
}

emb_parse_end emb_parser_run(emb_parser *parser, char *data, size_t size,
                             const emb_request_limits *limits, emb_span *words, emb_error *error)
{
    if (size == 0)
        return EMB_PARSE_MORE;
    emb_parse_end end = data[0] == '*' ? parse_array(parser, data, size, limits, error)
                                       : parse_inline(parser, data, size, limits, error);
    *words = words_of(parser);
    return end;
}

void emb_parser_next(emb_parser *parser)
{
    parser->args.end = 0;
    parser->args_left = parser->parsed_bytes = parser->known_bytes = 0;
}
