/* /metrics, /healthz and /readyz, on the main thread. */
#ifndef EMB_SERVER_METRICS_H
#define EMB_SERVER_METRICS_H

#include <event2/http.h>

#include "server/server.h"

/* Give it listeners, and end it with evhttp_free. NULL if there is no memory. */
struct evhttp *emb_metrics_new(emb_server *server);

#endif
