#include "client/process.h"

#include <pthread.h>
#include <unistd.h>
#include <utlist.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static emb_socket *sockets;

void emb_process_lock(void)
{
    pthread_mutex_lock(&lock);
}

void emb_process_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void replace(emb_socket *socket, int descriptor)
{
    if (socket->descriptor >= 0)
        close(socket->descriptor);
    socket->descriptor = descriptor;
}

static void disown_sockets(void)
{
    for (emb_socket *socket = sockets; socket; socket = socket->next) {
        replace(socket, -1);
        socket->forked = true;
    }
    emb_process_unlock();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(emb_process_lock, emb_process_unlock, disown_sockets);
}

void emb_socket_register(emb_socket *socket)
{
    *socket = (emb_socket){.descriptor = -1};
    emb_process_lock();
    DL_APPEND(sockets, socket);
    emb_process_unlock();
}

void emb_socket_unregister(emb_socket *socket)
{
    emb_process_lock();
    replace(socket, -1);
    DL_DELETE(sockets, socket);
    emb_process_unlock();
}

void emb_socket_replace(emb_socket *socket, int descriptor)
{
    emb_process_lock();
    replace(socket, descriptor);
    emb_process_unlock();
}
