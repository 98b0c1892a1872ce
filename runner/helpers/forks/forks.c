/* Preloaded into a trainer that is saved as a process image. A forked child, such as a data
 * loader's worker, inherits the GPU driver's mappings and descriptors. It cannot use them, and no
 * image can hold them, so it lets go of them. Their addresses and numbers stay taken. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEVICES "/dev/nvidia"

static bool close_devices(void) {
    DIR *folder = opendir("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool had_any = false;
    for (const struct dirent *entry; folder && nothing >= 0 && (entry = readdir(folder));) {
        char target[sizeof DEVICES] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, DEVICES) == 0)
            had_any |= dup3(nothing, (int)strtol(entry->d_name, NULL, 10), O_CLOEXEC) >= 0;
    }
    if (folder)
        closedir(folder);
    if (nothing >= 0)
        close(nothing);
    return had_any;
}

static void unmap_devices(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        char *start = NULL, *end = NULL;
        if (strstr(line, " " DEVICES) && sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2)
            (void)mmap(start, (size_t)(end - start), PROT_NONE,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    free(line);
    if (maps)
        fclose(maps);
}

static void let_go(void) {
    int saved = errno;
    if (close_devices())
        unmap_devices();
    errno = saved;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, let_go);
}
