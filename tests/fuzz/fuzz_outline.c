/* Whatever outline decodes, encodes to the same bytes, and a store adopts it or says why not. */
#include <stdlib.h>

#include "../unit/store/heap_store.h"
#include "store/staging.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    emb_bytes bytes = {(const char *)data, size};
    emb_outline outline;
    emb_error error;
    if (emb_outline_decode(bytes, &outline, &error) != EMB_OK)
        return 0;
    char *again = malloc(size);
    if (emb_outline_encode(&outline, again) != size || memcmp(again, data, size) != 0)
        abort();
    free(again);
    test_heap heap;
    emb_session session = test_session_open(&heap, 16 * EMB_MIB);
    (void)emb_store_adopt(&session, emb_bytes_of("t"), bytes);
    if (test_session_close(&session, &heap))
        abort();
    return 0;
}
