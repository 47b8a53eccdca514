/* Holds a pod's namespaces open, and stands in for a workload. */
#include <signal.h>
#include <unistd.h>

static void leave(int signal) { _exit(signal != SIGTERM); }

int main(void) {
    signal(SIGTERM, leave);
    for (;;) pause();
}
