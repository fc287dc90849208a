/* A socket, and the requests that wait for a reply on it, oldest first. */
#ifndef EMB_CLIENT_CHANNEL_H
#define EMB_CLIENT_CHANNEL_H

#include "base/spin.h"
#include "client/deadline.h"
#include "client/process.h"
#include "client/receiver.h"

typedef struct emb_channel {
    emb_socket socket;
    emb_request *queue;  /* a request leaves it when it ends */
    emb_request *unsent; /* the first that is not all sent */
    emb_spin spin;
    emb_receiver receiver;
} emb_channel;

typedef enum emb_goal { EMB_UNTIL_SENT, EMB_UNTIL_ENDED } emb_goal;

static inline bool emb_channel_is_open(const emb_channel *channel)
{
    return channel->socket.descriptor >= 0;
}

void emb_channel_add(emb_channel *channel, emb_request *request);

/* Whether what is unsent had better wait for more, if more is coming. */
bool emb_channel_has_little_unsent(const emb_channel *channel);

/* Sends and receives until `request` has reached the goal. It reads replies whenever it cannot
 * send, so full buffers cannot block both sides. After any failure, close the channel. EMB_IO
 * means that the connection is lost. */
emb_status emb_channel_pump(emb_channel *channel, const emb_request *request, emb_goal goal,
                            emb_deadline *deadline, emb_error *error);

/* Whether the server has hung up. Costs a system call. */
bool emb_channel_is_stale(const emb_channel *channel);

/* Closes the socket. The queue stays, to be sent from its start on the next one. */
void emb_channel_close(emb_channel *channel);

/* Ends a request of a closed channel with `cause`. */
void emb_channel_fail(emb_channel *channel, emb_request *request, const emb_error *cause);

#endif
