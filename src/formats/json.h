/* JSON text, by Jansson. Use these rather than its own calls, which overlook a failure to grow
 * their buffers, and go on with some of the text left out. */
#ifndef EMB_FORMATS_JSON_H
#define EMB_FORMATS_JSON_H

#include <jansson.h>

#include "base/error.h"

/* Refuses duplicate keys. EMB_ERR says at which line the text is wrong, and how. */
emb_status emb_json_parse(emb_bytes text, json_t **json, emb_error *error);

/* A string for the caller to free, or NULL if there is no memory. */
char *emb_json_format(const json_t *json, size_t flags);

#endif
