#include "os/writers.h"

#include "os/path.h"
#include "os/proc.h"

#include <sys/stat.h>

void writers_list(const char *dir, uint64_t since, strvec *names) {
    AUTO_FREE char *place = path_canonical(dir);
    AUTO_PROC_LIST all = proc_list_all();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].start >= since)
            proc_list_written(all.items[i].pid, place, names);
}

bool writers_print_to_pipe(pid_t pid) {
    AUTO_FREE char *output = str_format("/proc/%d/fd/1", (int)pid);
    struct stat info;
    return stat(output, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}
