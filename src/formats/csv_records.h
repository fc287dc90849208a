/* The records of a CSV file, with its delimiter found from its first lines. */
#ifndef EMB_FORMATS_CSV_RECORDS_H
#define EMB_FORMATS_CSV_RECORDS_H

#include <csv.h>

#include "formats/input.h"
#include "formats/sink.h"

typedef struct emb_csv {
    emb_input in;
    struct csv_parser parser;
    char delimiter;

    /* The last record. Its cells are trimmed and may be changed in place, and it does not end in an
     * empty one. */
    emb_bytes *cells;
    size_t count;
    uint64_t line; /* where it began */

    char *text;
    size_t text_bytes, text_room, cell_room;
    bool ended, out_of_memory;
} emb_csv;

/* Close it after an error too. */
emb_status emb_csv_open(emb_csv *csv, emb_job *job);
void emb_csv_close(emb_csv *csv);

/* Reads the next record that is not blank. At the end of the file, `count` is 0. */
emb_status emb_csv_next(emb_csv *csv);

#define emb_csv_fail(csv, ...)                                                                     \
    (emb_error_set((csv)->in.job->error, EMB_ERR, __VA_ARGS__),                                    \
     emb_input_blame(&(csv)->in, (csv)->line), EMB_ERR)

/* Reads a table from a CSV or TSV file. */
emb_status emb_csv_read(emb_job *job, emb_row_sink *sink);

#endif
