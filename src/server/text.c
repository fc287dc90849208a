#include "server/text.h"

#include <stdlib.h>

emb_status emb_reply_printed(emb_call *call, emb_status (*print)(emb_call *call, FILE *out))
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    emb_status status = out ? print(call, out) : EMB_OK;
    if (!out || fclose(out) != 0 || !text)
        status = emb_fail(&call->session->error, EMB_OOM, "no memory for the reply");
    if (status == EMB_OK)
        emb_reply_bulk(call->reply, (emb_bytes){text, size});
    free(text);
    return status;
}
