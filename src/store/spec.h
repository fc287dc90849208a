/* A table's definition, and the options that spell it. Each option is declared once, and serves
 * EMB.CREATE, EMB.ALTER, EMB.INFO, the log and the manifest alike. */
#ifndef EMB_STORE_SPEC_H
#define EMB_STORE_SPEC_H

#include "tensor/init.h"
#include "tensor/optimizer.h"

typedef enum emb_evict { EMB_EVICT_NONE, EMB_EVICT_LRU, EMB_EVICT_LFU } emb_evict;

typedef struct emb_spec {
    emb_row_recipe recipe;
    emb_optimizer optimizer;
} emb_spec;

enum { EMB_MAX_NAME_BYTES = 255, EMB_SPEC_TEXT_BYTES = 768 };

/* Accepts 1 to 255 bytes of printable UTF-8. */
emb_status emb_name_check(emb_bytes name, emb_error *error);

/* Reads EMB.CREATE's options, with spaces between the words, for the table called `name`. What they
 * leave out gets its default. */
emb_status emb_spec_parse(emb_bytes name, emb_bytes options, emb_spec *spec, emb_error *error);

/* Writes every option, and a NUL: the text reads back to `spec` under any name and any defaults. */
void emb_spec_format(const emb_spec *spec, char out[EMB_SPEC_TEXT_BYTES]);

#endif
