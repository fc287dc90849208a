#include "server/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

void emb_log(emb_level level, const char *format, ...)
{
    char message[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    struct timespec now = emb_timespec_of_us(emb_clock_unix_us());
    struct tm parts;
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    (void)fprintf(stderr, "%s.%03ldZ %s%s\n", stamp, now.tv_nsec / 1000000,
                  level == EMB_WARNING ? "warning: " : "", message);
}
