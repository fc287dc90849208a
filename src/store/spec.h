/* A table's definition, and the options that spell it. Each option is declared once, and serves
 * EMB.CREATE, EMB.ALTER, EMB.INFO, the log and the manifest alike. */
#ifndef EMB_STORE_SPEC_H
#define EMB_STORE_SPEC_H

#include "tensor/init.h"
#include "tensor/optimizer.h"

typedef enum emb_eviction { EMB_EVICT_NONE, EMB_EVICT_LRU, EMB_EVICT_LFU } emb_eviction;

/* Which rows a table takes in and keeps. Each is 0 for no limit. */
typedef struct emb_limits {
    int64_t admit;
    int64_t max_rows;
    int64_t ttl_s;
    emb_eviction eviction;
} emb_limits;

typedef struct emb_spec {
    emb_row_recipe recipe;
    emb_optimizer optimizer;
    int64_t step; /* pushes move it */
    emb_limits limits;
    int64_t partitions; /* of the table that this is one of; 0 if it was not given */
} emb_spec;

enum {
    EMB_MAX_NAME_BYTES = 255,
    EMB_OPTION_TEXT_BYTES = EMB_INIT_TEXT_BYTES,
    EMB_SPEC_TEXT_BYTES = 768
};

typedef enum emb_option_type {
    EMB_OPTION_TEXT,
    EMB_OPTION_INTEGER,
    EMB_OPTION_REAL
} emb_option_type;

typedef struct emb_option emb_option;

struct emb_option {
    const char *name;  /* "DIM" */
    const char *value; /* "n": how the usage line shows what follows the name */
    const char *summary;
    bool alterable;
    emb_option_type type;
    emb_knob knob; /* for the options that tune the optimizer */
    /* Reads the value from the start of `words`, which are at least one, and counts those `used`.
     */
    emb_status (*parse)(const emb_option *option, const emb_bytes *words, size_t count,
                        size_t *used, emb_spec *spec, emb_error *error);
    /* Writes the value and a NUL; equal values give equal text. False if the option is off, or is a
     * knob that the optimizer does not use. */
    bool (*format)(const emb_option *option, const emb_spec *spec, char out[EMB_OPTION_TEXT_BYTES]);
};

/* Ends with a row that has no name. */
extern const emb_option emb_table_options[];

/* Accepts 1 to 255 bytes of printable UTF-8. */
emb_status emb_name_check(emb_bytes name, emb_error *error);

/* Reads EMB.CREATE's options, with spaces between the words, for the table called `name`. What they
 * leave out gets its default. */
emb_status emb_spec_parse(emb_bytes name, emb_bytes options, emb_spec *spec, emb_error *error);

/* Writes every option, and a NUL: the text reads back to `spec` under any name and any defaults. */
void emb_spec_format(const emb_spec *spec, char out[EMB_SPEC_TEXT_BYTES]);

/* Succeeds if each of EMB.CREATE's `options` equals the table's, as it was created or as it is now.
 */
emb_status emb_spec_match(emb_bytes options, const emb_spec *created, const emb_spec *now,
                          emb_error *error);

/* Gives what `now` becomes under EMB.ALTER's `options`. */
emb_status emb_spec_alter(emb_bytes options, const emb_spec *now, emb_spec *altered,
                          emb_error *error);

#endif
