/* What this process may use of its machine, its control group's limits included. */
#ifndef EMB_SERVER_HOST_H
#define EMB_SERVER_HOST_H

#include <stdint.h>

int64_t emb_host_cpus(void);
int64_t emb_host_memory_bytes(void);
int64_t emb_host_resident_bytes(void);

/* Asks that this thread's turns on a busy CPU last about this long. Its share stays the same, but a
 * thread that wakes goes ahead of one with longer turns. Linux heeds it from 6.12 on. */
void emb_host_ask_for_turns(int64_t turn_us);

#endif
