#include "formats/json.h"

#include <pthread.h>
#include <stdlib.h>

static _Thread_local enum { UNWATCHED, WATCHED, RAN_OUT } memory;

/* Once one allocation has failed, so does each later one, until Jansson takes notice. */
static void *take(size_t bytes)
{
    void *taken = memory == RAN_OUT ? NULL : malloc(bytes);
    if (!taken && memory == WATCHED)
        memory = RAN_OUT;
    return taken;
}

static void install(void)
{
    json_set_alloc_funcs(take, free);
}

static void watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    memory = WATCHED;
}

static bool end_watch(void)
{
    bool ran_out = memory == RAN_OUT;
    memory = UNWATCHED;
    return ran_out;
}

emb_status emb_json_parse(emb_bytes text, json_t **json, emb_error *error)
{
    json_error_t why;
    watch();
    *json = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &why);
    if (end_watch()) {
        json_decref(*json);
        *json = NULL;
        return emb_fail(error, EMB_OOM, "no memory for %zu bytes of JSON", text.size);
    }
    if (!*json)
        return emb_fail(error, EMB_ERR, "at line %d: %s", why.line,
                        EMB_QUOTE(emb_bytes_of(why.text)));
    return EMB_OK;
}

char *emb_json_format(const json_t *json, size_t flags)
{
    watch();
    char *text = json_dumps(json, flags);
    if (!end_watch())
        return text;
    free(text);
    return NULL;
}
