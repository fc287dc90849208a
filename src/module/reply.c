/* Keeps a handler's reply as a list of items, and then plays it to the host. */
#include "module/module.h"
#include "tensor/literal.h"

/* The hosts' own limit on a string. */
#define LARGEST_REPLY_BYTES (512 * EMB_MIB)

typedef enum item_kind { STATUS, ERROR, INTEGER, REAL, BULK, NIL, ARRAY, MAP } item_kind;

typedef struct item {
    struct item *next;
    item_kind kind;
    int64_t number;
    size_t size;
    _Alignas(64) char text[]; /* with a NUL after it */
} item;

static struct {
    emb_reply reply;
    emb_scratch memory;
    emb_error error;
    item *first, **end;
    char *blob_rest;
} kept = {.memory.allocator = &host_plain_memory};

static emb_status allow(emb_reply *reply, size_t bytes, emb_error *error)
{
    (void)reply;
    if (bytes <= LARGEST_REPLY_BYTES)
        return EMB_OK;
    return emb_fail(error, EMB_ERR, "expected a reply of at most %zu bytes, got one of %zu",
                    LARGEST_REPLY_BYTES, bytes);
}

/* Returns room for `size` bytes, or NULL once the reply has failed. */
static char *add(item_kind kind, int64_t number, size_t size)
{
    if (kept.reply.failure != EMB_OK)
        return NULL;
    item *added = NULL;
    if (allow(&kept.reply, size, &kept.error) == EMB_OK)
        added = emb_scratch_take(&kept.memory, sizeof *added + size + 1, 1, &kept.error);
    if (!added) {
        kept.reply.failure = kept.error.code;
        return NULL;
    }
    *added = (item){.kind = kind, .number = number, .size = size};
    added->text[size] = '\0';
    *kept.end = added;
    kept.end = &added->next;
    return added->text;
}

static void add_text(item_kind kind, emb_bytes text)
{
    char *room = add(kind, 0, text.size);
    if (room && text.size)
        memcpy(room, text.data, text.size);
}

#define ADDER(name, parameter, action)                                                             \
    static void name(emb_reply *reply __attribute__((unused)), parameter)                          \
    {                                                                                              \
        (void)(action);                                                                            \
    }

ADDER(add_status, const char *text, add_text(STATUS, emb_bytes_of(text)))
ADDER(add_integer, int64_t value, add(INTEGER, value, 0))
ADDER(add_real, emb_bytes digits, add_text(REAL, digits))
ADDER(add_bulk, emb_bytes bytes, add_text(BULK, bytes))
ADDER(add_array, size_t count, add(ARRAY, (int64_t)count, 0))
ADDER(add_map, size_t pairs, add(MAP, (int64_t)pairs, 0))

static void add_null(emb_reply *reply)
{
    (void)reply;
    (void)add(NIL, 0, 0);
}

static void add_error(emb_reply *reply, const char *code, const char *message)
{
    (void)reply;
    char *room = add(ERROR, 0, strlen(code) + 1 + strlen(message));
    if (room)
        (void)stpcpy(stpcpy(stpcpy(room, code), " "), message);
}

static char *open_blob(emb_reply *reply, size_t bytes, emb_error *error)
{
    (void)reply;
    kept.blob_rest = add(BULK, 0, bytes);
    if (!kept.blob_rest)
        *error = kept.error;
    return kept.blob_rest;
}

static char *advance(emb_reply *reply, size_t bytes)
{
    (void)reply;
    return kept.blob_rest += bytes;
}

emb_reply *emb_module_reply_begin(void)
{
    static const emb_reply_ops ops = {.status = add_status,
                                      .error = add_error,
                                      .integer = add_integer,
                                      .real = add_real,
                                      .bulk = add_bulk,
                                      .null = add_null,
                                      .array = add_array,
                                      .map = add_map,
                                      .allow = allow,
                                      .open_blob = open_blob,
                                      .advance = advance};
    kept.reply = (emb_reply){.ops = &ops};
    kept.first = NULL;
    kept.end = &kept.first;
    return &kept.reply;
}

static int play(host_context *context, const item *each)
{
    double value;
    switch (each->kind) {
    case STATUS:
        return host.ReplyWithSimpleString(context, each->text);
    case ERROR:
        return host.ReplyWithError(context, each->text);
    case INTEGER:
        return host.ReplyWithLongLong(context, each->number);
    case NIL:
        return host.ReplyWithNull(context);
    case ARRAY:
        return host.ReplyWithArray(context, each->number);
    case MAP:
        return host.ReplyWithMap(context, each->number);
    default:
        /* RESP2 has a real as text, and ours has fewer digits than the host's. */
        if (each->kind == REAL && host.GetContextFlags(context) & HOST_SPEAKS_RESP3 &&
            emb_real_parse((emb_bytes){each->text, each->size}, &value, &kept.error) == EMB_OK)
            return host.ReplyWithDouble(context, value);
        return host.ReplyWithStringBuffer(context, each->text, each->size);
    }
}

void emb_module_reply_end(host_context *context, emb_status status, const emb_error *error)
{
    if (status != EMB_OK || kept.reply.failure != EMB_OK) {
        char line[sizeof error->message + 16];
        error = status != EMB_OK ? error : &kept.error;
        (void)snprintf(line, sizeof line, "%s %s", emb_status_name(error->code), error->message);
        host.ReplyWithError(context, line);
    } else {
        for (const item *each = kept.first; each; each = each->next)
            (void)play(context, each);
    }
    static emb_module_memory memory = {&kept.memory, false};
    emb_module_recycle(context, &memory);
}
