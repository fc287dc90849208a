/* The server's settings. Each is declared once, for the conf file, the flags, --help, CONFIG GET
 * and the reference. They are fixed once read. */
#ifndef EMB_SERVER_SETTINGS_H
#define EMB_SERVER_SETTINGS_H

#include "commands/command.h"
#include "persist/persist.h"

enum { EMB_PORT_AUTO = -1, EMB_MOST_ADDRESSES = 8, EMB_SETTING_TEXT_BYTES = 4096 };

typedef struct emb_settings {
    int64_t port; /* 0 for none */
    const char *bind[EMB_MOST_ADDRESSES + 1];
    const char *unixsocket; /* NULL for none */
    int64_t unixsocketperm;
    int64_t metrics_port;
    const char *requirepass; /* NULL for none */
    const char *readonlypass;
    int64_t threads;
    int64_t busy_poll_us;
    int64_t maxmemory_bytes;
    int64_t maxclients;
    int64_t max_request_bytes;
    int64_t max_reply_bytes;
    int64_t slowlog_us;
    int64_t dump_timeout_s;
    int64_t exit_with;
    emb_persist_config persist;
    emb_scratch memory; /* holds the texts */
} emb_settings;

typedef struct emb_setting emb_setting;

typedef struct emb_setting_kind {
    /* The values are NUL-terminated, and live as long as the settings. */
    emb_status (*parse)(const emb_setting *setting, emb_span values, emb_settings *settings,
                        emb_error *error);
    /* NULL for what CONFIG GET never shows. */
    void (*print)(const emb_setting *setting, const emb_settings *settings, FILE *out);
    size_t fewest_values, most_values;
} emb_setting_kind;

struct emb_setting {
    const char *name;
    const char *value;   /* how --help shows it; for a choice, the choices */
    const char *initial; /* the default, as it would be written; NULL for none */
    const emb_setting_kind *kind;
    size_t offset;
    int64_t min, max;
    bool secret;
    const char *summary;
};

/* Ends with a row that has no name. */
extern const emb_setting emb_setting_list[];

/* Reads the defaults, EMBSTORE_PASSWORD, `[FILE.conf] [--name value...]...` in that order, and
 * checks them together. `argv` is without the program's name; passwords in it are blanked. Free the
 * settings even after an error. */
emb_status emb_settings_read(char **argv, emb_settings *settings, emb_error *error);
void emb_settings_free(emb_settings *settings);

/* Applies the lines of a conf file, which it changes. Errors give the line's number. */
emb_status emb_settings_read_conf(char *text, emb_settings *settings, emb_error *error);

/* A small file's text, without a byte order mark and with a NUL after it, kept with the settings.
 */
emb_status emb_settings_slurp(emb_settings *settings, const char *path, char **text,
                              emb_error *error);

#endif
