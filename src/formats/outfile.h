/* Files and folders for the user, which appear under their names only once they are whole. Unlike
 * the data folder's, they get the usual permissions. */
#ifndef EMB_FORMATS_OUTFILE_H
#define EMB_FORMATS_OUTFILE_H

#include <stdio.h>

#include "formats/file.h"

/* All zeros is closed. */
typedef struct emb_outfile {
    emb_file file; /* under the name that it will get; for writing at offsets */
    struct gzFile_s *stream;
    emb_path target;
    emb_path temporary; /* empty if what is written shows at once, as with a pipe */
} emb_outfile;

/* Begins a file that will replace any at `path`. "-" is standard output. What is put in a file
 * named *.gz is compressed. Close it after an error too. */
emb_status emb_outfile_open(emb_outfile *out, const char *path, emb_error *error);

/* Begins a folder, to be filled under `temporary`. Refuses to replace one that holds anything. */
emb_status emb_outfile_open_folder(emb_outfile *out, const char *path, emb_error *error);

/* Appends, through a buffer. */
emb_status emb_outfile_put(emb_outfile *out, emb_bytes data, emb_error *error);

/* Puts everything on the disk, so that only the rename is left. */
emb_status emb_outfile_flush(emb_outfile *out, emb_error *error);

/* Flushes it, and gives it its name. Does nothing to a closed one. */
emb_status emb_outfile_publish(emb_outfile *out, emb_error *error);

/* Removes what was not published. */
void emb_outfile_close(emb_outfile *out);

/* Makes a file with no name for work in progress, on the same disk as `out` if that is on one. */
emb_status emb_outfile_spool(const emb_outfile *out, FILE **spool, emb_error *error);

#endif
