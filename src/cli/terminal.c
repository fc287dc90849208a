#include "cli/terminal.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"

enum { REDRAW_US = 200 * 1000 };

static atomic_bool interrupted;
static bool has_bar;
static int64_t next_draw_us = INT64_MAX;

static void on_signal(int number)
{
    (void)number;
    interrupted = true;
}

bool emb_terminal_is_interrupted(void)
{
    return interrupted;
}

void emb_terminal_clear(void)
{
    if (has_bar)
        (void)fputs("\r\033[K", stderr);
    has_bar = false;
}

static emb_status show_progress(emb_job *job, uint64_t done, uint64_t total)
{
    static const char full[] = "########################################";
    enum { WIDTH = sizeof full - 1 };
    if (interrupted)
        return emb_fail(job->error, EMB_ERR, "interrupted");
    int64_t now_us = emb_clock_us();
    if (now_us < next_draw_us)
        return EMB_OK;
    next_draw_us = now_us + REDRAW_US;
    has_bar = true;
    double share = total ? (double)EMB_MIN(done, total) / (double)total : 0;
    if (total)
        (void)fprintf(stderr, "\r[%-*.*s] %3.0f%%", WIDTH, (int)(share * WIDTH), full, 100 * share);
    else
        (void)fprintf(stderr, "\r%.0f MB read", (double)done / 1e6);
    return EMB_OK;
}

static void show_note(emb_job *job, const char *text)
{
    (void)job;
    emb_terminal_clear();
    (void)fprintf(stderr, "embstore: %s\n", text);
}

void emb_terminal_watch(emb_job *job)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < EMB_COUNT_OF(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        /* One that is ignored, as under nohup, stays so. */
        if (before.sa_handler != SIG_IGN)
            sigaction(signals[i],
                      &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, NULL);
    }
    /* These become errors of the write that meets them. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    if (isatty(STDERR_FILENO))
        next_draw_us = emb_clock_us() + REDRAW_US;
    job->progress = show_progress;
    job->note = show_note;
}
