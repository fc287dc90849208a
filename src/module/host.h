/* The part of the module interface that we use. Redis 7.0 and later and Valkey share it. No package
 * ships its header, so the numbers and layouts are declared here. */
#ifndef EMB_MODULE_HOST_H
#define EMB_MODULE_HOST_H

#include "base/scratch.h"

typedef struct host_context host_context;
typedef struct host_string host_string;
typedef struct host_key host_key;
typedef struct host_type host_type;
typedef struct host_io host_io;
typedef struct host_command host_command;
typedef struct host_cursor host_cursor;
typedef struct host_user host_user;

enum { HOST_OK = 0, HOST_ERROR = 1 };
enum { HOST_OPEN_READ = 1 << 0, HOST_OPEN_WRITE = 1 << 1 };

enum host_state {
    HOST_IN_SCRIPT = 1 << 0,
    HOST_IS_REPLICA = 1 << 3,
    HOST_IS_FULL = 1 << 10,
    HOST_IS_NEARLY_FULL = 1 << 11, /* past three quarters of maxmemory */
    HOST_FROM_PRIMARY = 1 << 12,
    HOST_IS_LOADING = 1 << 13,
    HOST_SPEAKS_RESP3 = 1 << 22
};

enum host_option {
    HOST_HANDLES_IO_ERRORS = 1 << 0,
    HOST_SIGNALS_CHANGES_ITSELF = 1 << 1,
    HOST_HANDLES_ASYNC_LOADS = 1 << 2,
    HOST_HANDLES_ATOMIC_MIGRATION = 1 << 5 /* Valkey's */
};

/* The id of the client that replays the AOF. */
#define HOST_AOF_CLIENT UINT64_MAX

typedef struct host_type_methods {
    uint64_t version; /* 3 for these fields */
    void *(*load)(host_io *io, int format);
    void (*save)(host_io *io, void *value);
    void (*rewrite)(host_io *io, host_string *name, void *value);
    size_t (*measure)(const void *value);
    void *digest;
    void (*free)(void *value);
    void *aux_load, *aux_save;
    int aux_triggers;
    size_t (*free_effort)(host_string *name, const void *value);
    void *unlink, *copy, *defrag;
} host_type_methods;

enum host_key_use {
    HOST_KEY_READ_ONLY = 1 << 0,
    HOST_KEY_READ_WRITE = 1 << 1,
    HOST_KEY_ACCESS = 1 << 4,
    HOST_KEY_UPDATE = 1 << 5
};

enum { HOST_KEYS_BEGIN_AT_INDEX = 2, HOST_KEYS_ARE_RANGE = 2 };

typedef struct host_key_spec {
    const char *notes;
    uint64_t use;
    int begin_kind;
    union {
        int index;
        const void *room[2];
    } begin;
    int find_kind;
    int last, step, limit;
} host_key_spec;

typedef struct host_info_version {
    int version; /* 1 for these layouts */
    size_t history_entry_bytes, key_spec_bytes, argument_bytes;
} host_info_version;

typedef struct host_command_info {
    const host_info_version *version;
    const char *summary, *complexity, *since;
    const void *history;
    const char *tips;
    int arity;
    const host_key_spec *keys; /* ends with zeros */
    const void *arguments;
} host_command_info;

typedef int host_handler(host_context *context, host_string **words, int count);
typedef void host_visitor(host_context *context, host_string *name, host_key *key, void *data);
typedef void host_alarm(host_context *context, void *data);

