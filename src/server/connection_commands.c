/* The commands about a connection itself. */
#include <inttypes.h>

#include "base/clock.h"
#include "server/connection.h"
#include "server/text.h"

static const emb_param message = {.name = "message"};
static const emb_param optional_message = {.name = "message", .optional = true};
static const emb_param database = {.name = "index", .type = EMB_PARAM_INTEGER};
static const emb_param name = {.name = "name"};
static const emb_param username = {.name = "username"};
static const emb_param password = {.name = "password"};
static const emb_param password_after_user = {.name = "password", .optional = true};
static const emb_param password_or_user = {.name = "password-or-username"};
static const emb_param version = {.name = "protover", .type = EMB_PARAM_INTEGER, .optional = true};
static const emb_param hello_auth = {.name = "auth",
                                     .token = "AUTH",
                                     .type = EMB_PARAM_BLOCK,
                                     .optional = true,
                                     .children = EMB_PARAMS(&username, &password)};
static const emb_param hello_name = {.name = "name", .token = "SETNAME", .optional = true};
static const emb_param lib_name = {.name = "name", .token = "LIB-NAME"};
static const emb_param lib_version = {.name = "version", .token = "LIB-VER"};
static const emb_param attribute = {.name = "LIB-NAME or LIB-VER",
                                    .type = EMB_PARAM_ONEOF,
                                    .children = EMB_PARAMS(&lib_name, &lib_version)};

static emb_status ping(emb_call *call)
{
    emb_bytes text = emb_arg(call, &optional_message);
    return text.data ? emb_reply_bulk(call->reply, text) : emb_reply_status(call->reply, "PONG");
}

static emb_status echo(emb_call *call)
{
    return emb_reply_bulk(call->reply, emb_arg(call, &message));
}

static emb_status quit(emb_call *call)
{
    emb_caller(call)->stage = EMB_STAGE_CLOSING;
    return emb_reply_ok(call->reply);
}

static emb_status reset(emb_call *call)
{
    emb_connection_reset(emb_caller(call));
    return emb_reply_status(call->reply, "RESET");
}

static emb_status select_database(emb_call *call)
{
    if (!emb_bytes_is(emb_arg(call, &database), "0"))
        return emb_fail(&call->session->error, EMB_ERR,
                        "DB index is out of range: there is only 0");
    return emb_reply_ok(call->reply);
}

/* The time depends on the guess's length alone. */
static bool is_password(emb_bytes guess, const char *secret)
{
    if (!secret)
        return false;
    size_t size = strlen(secret);
    volatile unsigned difference = guess.size != size;
    for (size_t i = 0; i < guess.size; i++)
        difference |= (unsigned char)(guess.data[i] ^ secret[i % size]);
    return difference == 0;
}

/* Replies only on failure, which leaves the connection as it was. */
static bool log_in(emb_call *call, emb_bytes user, emb_bytes guess)
{
    emb_connection *connection = emb_caller(call);
    const emb_settings *settings = &connection->server->settings;
    bool full = is_password(guess, settings->requirepass) || !settings->requirepass;
    bool read = is_password(guess, settings->readonlypass);
    if (!emb_bytes_is(user, "default") || !(full || read)) {
        emb_reply_error(call->reply, "WRONGPASS", "invalid username-password pair");
        return false;
    }
    connection->access = full ? EMB_ACCESS_FULL : EMB_ACCESS_READ;
    return true;
}

static emb_status auth(emb_call *call)
{
    emb_bytes first = emb_arg(call, &password_or_user);
    emb_bytes second = emb_arg(call, &password_after_user);
    if (!second.data && !emb_caller(call)->server->settings.requirepass)
        return emb_fail(&call->session->error, EMB_ERR,
                        "AUTH <password> called without any password configured for the default "
                        "user. Are you sure your configuration is correct?");
    if (second.data ? log_in(call, first, second) : log_in(call, emb_bytes_of("default"), first))
        emb_reply_ok(call->reply);
    return EMB_OK;
}

/* It goes into CLIENT LIST, where a space or a newline would forge a field. */
static emb_status check_label(emb_call *call, emb_bytes text)
{
    bool plain = text.size < EMB_CLIENT_TEXT_BYTES;
    for (size_t i = 0; plain && i < text.size; i++)
        plain = text.data[i] > ' ' && text.data[i] <= '~';
    if (!plain)
        return emb_fail(&call->session->error, EMB_ERR,
                        "expected under %d printable ASCII characters and no space, got %s",
                        EMB_CLIENT_TEXT_BYTES, EMB_QUOTE(text));
    return EMB_OK;
}

static emb_status set_label(emb_call *call, char *label, const emb_param *param)
{
    emb_bytes text = emb_arg(call, param);
    if (!text.data)
        return EMB_OK;
    EMB_TRY(check_label(call, text));
    pthread_mutex_t *lock = &emb_caller(call)->server->clients_lock;
    pthread_mutex_lock(lock);
    *(char *)mempcpy(label, text.data, text.size) = '\0';
    pthread_mutex_unlock(lock);
    return EMB_OK;
}

static emb_status reply_hello(emb_reply *reply, const emb_connection *connection)
{
    static const char *const facts[] = {"server", "embstore",   "version", EMB_REDIS_VERSION,
                                        "mode",   "standalone", "role",    "master"};
    emb_reply_map(reply, EMB_COUNT_OF(facts) / 2 + 3);
    for (size_t i = 0; i < EMB_COUNT_OF(facts); i++)
        emb_reply_text(reply, facts[i]);
    emb_reply_text(reply, "proto");
    emb_reply_integer(reply, connection->output.protocol);
    emb_reply_text(reply, "id");
    emb_reply_integer(reply, connection->id);
    emb_reply_text(reply, "modules");
    return emb_reply_array(reply, 0);
}

