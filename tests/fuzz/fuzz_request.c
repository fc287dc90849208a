/* The request parser: any bytes give the same requests, whole or a byte at a time. */
#include <stdlib.h>

#include "../unit/store/heap_store.h"
#include "server/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A digest of the requests and of how the parsing ended. */
static uint64_t digest_of(const uint8_t *data, size_t size, size_t step)
{
    const emb_request_limits limits = {1024, 64, "the limit"};
    test_heap heap = {{test_take, test_give, &heap}, .limit_bytes = SIZE_MAX};
    emb_parser parser = {.args.allocator = &heap.allocator};
    emb_parse_end end = EMB_PARSE_MORE;
    uint64_t digest = 0;
    for (size_t start = 0, have = 0;
         end == EMB_PARSE_DONE || (end == EMB_PARSE_MORE && have < size);) {
        have = end == EMB_PARSE_MORE ? EMB_MIN(have + step, size) : have;
        char *moved = memcpy(malloc(have - start), data + start, have - start);
        emb_span words;
        emb_error error;
        end = emb_parser_run(&parser, moved, have - start, &limits, &words, &error);
        for (size_t i = 0; end == EMB_PARSE_DONE && i < words.count; i++, digest += 257)
            for (size_t at = 0; at < words.words[i].size; at++)
                digest = digest * 31 + (uint8_t)words.words[i].data[at];
        free(moved);
        if (end == EMB_PARSE_DONE) {
            start += parser.parsed_bytes;
            emb_parser_next(&parser);
        }
    }
    emb_buffer_release(&parser.args);
    return digest * 4 + end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (digest_of(data, size, size) != digest_of(data, size, 1))
        abort();
    return 0;
}
