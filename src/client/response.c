/* An emb_response is hiredis's reply, under a name that spares callers its header. */
#include <hiredis.h>

#include "embstore/embstore.h"

static const redisReply *unwrap(const emb_response *response)
{
    return (const redisReply *)response;
}

emb_response_kind emb_response_kind_of(const emb_response *response)
{
    switch (response ? unwrap(response)->type : REDIS_REPLY_NIL) {
    case REDIS_REPLY_INTEGER:
        return EMB_RESPONSE_INTEGER;
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS:
        return EMB_RESPONSE_STRING;
    case REDIS_REPLY_ARRAY:
        return EMB_RESPONSE_ARRAY;
    case REDIS_REPLY_ERROR:
        return EMB_RESPONSE_ERROR;
    default:
        return EMB_RESPONSE_NIL;
    }
}

int64_t emb_response_integer(const emb_response *response)
{
    return response ? unwrap(response)->integer : 0;
}

const char *emb_response_string(const emb_response *response, size_t *size)
{
    if (size)
        *size = response ? unwrap(response)->len : 0;
    return response ? unwrap(response)->str : NULL;
}

size_t emb_response_count(const emb_response *response)
{
    return response ? unwrap(response)->elements : 0;
}

const emb_response *emb_response_item(const emb_response *response, size_t index)
{
    if (index >= emb_response_count(response))
        return NULL;
    return (const emb_response *)unwrap(response)->element[index];
}

void emb_response_free(emb_response *response)
{
    if (response)
        freeReplyObject(response);
}