static emb_status hello(emb_call *call)
{
    emb_connection *connection = emb_caller(call);
    int64_t protocol = connection->output.protocol;
    if (emb_arg_integer(call, &version, 2, 3, &protocol) != EMB_OK)
        return emb_reply_error(call->reply, "NOPROTO",
                               "unsupported protocol version: expected 2 or 3");
    EMB_TRY(check_label(call, emb_arg(call, &hello_name)));
    if (emb_arg_given(call, &hello_auth) &&
        !log_in(call, emb_arg(call, &username), emb_arg(call, &password)))
        return EMB_OK;
    if (connection->access == EMB_ACCESS_NONE)
        return emb_fail(&call->session->error, EMB_NOAUTH,
                        "HELLO must be called with the client already authenticated, or with AUTH");
    EMB_TRY(set_label(call, connection->name, &hello_name));
    connection->output.protocol = (int)protocol;
    return reply_hello(call->reply, connection);
}

static emb_status client_id(emb_call *call)
{
    return emb_reply_integer(call->reply, emb_caller(call)->id);
}

static emb_status client_setname(emb_call *call)
{
    EMB_TRY(set_label(call, emb_caller(call)->name, &name));
    return emb_reply_ok(call->reply);
}

static emb_status client_getname(emb_call *call)
{
    const char *text = emb_caller(call)->name;
    return *text ? emb_reply_text(call->reply, text) : emb_reply_null(call->reply);
}

static emb_status client_setinfo(emb_call *call)
{
    EMB_TRY(set_label(call, emb_caller(call)->lib_name, &lib_name));
    EMB_TRY(set_label(call, emb_caller(call)->lib_version, &lib_version));
    return emb_reply_ok(call->reply);
}

static emb_status print_clients(emb_call *call, FILE *out)
{
    emb_server *server = emb_caller(call)->server;
    emb_session_will_block(call->session);
    pthread_mutex_lock(&server->clients_lock);
    int64_t now_us = emb_clock_us();
    for (const emb_connection *each = server->clients; each; each = each->next) {
        const emb_entry *last = each->last_entry;
        (void)fprintf(out,
                      "id=%" PRId64 " addr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64
                      " flags=%s db=0 cmd=%s lib-name=%s lib-ver=%s\n",
                      each->id, each->address, each->output.fd, each->name,
                      (now_us - each->opened_us) / 1000000,
                      (now_us - each->last_active_us) / 1000000, each->is_unix ? "U" : "N",
                      last ? last->label : "NULL", each->lib_name, each->lib_version);
    }
    pthread_mutex_unlock(&server->clients_lock);
    return EMB_OK;
}

static emb_status client_list(emb_call *call)
{
    return emb_reply_printed(call, print_clients);
}

enum { ANY_TIME = EMB_BEFORE_AUTH | EMB_WHILE_LOADING };

static const emb_command_spec commands[] = {
    {.name = "PING",
     .run = ping,
     .params = EMB_PARAMS(&optional_message),
     .summary = "Check that the server is ready.",
     .reply = "`PONG`, or the message"},
    {.name = "ECHO",
     .run = echo,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&message),
     .summary = "Send a message back.",
     .reply = "the message"},
    {.name = "AUTH",
     .run = auth,
     .flags = ANY_TIME | EMB_SECRET | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&password_or_user, &password_after_user),
     .summary = "Give requirepass or readonlypass. The only username is default.",
     .reply = "`OK`"},
    {.name = "HELLO",
     .run = hello,
     .flags = ANY_TIME | EMB_SECRET | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&version, &hello_auth, &hello_name),
     .summary = "Choose RESP2 or RESP3.",
     .reply = "a map that describes the server"},
    {.name = "SELECT",
     .run = select_database,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&database),
     .summary = "Choose database 0, the only one.",
     .reply = "`OK`"},
    {.name = "RESET",
     .run = reset,
     .flags = ANY_TIME | EMB_NOT_QUEUED,
     .summary = "Forget the connection's protocol, name, password and transaction.",
     .reply = "`RESET`"},
    {.name = "QUIT",
     .run = quit,
     .flags = ANY_TIME | EMB_NOT_QUEUED,
     .summary = "Close the connection.",
     .reply = "`OK`"},
    {.name = "CLIENT ID",
     .run = client_id,
     .flags = EMB_WHILE_LOADING,
     .summary = "Tell the connection's number.",
     .reply = "an integer"},
    {.name = "CLIENT SETNAME",
     .run = client_setname,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&name),
     .summary = "Name the connection.",
     .reply = "`OK`"},
    {.name = "CLIENT GETNAME",
     .run = client_getname,
     .flags = EMB_WHILE_LOADING,
     .summary = "Tell the connection's name.",
     .reply = "the name, or null"},
    {.name = "CLIENT SETINFO",
     .run = client_setinfo,
     .flags = EMB_WHILE_LOADING,
     .params = EMB_PARAMS(&attribute),
     .summary = "Say which library the client uses.",
     .reply = "`OK`"},
    {.name = "CLIENT LIST",
     .run = client_list,
     .flags = EMB_WHILE_LOADING,
     .summary = "List the connections.",
     .reply = "a line of text for each"},
    {0},
};

const emb_command_group emb_connection_commands = {"Connections", commands};
