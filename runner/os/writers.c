#include "os/writers.h"

#include "os/path.h"
#include "os/proc.h"

#include <sys/stat.h>
#include <unistd.h>

void writers_list(const char *dir, uint64_t since, strvec *names) {
    AUTO_FREE char *place = path_canonical(dir);
    AUTO_PROC_LIST all = proc_list_all();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].start >= since)
            proc_list_written(all.items[i].pid, place, names);
}

bool writers_has_pipe(pid_t pid, int fd) {
    AUTO_FREE char *path = str_format("/proc/%d/fd/%d", (int)pid, fd);
    struct stat info;
    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

bool writers_child_pipes_output(pid_t parent) {
    AUTO_PROC_LIST all = proc_list_all();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].parent == parent && writers_has_pipe(all.items[i].pid, STDOUT_FILENO))
            return true;
    return false;
}
