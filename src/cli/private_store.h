/* A store on the ordinary heap, which no other process reads. */
#ifndef EMB_CLI_PRIVATE_STORE_H
#define EMB_CLI_PRIVATE_STORE_H

#include "store/store.h"

/* Returns NULL if there is no memory. */
emb_store *emb_private_store_new(void);

#endif
