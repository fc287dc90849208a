/* What a long job shows on standard error, and how the user stops it. */
#ifndef EMB_CLI_TERMINAL_H
#define EMB_CLI_TERMINAL_H

#include "formats/format.h"

/* Prints the job's notes, and on a terminal its progress. From here on, SIGINT, SIGTERM and SIGHUP
 * fail the job, so that it can clean up; a second one ends the process. */
void emb_terminal_watch(emb_job *job);

bool emb_terminal_is_interrupted(void);

/* Takes the progress bar away. */
void emb_terminal_clear(void);

#endif
