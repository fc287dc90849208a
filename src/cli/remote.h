/* The tool's connection to a server. It never resends, since staged tables and dumps end with the
 * connection that began them. */
#ifndef EMB_CLI_REMOTE_H
#define EMB_CLI_REMOTE_H

#include "embstore/embstore.h"
#include "formats/format.h"

typedef struct emb_remote {
    emb_client *client;
    emb_error *error;        /* where every call leaves its error */
    bool is_hosted;          /* it is Redis or Valkey with the module: see cli/hosted.h */
    bool ignores_interrupts; /* a second signal still ends the tool */
} emb_remote;

/* Close the client after an error too. */
emb_status emb_remote_connect(emb_remote *remote, const char *url, emb_error *error);

/* Gives `status`, and if that is an error, takes over the client's message. */
emb_status emb_remote_check(emb_remote *remote, emb_status status);

/* Runs a command of C strings. `response` may be NULL. */
#define emb_remote_call(remote, response, ...)                                                     \
    emb_remote_check((remote),                                                                     \
                     emb_command((remote)->client, EMB_COUNT_OF(((const char *[]){__VA_ARGS__})),  \
                                 (const char *[]){__VA_ARGS__}, NULL, (response)))

static inline emb_bytes emb_response_bytes(const emb_response *response)
{
    emb_bytes bytes;
    bytes.data = emb_response_string(response, &bytes.size);
    return bytes;
}

/* A table as it was at one moment. */
typedef struct emb_download {
    emb_remote *remote;
    emb_response *encoded;
    emb_outline outline;
    emb_head head;             /* refers to `outline` */
    struct emb_joined *joined; /* these two only if hosted */
    emb_scratch memory;
} emb_download;

/* Free `encoded` and `memory` after an error too. */
emb_status emb_download_begin(emb_download *download, emb_remote *remote, const char *table);
emb_status emb_download_run(emb_download *download, emb_job *job, emb_row_sink *sink);

/* Reads a reply whose items, from `first` on, are the outline's columns. */
emb_status emb_download_piece(const emb_download *download, const emb_response *columns,
                              size_t first, emb_piece *piece);

#endif
