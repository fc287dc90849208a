/* Parses requests, as RESP arrays or inline lines, where they were received: no argument is copied.
 * However the bytes are split, the time is linear in their number. */
#ifndef EMB_SERVER_REQUEST_H
#define EMB_SERVER_REQUEST_H

#include "commands/command.h"
#include "server/buffer.h"

enum { EMB_MAX_ARGS = 4 << 20, EMB_MAX_INLINE_BYTES = 1 << 20 };

typedef struct emb_request_limits {
    size_t bytes;
    size_t args;
    const char *source; /* of the limit on bytes, for the message */
} emb_request_limits;

/* Start it as zeros, with `args.allocator` set. */
typedef struct emb_parser {
    emb_buffer args;
    size_t args_left;
    size_t parsed_bytes;
    size_t known_bytes; /* how long the request is at least */
} emb_parser;

typedef enum emb_parse_end {
    EMB_PARSE_DONE,
    EMB_PARSE_MORE,
    EMB_PARSE_FAILED, /* see the error; nothing after it can be trusted */
    EMB_PARSE_HTTP    /* a browser may have been tricked into sending this */
} emb_parse_end;

/* Parses the request at the start of `data`. After EMB_PARSE_MORE, call again with the same bytes,
 * wherever they now are, and more. When it is done, `words` (none, for an empty line) and
 * `parsed_bytes` hold until emb_parser_next. */
emb_parse_end emb_parser_run(emb_parser *parser, char *data, size_t size,
                             const emb_request_limits *limits, emb_span *words, emb_error *error);

void emb_parser_next(emb_parser *parser);

#endif
