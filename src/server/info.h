/* The server's figures. Each is declared once, for INFO and for the metrics. */
#ifndef EMB_SERVER_INFO_H
#define EMB_SERVER_INFO_H

#include "server/server.h"
#include "store/query.h"

enum { EMB_MOST_FIGURES = 48 };

typedef struct emb_figure {
    const char *section;
    const char *field;  /* in INFO, under Redis's name where it has one */
    const char *metric; /* NULL for none; a counter's ends in _total */
    const char *summary;
    int64_t value;
    const char *text; /* if not NULL, INFO shows this instead */
} emb_figure;

typedef struct emb_report {
    emb_figure figures[EMB_MOST_FIGURES]; /* ends with one that has no section */
    emb_summary *tables;                  /* in the session's scratch; none while loading */
    size_t table_count;
} emb_report;

emb_status emb_report_collect(emb_server *server, emb_session *session, emb_report *report);

/* Writes INFO's text, with the sections that are named, or all. */
emb_status emb_info_print(emb_server *server, emb_session *session, emb_span sections, FILE *out);

#endif
