/*
 * With no arguments it listens on the ports 8080 and 9090, and stands in for a group's server.
 * With an address and a port it tries to connect, and prints what came of that.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void leave(int signal) { _exit(signal != SIGTERM); }

static int listen_on(int port) {
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(port)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&own, sizeof own) || listen(listener, 16)) exit(1);
    return listener;
}

static void serve(void) {
    struct pollfd ports[] = {{listen_on(8080), POLLIN, 0}, {listen_on(9090), POLLIN, 0}};
    signal(SIGTERM, leave);
    while (poll(ports, 2, -1) > 0)
        for (int index = 0; index < 2; index++)
            if (ports[index].revents) close(accept(ports[index].fd, NULL, NULL));
}

static void try_to_reach(const char *address, const char *port) {
    struct sockaddr_in other = {.sin_family = AF_INET, .sin_port = htons(atoi(port))};
    struct timeval patience = {.tv_sec = 5};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (inet_pton(AF_INET, address, &other.sin_addr) != 1) exit(1);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    puts(connect(connection, (struct sockaddr *)&other, sizeof other) ? strerror(errno) : "Connected");
}

int main(int count, char **arguments) {
    if (count == 3) try_to_reach(arguments[1], arguments[2]);
    else serve();
}