/* Each is the host's RedisModule_NAME. */
#define HOST_FUNCTIONS(X)                                                                          \
    X(int, ACLCheckCommandPermissions, (host_user *, host_string **, int))                         \
    X(int, AvoidReplicaTraffic, (void))                                                            \
    X(void, CloseKey, (host_key *))                                                                \
    X(int, CreateCommand,                                                                          \
      (host_context *, const char *, host_handler *, const char *, int, int, int))                 \
    X(host_type *, CreateDataType, (host_context *, const char *, int, const host_type_methods *)) \
    X(host_string *, CreateString, (host_context *, const char *, size_t))                         \
    X(uint64_t, CreateTimer, (host_context *, long long, host_alarm *, void *))                    \
    X(void, EmitAOF, (host_io *, const char *, const char *, ...))                                 \
    X(void, Free, (void *))                                                                        \
    X(void, FreeModuleUser, (host_user *))                                                         \
    X(void, FreeString, (host_context *, host_string *))                                           \
    X(unsigned long long, GetClientId, (host_context *))                                           \
    X(host_string *, GetClientUserNameById, (host_context *, uint64_t))                            \
    X(host_command *, GetCommand, (host_context *, const char *))                                  \
    X(int, GetContextFlags, (host_context *))                                                      \
    X(host_string *, GetCurrentUserName, (host_context *))                                         \
    X(host_user *, GetModuleUserFromUserName, (host_string *))                                     \
    X(int, IsIOError, (host_io *))                                                                 \
    X(int, IsModuleNameBusy, (const char *))                                                       \
    X(int, KeyType, (host_key *))                                                                  \
    X(char *, LoadStringBuffer, (host_io *, size_t *))                                             \
    X(uint64_t, LoadUnsigned, (host_io *))                                                         \
    X(void, Log, (host_context *, const char *, const char *, ...))                                \
    X(void, LogIOError, (host_io *, const char *, const char *, ...))                              \
    X(host_type *, ModuleTypeGetType, (host_key *))                                                \
    X(void *, ModuleTypeGetValue, (host_key *))                                                    \
    X(int, ModuleTypeSetValue, (host_key *, host_type *, void *))                                  \
    X(host_key *, OpenKey, (host_context *, host_string *, int))                                   \
    X(int, Replicate, (host_context *, const char *, const char *, ...))                           \
    X(int, ReplicateVerbatim, (host_context *))                                                    \
    X(int, ReplyWithArray, (host_context *, long))                                                 \
    X(int, ReplyWithDouble, (host_context *, double))                                              \
    X(int, ReplyWithError, (host_context *, const char *))                                         \
    X(int, ReplyWithLongLong, (host_context *, long long))                                         \
    X(int, ReplyWithMap, (host_context *, long))                                                   \
    X(int, ReplyWithNull, (host_context *))                                                        \
    X(int, ReplyWithSimpleString, (host_context *, const char *))                                  \
    X(int, ReplyWithStringBuffer, (host_context *, const char *, size_t))                          \
    X(void, SaveStringBuffer, (host_io *, const char *, size_t))                                   \
    X(void, SaveUnsigned, (host_io *, uint64_t))                                                   \
    X(int, Scan, (host_context *, host_cursor *, host_visitor *, void *))                          \
    X(host_cursor *, ScanCursorCreate, (void))                                                     \
    X(void, ScanCursorDestroy, (host_cursor *))                                                    \
    X(void, ScanCursorRestart, (host_cursor *))                                                    \
    X(int, SelectDb, (host_context *, int))                                                        \
    X(int, SetCommandInfo, (host_command *, const host_command_info *))                            \
    X(void, SetModuleAttribs, (host_context *, const char *, int, int))                            \
    X(void, SetModuleOptions, (host_context *, int))                                               \
    X(int, SignalModifiedKey, (host_context *, host_string *))                                     \
    X(const char *, StringPtrLen, (const host_string *, size_t *))                                 \
    X(void *, TryAlloc, (size_t))                                                                  \
    X(int, UnlinkKey, (host_key *))

/* These are NULL on a host that lacks them. */
#define HOST_NEWER_FUNCTIONS(X)                                                                    \
    X(int, MustObeyClient, (host_context *))                                                       \
    X(int, SetCommandACLCategories, (host_command *, const char *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration */
#define HOST_DECLARE(result, name, parameters) result(*name) parameters;

extern struct host_functions {
    HOST_FUNCTIONS(HOST_DECLARE)
    HOST_NEWER_FUNCTIONS(HOST_DECLARE)
    bool is_valkey;
} host;

/* Fills `host`. Returns the name of a function that the host lacks, or NULL. */
const char *host_bind(host_context *context);

/* The host's memory, for any thread: as it comes, or zeroed and aligned to 64 bytes. */
extern const emb_allocator host_plain_memory;
extern const emb_allocator host_table_memory;

static inline emb_bytes host_bytes(const host_string *string)
{
    emb_bytes bytes;
    bytes.data = host.StringPtrLen(string, &bytes.size);
    return bytes;
}

#endif
