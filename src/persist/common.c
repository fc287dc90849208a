#include "persist/common.h"

#include <inttypes.h>
#include <stdio.h>

emb_status emb_format_check(int64_t format, emb_error *error)
{
    if (format == EMB_FORMAT)
        return EMB_OK;
    return emb_fail(error, EMB_ERR, "expected format %d, got format %" PRId64 "%s", EMB_FORMAT,
                    format, format > EMB_FORMAT ? ", which takes a newer embstore" : "");
}

emb_checksum emb_checksum_of(uint64_t hash)
{
    emb_checksum checksum;
    (void)snprintf(checksum.text, sizeof checksum.text, "%016" PRIx64, hash);
    return checksum;
}
