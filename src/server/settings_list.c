/* The settings: a row for each, and the kinds of value that they take. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/host.h"
#include "server/settings.h"
#include "tensor/literal.h"

#define PARSER(name)                                                                               \
    static emb_status name(const emb_setting *setting __attribute__((unused)), emb_span values,    \
                           emb_settings *settings, emb_error *error __attribute__((unused)))
#define PRINTER(name)                                                                              \
    static void name(const emb_setting *setting __attribute__((unused)),                           \
                     const emb_settings *settings, FILE *out)
#define FIELD(type) (*(type *)((uintptr_t)settings + setting->offset))
#define VALUE (values.words[0])

PARSER(parse_integer)
{
    return emb_integer_parse(VALUE, setting->min, setting->max, &FIELD(int64_t), error);
}

PRINTER(print_integer)
{
    (void)fprintf(out, "%" PRId64, FIELD(int64_t));
}

/* A number, or `off` or "" for 0. */
PARSER(parse_optional)
{
    FIELD(int64_t) = 0;
    bool is_off = VALUE.size == 0 || emb_bytes_is(VALUE, "off");
    return is_off ? EMB_OK : parse_integer(setting, values, settings, error);
}

PARSER(parse_port)
{
    FIELD(int64_t) = EMB_PORT_AUTO;
    return emb_bytes_is(VALUE, "auto") ? EMB_OK : parse_optional(setting, values, settings, error);
}

PARSER(parse_threads)
{
    FIELD(int64_t) = EMB_MIN(emb_host_cpus(), setting->max);
    return emb_bytes_is(VALUE, "auto") ? EMB_OK : parse_integer(setting, values, settings, error);
}

PARSER(parse_size)
{
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"", 1},
                 {"b", 1},
                 {"k", 1000},
                 {"kb", 1 << 10},
                 {"m", 1000000},
                 {"mb", 1 << 20},
                 {"g", 1000000000},
                 {"gb", 1 << 30},
                 {"t", 1000000000000},
                 {"tb", INT64_C(1) << 40}};
    emb_bytes digits = {VALUE.data, strspn(VALUE.data, "0123456789")};
    for (size_t i = 0; i < EMB_COUNT_OF(units); i++) {
        int64_t count;
        if (strcasecmp(VALUE.data + digits.size, units[i].name) != 0 ||
            emb_integer_parse(digits, 0, setting->max / units[i].bytes, &count, error) != EMB_OK)
            continue;
        FIELD(int64_t) = count * units[i].bytes;
        if (FIELD(int64_t) >= setting->min)
            return EMB_OK;
    }
    return emb_fail(error, EMB_ERR,
                    "expected a size such as 512mb, from %" PRId64 " to %" PRId64 " bytes, got %s",
                    setting->min, setting->max, EMB_QUOTE(VALUE));
}

PARSER(parse_memory)
{
    FIELD(int64_t) = emb_host_memory_bytes() / 10 * 8;
    return emb_bytes_is(VALUE, "auto") ? EMB_OK : parse_size(setting, values, settings, error);
}

PARSER(parse_mode)
{
    FIELD(int64_t) = strtol(VALUE.data, NULL, 8);
    if (VALUE.size == 0 || strspn(VALUE.data, "01234567") != VALUE.size || FIELD(int64_t) > 0777)
        return emb_fail(error, EMB_ERR, "expected an octal mode such as 660, got %s",
                        EMB_QUOTE(VALUE));
    return EMB_OK;
}

PRINTER(print_mode)
{
    (void)fprintf(out, "%" PRIo64, FIELD(int64_t));
}

/* The `index`th of the setting's choices, which its `value` lists; empty past the last. */
static emb_bytes choice_at(const emb_setting *setting, int index)
{
    const char *at = setting->value;
    for (; index > 0 && *at; index--)
        at += strcspn(at, "|") + (strchr(at, '|') != NULL);
    return (emb_bytes){at, strcspn(at, "|")};
}

PARSER(parse_choice)
{
    emb_bytes choice;
    for (int index = 0; (choice = choice_at(setting, index)).size; index++)
        if (choice.size == VALUE.size && strncasecmp(choice.data, VALUE.data, choice.size) == 0) {
            FIELD(unsigned) = (unsigned)index;
            return EMB_OK;
        }
    return emb_fail(error, EMB_ERR, "expected %s, got %s", setting->value, EMB_QUOTE(VALUE));
}

