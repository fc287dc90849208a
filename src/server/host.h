/* What this process may use of its machine, its control group's limits included. */
#ifndef EMB_SERVER_HOST_H
#define EMB_SERVER_HOST_H

#include <stdint.h>

int64_t emb_host_cpus(void);
int64_t emb_host_memory_bytes(void);
int64_t emb_host_resident_bytes(void);

#endif
