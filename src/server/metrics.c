#include "server/metrics.h"

#include <event2/buffer.h>
#include <inttypes.h>

#include "server/info.h"

#define PRINT(...) ((void)evbuffer_add_printf(out, __VA_ARGS__))

static void declare(struct evbuffer *out, const char *name, const char *type, const char *summary)
{
    if (!type)
        type = strstr(name, "_total") ? "counter" : "gauge";
    PRINT("# HELP embstore_%s %s\n# TYPE embstore_%s %s\n", name, summary, name, type);
}

static void print_tables(struct evbuffer *out, const emb_report *report, emb_counter counter)
{
    const emb_counter_info *info = &emb_counters[counter];
    char name[64];
    (void)snprintf(name, sizeof name, "table_%s%s", info->name, info->is_level ? "" : "_total");
    declare(out, name, NULL, info->summary);
    for (const emb_summary *table = report->tables; table < report->tables + report->table_count;
         table++) {
        char label[2 * sizeof table->name];
        char *end = label;
        for (const char *at = table->name; *at; *end++ = *at++)
            if (*at == '"' || *at == '\\')
                *end++ = '\\';
        PRINT("embstore_%s{table=\"%.*s\"} %" PRIu64 "\n", name, (int)(end - label), label,
              table->counters[counter]);
    }
}

#define LATENCY "command_duration_seconds"

static void print_latencies(struct evbuffer *out, const emb_entry *entry)
{
    uint64_t calls = 0;
    for (size_t bucket = 0; bucket < EMB_LATENCY_BUCKETS; bucket++) {
        char bound[32] = "+Inf";
        if (bucket < EMB_LATENCY_BUCKETS - 1)
            (void)snprintf(bound, sizeof bound, "%g", (double)emb_latency_bounds_us[bucket] / 1e6);
        calls += entry->calls_by_latency[bucket];
        PRINT("embstore_" LATENCY "_bucket{command=\"%s\",le=\"%s\"} %" PRIu64 "\n", entry->label,
              bound, calls);
    }
    PRINT("embstore_" LATENCY "_sum{command=\"%s\"} %.6f\n", entry->label,
          (double)entry->total_us / 1e6);
    PRINT("embstore_" LATENCY "_count{command=\"%s\"} %" PRIu64 "\n", entry->label, calls);
}

static void print_report(struct evbuffer *out, const emb_server *server, const emb_report *report)
{
    for (const emb_figure *figure = report->figures; figure->section; figure++) {
        if (!figure->metric)
            continue;
        declare(out, figure->metric, NULL, figure->summary);
        PRINT("embstore_%s %" PRId64 "\n", figure->metric, figure->value);
    }
    for (int counter = 0; report->table_count && counter < EMB_COUNTER_COUNT; counter++)
        print_tables(out, report, counter);
    declare(out, LATENCY, "histogram", "How long commands ran, without the time on the network.");
    for (size_t i = 0; i < server->registry.count; i++)
        if (emb_entry_calls(&server->registry.entries[i]))
            print_latencies(out, &server->registry.entries[i]);
}

static void answer(struct evhttp_request *request, bool well, const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, well ? HTTP_OK : HTTP_SERVUNAVAIL, NULL, NULL);
}

static void on_metrics(struct evhttp_request *request, void *server)
{
    emb_session session = emb_server_session(server);
    emb_report report;
    bool collected = emb_report_collect(server, &session, &report) == EMB_OK;
    if (collected)
        print_report(evhttp_request_get_output_buffer(request), server, &report);
    emb_scratch_release(&session.scratch);
    answer(request, collected, collected ? "" : session.error.message);
}

static void on_healthz(struct evhttp_request *request, void *server)
{
    (void)server;
    answer(request, true, "ok\n");
}

static void on_readyz(struct evhttp_request *request, void *server)
{
    bool ready = ((emb_server *)server)->ready;
    answer(request, ready, ready ? "ok\n" : "loading\n");
}

struct evhttp *emb_metrics_new(emb_server *server)
{
    enum { MOST_HEADER_BYTES = 8192, TIMEOUT_S = 10 };
    struct evhttp *http = evhttp_new(server->base);
    if (!http)
        return NULL;
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, TIMEOUT_S);
    if (evhttp_set_cb(http, "/metrics", on_metrics, server) == 0 &&
        evhttp_set_cb(http, "/healthz", on_healthz, server) == 0 &&
        evhttp_set_cb(http, "/readyz", on_readyz, server) == 0)
        return http;
    evhttp_free(http);
    return NULL;
}
