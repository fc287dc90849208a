/* Any requests, run against a store: no crash, no leak, and each record that they make replays. */
#include "../unit/store/heap_store.h"
#include "commands/transfer.h"
#include "server/output.h"
#include "server/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { STORE_BYTES = 8 << 20 };

static emb_status replicate(void *context, emb_session *session, const emb_record *record)
{
    (void)session;
    emb_session *replica = context;
    if (test_replay(replica, record) != EMB_OK)
        abort();
    emb_scratch_reset(&replica->scratch);
    return EMB_OK;
}

/* Says how many words the command's name takes, or 0 if it is another's. */
static size_t match(const char *name, emb_span words)
{
    size_t taken = 0;
    for (; *name && taken < words.count; taken++) {
        size_t size = strcspn(name, " ");
        if (words.words[taken].size != size ||
            strncasecmp(words.words[taken].data, name, size) != 0)
            return 0;
        name += size + (name[size] == ' ');
    }
    return *name ? 0 : taken;
}

static void run(emb_session *session, emb_holdings *holdings, emb_span words)
{
    emb_output output;
    emb_output_init(&output, -1, session->scratch.allocator, 1 << 16);
    emb_call call = {.session = session, .reply = &output.reply, .holdings = holdings};
    for (const emb_command_group *const *group = emb_engine_groups; *group; group++)
        for (call.command = (*group)->commands; call.command->name; call.command++) {
            size_t taken = match(call.command->name, words);
            call.args = (emb_span){words.words + taken, words.count - taken};
            if (taken)
                (void)emb_command_run(&call);
        }
    emb_buffer_release(&output.buffer);
    emb_scratch_reset(&session->scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const emb_request_limits limits = {1 << 16, 1024, "the limit"};
    test_heap heap;
    test_heap replica_heap;
    emb_session session = test_session_open(&heap, STORE_BYTES);
    emb_session replica = test_session_open(&replica_heap, SIZE_MAX);
    emb_store_set_journal(session.store, (emb_journal){.append = replicate, .context = &replica});
    emb_parser parser = {.args.allocator = &heap.allocator};
    char *copy = memcpy(malloc(size), data, size);
    emb_holdings holdings = {0};
    emb_span words;
    for (size_t at = 0; emb_parser_run(&parser, copy + at, size - at, &limits, &words,
                                       &session.error) == EMB_PARSE_DONE;
         emb_parser_next(&parser)) {
        if (words.count)
            run(&session, &holdings, words);
        at += parser.parsed_bytes;
    }
    emb_holdings_release(&holdings, &session);
    free(copy);
    emb_buffer_release(&parser.args);
    if (test_session_close(&session, &heap) || test_session_close(&replica, &replica_heap))
        abort();
    return 0;
}