PRINTER(print_choice)
{
    emb_bytes choice = choice_at(setting, (int)FIELD(unsigned));
    (void)fwrite(choice.data, 1, choice.size, out);
}

PARSER(parse_flag)
{
    FIELD(bool) = emb_bytes_is(VALUE, "yes");
    if (!FIELD(bool) && !emb_bytes_is(VALUE, "no"))
        return emb_fail(error, EMB_ERR, "expected yes or no, got %s", EMB_QUOTE(VALUE));
    return EMB_OK;
}

PRINTER(print_flag)
{
    (void)fputs(FIELD(bool) ? "yes" : "no", out);
}

PARSER(parse_text)
{
    FIELD(const char *) = VALUE.size ? VALUE.data : NULL;
    return EMB_OK;
}

PRINTER(print_text)
{
    (void)fputs(FIELD(const char *) ? FIELD(const char *) : "", out);
}

PARSER(parse_password_file)
{
    char *line;
    EMB_TRY(emb_settings_slurp(settings, VALUE.data, &line, error));
    size_t size = strcspn(line, "\r\n");
    if (size == 0 || line[size + strspn(line + size, "\r\n")] != '\0')
        return emb_fail(error, EMB_ERR, "%s: expected one line, with the password", VALUE.data);
    line[size] = '\0';
    FIELD(const char *) = line;
    return EMB_OK;
}

PARSER(parse_addresses)
{
    for (size_t i = 0; i <= EMB_MOST_ADDRESSES; i++)
        settings->bind[i] = i < values.count ? values.words[i].data : NULL;
    return EMB_OK;
}

PRINTER(print_addresses)
{
    for (size_t i = 0; settings->bind[i]; i++)
        (void)fprintf(out, "%s%s", i ? " " : "", settings->bind[i]);
}

PARSER(parse_load)
{
    emb_load load = {.path = VALUE.data};
    if (values.count > 1) {
        EMB_TRY(emb_name_check(VALUE, error));
        load = (emb_load){VALUE.data, values.words[1].data,
                          values.count > 2 ? values.words[2].data : NULL};
    }
    emb_persist_config *persist = &settings->persist;
    emb_load *loads = realloc((void *)persist->loads, (persist->load_count + 1) * sizeof load);
    if (!loads)
        return emb_fail(error, EMB_OOM, "out of memory");
    loads[persist->load_count++] = load;
    persist->loads = loads;
    return EMB_OK;
}

static const emb_setting_kind integer = {parse_integer, print_integer, 1, 1};
static const emb_setting_kind optional = {parse_optional, print_integer, 1, 1};
static const emb_setting_kind port = {parse_port, print_integer, 1, 1};
static const emb_setting_kind threads = {parse_threads, print_integer, 1, 1};
static const emb_setting_kind size = {parse_size, print_integer, 1, 1};
static const emb_setting_kind memory = {parse_memory, print_integer, 1, 1};
static const emb_setting_kind mode = {parse_mode, print_mode, 1, 1};
static const emb_setting_kind choice = {parse_choice, print_choice, 1, 1};
static const emb_setting_kind flag = {parse_flag, print_flag, 1, 1};
static const emb_setting_kind text = {parse_text, print_text, 1, 1};
static const emb_setting_kind password = {parse_text, NULL, 1, 1};
static const emb_setting_kind password_file = {parse_password_file, NULL, 1, 1};
static const emb_setting_kind addresses = {parse_addresses, print_addresses, 1, EMB_MOST_ADDRESSES};
static const emb_setting_kind table_load = {parse_load, NULL, 2, 3};
static const emb_setting_kind snapshot_load = {parse_load, NULL, 1, 1};

#define AT(field) offsetof(emb_settings, field)

