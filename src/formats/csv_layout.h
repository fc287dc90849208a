/* Where a CSV file's rows begin, and which of their cells are ids and values. */
#ifndef EMB_FORMATS_CSV_LAYOUT_H
#define EMB_FORMATS_CSV_LAYOUT_H

#include "formats/csv_records.h"

typedef struct emb_csv_layout {
    size_t id_column;
    size_t first_column; /* those before it are a spreadsheet's margin, or pandas' index */
    size_t header_cells; /* 0 if there is no header */
    /* The first row is 0, 1, 2 and so on, as is the header that pandas gives unnamed columns. */
    bool may_be_labels;
} emb_csv_layout;

/* Reads past any title and header. The first row, if there is one, is then the last record read. */
emb_status emb_csv_find_layout(emb_csv *csv, emb_csv_layout *layout);

#endif
