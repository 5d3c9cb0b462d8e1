/* locks hold: the main thread waits for a mutex while its holder sleeps for 600 ms.
 * locks cross: two threads each wait for the mutex that the other holds. */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *keep(void *crosses)
{
    prctl(PR_SET_NAME, "keeper");
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both);
    if (crosses)
        pthread_mutex_lock(&second);
    usleep(600000);
    pthread_mutex_unlock(&first);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t keeper;

    pthread_barrier_init(&both, NULL, 2);
    pthread_mutex_lock(&second);
    pthread_create(&keeper, NULL, keep, argc > 1 && strcmp(argv[1], "cross") == 0 ? argv : NULL);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&first);
    return pthread_join(keeper, NULL);
}
