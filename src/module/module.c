/* The entry point, which is all that the module exports. */
#include "module/module.h"

enum { MODULE_VERSION = 100, INTERFACE_VERSION = 1 };

__attribute__((visibility("default"))) host_handler RedisModule_OnLoad;

int RedisModule_OnLoad(host_context *context, host_string **words, int count)
{
    const char *missing = host_bind(context);
    if (missing) {
        (void)fprintf(stderr, "embstore needs Redis 7.0 or Valkey: this server lacks %s\n",
                      missing);
        return HOST_ERROR;
    }
    /* A second load of one file would share the first one's variables. */
    if (host.IsModuleNameBusy("embstore")) {
        host.Log(NULL, "warning", "embstore is loaded already");
        return HOST_ERROR;
    }
    host.SetModuleAttribs(context, "embstore", MODULE_VERSION, INTERFACE_VERSION);
    if (count) {
        host.Log(context, "warning", "expected no arguments, got %s",
                 EMB_QUOTE(host_bytes(words[0])));
        return HOST_ERROR;
    }
    /* All that we keep is in the keys, so loading beside old data and moving slots need no care. */
    host.SetModuleOptions(context, HOST_HANDLES_IO_ERRORS | HOST_SIGNALS_CHANGES_ITSELF |
                                       HOST_HANDLES_ASYNC_LOADS |
                                       (host.is_valkey ? HOST_HANDLES_ATOMIC_MIGRATION : 0));
    if (!emb_module_add_type(context) || !emb_module_add_commands(context) || !emb_module_open())
        return HOST_ERROR;
    emb_module_start_sweeping(context);
    return HOST_OK;
}
