/* The sink that fills a staged table on a server. Nobody sees the table until it is renamed or
 * applied, and the server drops it if the connection closes first. */
#ifndef EMB_CLI_UPLOAD_H
#define EMB_CLI_UPLOAD_H

#include "cli/remote.h"

enum { EMB_UPLOADS_IN_FLIGHT = 3 };

typedef struct emb_upload {
    emb_row_sink sink;
    emb_remote *remote;
    emb_job *job;
    const emb_dtype *wanted;         /* what to convert to, or NULL */
    const emb_table_stats *existing; /* a table that the rows must fit, or NULL */
    bool is_bare;                    /* set it to leave an image's optimizer and limits behind */
    int64_t partitions;              /* on a cluster; 0 for the source's, or else the default */

    char staged[EMB_MAX_NAME_BYTES + 1];
    emb_head head;   /* as the source has it; `image` is set if all of that is kept */
    emb_dtype dtype; /* of the staged table */
    uint64_t sent;   /* rows, duplicates included */

    int64_t max_rows; /* on a host: an image's MAXROWS, and the rows that each partition has */
    int64_t *shares;

    emb_table_handle *table;
    size_t batch_rows;
    size_t turn;
    struct emb_upload_slot {
        int64_t *ids;
        char *values;
        emb_pending *pending;
    } slots[EMB_UPLOADS_IN_FLIGHT];
    emb_scratch memory;
} emb_upload;

void emb_upload_init(emb_upload *upload, emb_remote *remote, emb_job *job, const emb_dtype *wanted,
                     const emb_table_stats *existing);

/* Sends `command`, `subcommand` unless NULL, the staged name, and the columns of an image's rows.
 */
emb_status emb_upload_columns(emb_upload *upload, const char *command, const char *subcommand,
                              const emb_piece *piece);

/* Waits until the server has all the rows, and says how many distinct ones there are. */
emb_status emb_upload_finish(emb_upload *upload, uint64_t *rows);

/* Call it after emb_upload_finish has succeeded, or else after closing the client. */
void emb_upload_free(emb_upload *upload);

#endif
