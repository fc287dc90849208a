/* Makes the one reply that the caller gets for a split command. */
#include <stdlib.h>

#include "client/cluster/split.h"

emb_status emb_split_adopt(emb_split *split, emb_errand *errand)
{
    split->request->reply = emb_errand_take_reply(errand);
    return EMB_OK;
}

emb_status emb_split_compose(emb_split *split, emb_reply_writer *write, const void *context,
                             redisReply **reply)
{
    char *text = NULL;
    size_t size = 0;
    *reply = NULL;
    redisReader *parser = redisReaderCreate();
    FILE *out = parser ? open_memstream(&text, &size) : NULL;
    if (out)
        write(out, context);
    if (out && fclose(out) == 0 && redisReaderFeed(parser, text, size) == REDIS_OK)
        (void)redisReaderGetReply(parser, (void **)reply);
    if (parser)
        redisReaderFree(parser);
    free(text);
    return *reply ? EMB_OK : emb_fail(split->error, EMB_OOM, "no memory for a reply");
}

static void print_text(FILE *out, const void *text)
{
    (void)fputs(text, out);
}

emb_status emb_split_answer(emb_split *split, const char *resp)
{
    return emb_split_compose(split, print_text, resp, &split->request->reply);
}

void emb_print_bulk(FILE *out, const void *bytes)
{
    const emb_bytes *text = bytes;
    (void)fprintf(out, "$%zu\r\n", text->size);
    (void)fwrite(text->data, 1, text->size, out);
    (void)fputs("\r\n", out);
}

void *emb_split_open_blob(emb_split *split, size_t bytes)
{
    const emb_sink *sink = split->request->sinks;
    bool fits = split->request->sink_count && bytes && bytes <= sink->capacity_bytes;
    return fits ? sink->data : emb_split_take(split, bytes, 1);
}

emb_status emb_split_close_blob(emb_split *split, emb_bytes blob)
{
    if (!split->request->sink_count)
        return emb_split_compose(split, emb_print_bulk, &blob, &split->request->reply);
    split->request->sinks->got_bytes = blob.size;
    return EMB_OK;
}

emb_status emb_split_mismatch(emb_split *split)
{
    return emb_fail(split->error, EMB_ERR,
                    "expected every partition of %s to have the dim that it was opened with: open "
                    "it again",
                    EMB_QUOTE(split->words[1]));
}
