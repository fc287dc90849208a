#include "client/cluster/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "tensor/literal.h"

enum {
    MARK_BYTES = sizeof EMB_NEW_PREFIX "01234567:" - 1,
    LONGEST_NAME_BYTES = EMB_KEY_BYTES - EMB_KEY_EXTRA_BYTES - MARK_BYTES
};

static size_t mark_bytes(emb_bytes name)
{
    return emb_name_is_new(name) && name.size > MARK_BYTES ? MARK_BYTES : 0;
}

emb_bytes emb_final_name(emb_bytes name)
{
    return (emb_bytes){name.data + mark_bytes(name), name.size - mark_bytes(name)};
}

emb_status emb_spread_name_check(emb_bytes name, emb_error *error)
{
    size_t good = 0;
    for (size_t bytes = 1; bytes && good < name.size; good += bytes)
        bytes = emb_printable_bytes((emb_bytes){name.data + good, name.size - good});
    /* The slot comes from what is between the first braces, which must include the partition. */
    if (good == name.size && good >= 1 && emb_final_name(name).size <= LONGEST_NAME_BYTES &&
        !memchr(name.data, '}', name.size))
        return EMB_OK;
    return emb_fail(error, EMB_ERR,
                    "on a cluster, expected a table name of 1 to %d bytes of printable UTF-8 "
                    "without '}', got %s",
                    LONGEST_NAME_BYTES, EMB_QUOTE(name));
}

emb_status emb_new_name(emb_bytes name, char out[EMB_KEY_BYTES], emb_error *error)
{
    uint32_t token;
    if (emb_name_is_new(name))
        return emb_fail(error, EMB_ERR, "names that begin with '" EMB_NEW_PREFIX "' are reserved");
    if (getentropy(&token, sizeof token) != 0)
        return emb_fail(error, EMB_ERR, "the kernel gave no random name");
    (void)snprintf(out, EMB_KEY_BYTES, EMB_NEW_PREFIX "%08" PRIx32 ":%.*s", token, (int)name.size,
                   name.data);
    return EMB_OK;
}

emb_bytes emb_partition_key(emb_bytes name, size_t partition, char *out)
{
    char digits[EMB_NUMBER_BYTES];
    emb_bytes final = emb_final_name(name);
    char *end = stpcpy(mempcpy(out, name.data, mark_bytes(name)), "{");
    end = stpcpy(mempcpy(end, final.data, final.size), ":");
    end = stpcpy(mempcpy(end, digits, emb_integer_format((int64_t)partition, digits)), "}");
    return (emb_bytes){out, end - out};
}

emb_bytes emb_first_key_to_name(char *key, size_t size)
{
    size_t mark = mark_bytes((emb_bytes){key, size});
    if (size <= mark + strlen("{:0}") || key[mark] != '{' || memcmp(key + size - 3, ":0}", 3) != 0)
        return (emb_bytes){0};
    return (emb_bytes){memmove(key + 1, key, mark), size - strlen("{:0}")};
}
