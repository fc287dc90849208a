/* The threads that run the event loops.
 *
 * A command runs on the thread of its loop. When it turns out to be long, or has to wait, that
 * thread hands the loop to a spare one, and stays with the command as its worker while the
 * connection pauses. So nothing is restarted, no data changes cores, and a save or a huge batch
 * holds up nobody else. Spare threads are made as needed, up to a limit, and end when idle. */
#ifndef EMB_SERVER_CREW_H
#define EMB_SERVER_CREW_H

#include "server/connection.h"

typedef struct emb_crew emb_crew;

/* Sets `server->crew`, which must be stopped even after an error. */
emb_status emb_crew_start(emb_server *server, emb_error *error);

/* Gives a new connection to the loop that has the fewest. */
void emb_crew_adopt(emb_crew *crew, emb_connection *connection);

/* Once the server is stopping: waits for running commands, closes all connections, and frees. */
void emb_crew_stop(emb_crew *crew);

#endif
