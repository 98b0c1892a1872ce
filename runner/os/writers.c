#include "os/writers.h"

#include "os/path.h"
#include "os/proc.h"

void writers_list(const char *dir, uint64_t since, strvec *names) {
    AUTO_FREE char *place = path_canonical(dir);
    AUTO_PROC_LIST all = proc_list_all();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].start >= since)
            proc_list_written(all.items[i].pid, place, names);
}
