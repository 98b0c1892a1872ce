/* Makes each call that the observer wraps, well and badly, in the current folder, and prints what
 * came of it. With the argument "stress" it writes files from threads, children and a signal
 * handler at once instead. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, FILES = 50, UNTOUCHED = 777 };

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = UNTOUCHED;                                                                         \
        int result = (call);                                                                       \
        printf("%s = %d, %d\n", #call, result, errno);                                             \
    } while (0)

static int mode_of(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? (int)info.st_mode : -1;
}

static void make_calls(void) {
    char temporary[] = "temporary-XXXXXX";
    SHOW(mkdir("folder", 0700));
    SHOW(mkdir("folder", 0700));
    int folder = open("folder", O_RDONLY | O_DIRECTORY);
    SHOW(open("opened", O_WRONLY | O_CREAT, 0640));
    SHOW(mode_of("opened"));
    SHOW(open("opened", O_WRONLY | O_CREAT | O_EXCL, 0600));
    SHOW(open("opened", O_RDONLY));
    SHOW(open("missing/file", O_WRONLY | O_CREAT, 0600));
    SHOW(openat(folder, "inner", O_RDWR | O_CREAT, 0600));
    SHOW(openat(-1, "inner", O_RDWR | O_CREAT, 0600));
    SHOW(creat("created", 0600));
    SHOW(!fopen("missing", "r"));
    SHOW(!freopen("reopened", "a", fopen("stream", "w")));
    SHOW(mkstemp(temporary));
    SHOW(rename(temporary, "renamed"));
    SHOW(rename(temporary, "renamed"));
    SHOW(link("renamed", "linked"));
    SHOW(symlink("nowhere", "pointer"));
    SHOW(renameat(AT_FDCWD, "folder/", AT_FDCWD, "moved"));
    SHOW(unlink("created"));
    SHOW(remove("created"));
    SHOW(rmdir("moved"));
    SHOW(execv("missing", (char *[]){temporary, NULL}));
    SHOW(dup(0));
}

static void write_in_handler(int number) {
    int saved = errno;
    close(open("handler", O_WRONLY | O_CREAT | O_TRUNC, 0600));
    errno = number ? saved : 0;
}

static void *write_files(void *prefix) {
    for (int i = 0; i < FILES; i++) {
        char name[32];
        snprintf(name, sizeof name, "%c-%d", *(char *)prefix, i);
        pid_t child = i % 10 ? -1 : fork();
        if (child <= 0)
            close(open(name, O_WRONLY | O_CREAT, 0600));
        if (child == 0)
            _exit(0);
        if (child > 0)
            waitpid(child, NULL, 0);
    }
    return NULL;
}

static void stress(void) {
    static char prefixes[] = "abcd";
    pthread_t threads[THREADS];
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler, .sa_flags = SA_RESTART},
              NULL);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_files, &prefixes[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "stress") == 0)
        stress();
    else
        make_calls();
    return 0;
}
