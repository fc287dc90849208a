/* Each of these runs a command on rows that it knows, and ends the program on a wrong result. The
 * tables keep their ids. No other client may write meanwhile, except beside a lookup. */
#ifndef BENCH_CHECKS_H
#define BENCH_CHECKS_H

#include "session.h"

void bench_check_lookup(const bench_session *session, bench_command command);
void bench_check_count(const bench_session *session, bench_command command);
void bench_check_write(const bench_session *session, bench_command command);
void bench_check_step(const bench_session *session, bench_command command);
void bench_check_pool(const bench_session *session, bench_command command);
void bench_check_page(const bench_session *session, bench_command command);
void bench_check_nearest(const bench_session *session, bench_command command);
void bench_check_norms(const bench_session *session, bench_command command);

#endif
