#include "client/address.h"

#include <ctype.h>
#include <stdlib.h>

#include "tensor/literal.h"

static emb_status refuse(emb_error *error, const char *fault)
{
    return emb_fail(error, EMB_ERR,
                    "expected HOST:PORT, redis://[[USER]:PASSWORD@]HOST:PORT or unix:///PATH, "
                    "got an address with %s",
                    fault);
}

static emb_status copy(const char *text, size_t size, char **out, emb_error *error)
{
    *out = strndup(text, size);
    return *out ? EMB_OK : emb_fail(error, EMB_OOM, "no memory for the address");
}

static bool skip(const char **text, const char *prefix)
{
    bool found = strncasecmp(*text, prefix, strlen(prefix)) == 0;
    if (found)
        *text += strlen(prefix);
    return found;
}

static void decode_percents(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
            *out++ = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

static emb_status parse_host_and_port(emb_bytes text, emb_address *address, emb_error *error)
{
    const char *colon = memrchr(text.data, ':', text.size);
    if (!colon)
        return refuse(error, "no port");
    emb_bytes host = {text.data, colon - text.data};
    int64_t port;
    if (emb_integer_parse((emb_bytes){colon + 1, text.size - host.size - 1}, 1, UINT16_MAX, &port,
                          error) != EMB_OK)
        return refuse(error, "a port that is not from 1 to 65535");
    if (host.size >= 2 && host.data[0] == '[' && colon[-1] == ']')
        host = (emb_bytes){host.data + 1, host.size - 2};
    if (host.size == 0)
        return refuse(error, "no host");
    address->port = (int)port;
    EMB_TRY(copy(text.data, text.size, &address->label, error));
    return copy(host.data, host.size, &address->place, error);
}

static emb_status parse_url(const char *text, emb_address *address, emb_error *error)
{
    const char *at = strrchr(text, '@');
    if (at) {
        const char *colon = memchr(text, ':', at - text);
        if (!colon)
            return refuse(error, "no ':' before the password");
        if (!skip(&text, ":") && !skip(&text, "default:")) {
            EMB_TRY(copy(text, colon - text, &address->user, error));
            decode_percents(address->user);
            text = colon + 1;
        }
        EMB_TRY(copy(text, at - text, &address->password, error));
        decode_percents(address->password);
        text = at + 1;
    }
    const char *path = text + strcspn(text, "/?");
    const char *query = strchrnul(path, '?');
    if (strncmp(path, "/0", query - path) != 0)
        return refuse(error, "a database other than 0");
    if (*query &&
        (!skip(&query, "?wait=") ||
         emb_integer_parse(emb_bytes_of(query), 0, INT16_MAX, &address->replicas, error) != EMB_OK))
        return refuse(error, "a query other than ?wait=REPLICAS");
    return parse_host_and_port((emb_bytes){text, path - text}, address, error);
}

emb_status emb_address_parse(const char *text, emb_address *address, emb_error *error)
{
    const char *whole = text;
    *address = (emb_address){0};
    if (skip(&text, "redis://"))
        return parse_url(text, address, error);
    if (skip(&text, "unix://")) {
        if (!*text)
            return refuse(error, "no path");
        EMB_TRY(copy(whole, strlen(whole), &address->label, error));
        return copy(text, strlen(text), &address->place, error);
    }
    if (strpbrk(text, "/@"))
        return refuse(error, "neither redis:// nor unix:// at its start");
    return parse_host_and_port(emb_bytes_of(text), address, error);
}

void emb_address_free(emb_address *address)
{
    free(address->place);
    free(address->user);
    free(address->password);
    free(address->label);
}