/* clang-format off */
const emb_setting emb_setting_list[] = {
    {"port", "PORT", "7379", &port, AT(port), .max = 65535,
     .summary = "The TCP port; 0 for none, or auto for a free one."},
    {"bind", "ADDRESS...", "127.0.0.1", &addresses,
     .summary = "Where to listen. Any but a loopback address needs requirepass."},
    {"unixsocket", "PATH", NULL, &text, AT(unixsocket),
     .summary = "The Unix socket, which is also the door to shared memory; DIR/embstore.sock unless "
                "given, or off. Put it outside dir for other users."},
    {"unixsocketperm", "MODE", "600", &mode, AT(unixsocketperm),
     .summary = "Who may connect to the Unix socket."},
    {"metrics-port", "PORT", "off", &port, AT(metrics_port), .max = 65535,
     .summary = "Serves /metrics, /healthz and /readyz over HTTP, with no password, on the bind "
                "addresses."},
    {"requirepass", "PASSWORD", NULL, &password, AT(requirepass), .secret = true,
     .summary = "The password for full access; EMBSTORE_PASSWORD unless given."},
    {"requirepass-file", "FILE", NULL, &password_file, AT(requirepass),
     .summary = "The same, from a file, which keeps it out of ps."},
    {"readonlypass", "PASSWORD", NULL, &password, AT(readonlypass), .secret = true,
     .summary = "A password for clients that may not write, store rows, save or stop the server. "
                "Needs requirepass."},
    {"readonlypass-file", "FILE", NULL, &password_file, AT(readonlypass),
     .summary = "The same, from a file."},
    {"dir", "DIR", "./embstore-data", &text, AT(persist.dir),
     .summary = "Where snapshots and the log go. It is made with mode 0700, and locked against a "
                "second server."},
    {"appendonly", "yes|no", "yes", &flag, AT(persist.appendonly),
     .summary = "Logs every write before it is acknowledged."},
    {"appendfsync", "everysec|always|no", "everysec", &choice, AT(persist.appendfsync),
     .summary = "When the log is synced, which bounds what a power cut can lose."},
    {"save", "SECONDS", "900", &optional, AT(persist.save_seconds), .max = INT32_MAX,
     .summary = "The time between snapshots while data changes; 0 for none. A clean stop saves in "
                "any case."},
    {"load", "TABLE FILE [TENSOR]", NULL, &table_load,
     .summary = "Reads a table from a file at the start, in the format that its name implies, as "
                "embstore import does. Repeatable."},
    {"load-snapshot", "DIR", NULL, &snapshot_load,
     .summary = "Reads all the tables of a snapshot at the start. Repeatable."},
    {"load-existing", "stop|keep|replace", "stop", &choice, AT(persist.load_existing),
     .summary = "What a load does if dir holds a table of that name from another source. One from "
                "the same source is always kept."},
    {"maxmemory", "SIZE", "auto", &memory, AT(maxmemory_bytes), 1 << 20, INT64_C(1) << 45,
     .summary = "Past it, writes that need memory are refused; nothing is dropped. auto is 80% of "
                "the cgroup's limit, or of RAM."},
    {"maxclients", "N", "10000", &integer, AT(maxclients), 1, 1000000,
     .summary = "The most connections; fewer if the limit on open files demands it."},
    {"max-request-bytes", "SIZE", "1gb", &size, AT(max_request_bytes), 1 << 16, INT64_C(1) << 34,
     .summary = "The largest request, or transaction."},
    {"max-reply-bytes", "SIZE", "1gb", &size, AT(max_reply_bytes), 1 << 16, INT64_C(1) << 34,
     .summary = "The largest reply. A text vector counts as the longest that it could be."},
    {"dump-timeout", "SECONDS", "600", &integer, AT(dump_timeout_s), 1, INT32_MAX,
     .summary = "Ends an export that has read nothing for this long, since it holds memory."},
    {"threads", "N", "auto", &threads, AT(threads), 1, 1024,
     .summary = "The event loops; auto is the CPUs that the process may use, cgroup quota included."},
    {"busy-poll", "MICROSECONDS", "100", &optional, AT(busy_poll_us), .max = 1000000,
     .summary = "How long a loop looks out for the next request before it sleeps, as long as "
                "requests keep coming that soon; 0 for never. Never on a single CPU."},
    {"slowlog-log-slower-than", "MICROSECONDS", "10000", &integer, AT(slowlog_us), -1, INT64_MAX,
     .summary = "What SLOWLOG keeps; -1 for nothing."},
    {"exit-with", "PID", NULL, &optional, AT(exit_with), .max = INT32_MAX,
     .summary = "Saves and stops when that process, such as a training job, ends."},
    {0},
};
/* clang-format on */
