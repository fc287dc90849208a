/* The reader of conf files. */
#include <stdlib.h>

#include "server/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    emb_settings settings = {0};
    emb_error error;
    /* A password file could be anything on this machine. */
    if (!strcasestr(text, "-file") && !strchr(text, '\\'))
        (void)emb_settings_read_conf(text, &settings, &error);
    emb_settings_free(&settings);
    free(text);
    return 0;
}
