#include "queue/mark.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "queue/queue.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static const int64_t region_size = (int64_t)1 << 32;

static int64_t sum_of(const char *text) {
    return (int64_t)crc32(0, (const Bytef *)text, (uInt)strlen(text));
}

static int64_t region_of(const char *folder, const char *uuid) {
    AUTO_FREE char *key = str_format("%s%s", path_name(folder), uuid);
    return (sum_of(key) & 0x3fffffff) * region_size;
}

static int open_parent(const char *folder) {
    AUTO_FREE char *parent = path_parent(folder);
    return file_open(parent, NULL);
}

int queue_mark(const char *ticket_name, const strvec *uuids) {
    AUTO_FREE char *folder = path_canonical(queue_folder());
    int fd = uuids->count ? open_parent(folder) : -1;
    for (size_t i = 0; fd >= 0 && i < uuids->count; i++) {
        struct flock mark = {.l_type = F_RDLCK,
                             .l_start = region_of(folder, uuids->items[i]) + sum_of(ticket_name),
                             .l_len = 1};
        fcntl(fd, F_OFD_SETLK, &mark);
    }
    return fd;
}

static bool is_listed(int64_t sum, const ticket *waiter, const ticket_list *tickets) {
    for (size_t i = 0; i < tickets->count; i++)
        if (sum_of(tickets->items[i].name) == sum)
            return true;
    return sum_of(waiter->name) == sum;
}

/* The kernel names one lock of a range at a time. A longer one is some other program's. */
static bool has_unlisted(int fd, int64_t from, int64_t to, const ticket *waiter,
                         const ticket_list *tickets) {
    struct flock found = {.l_type = F_WRLCK, .l_start = from, .l_len = to - from};
    if (from >= to || fcntl(fd, F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK ||
        found.l_len != 1)
        return false;
    return !is_listed(found.l_start % region_size, waiter, tickets) ||
           has_unlisted(fd, from, found.l_start, waiter, tickets) ||
           has_unlisted(fd, found.l_start + 1, to, waiter, tickets);
}

bool queue_add_unlisted(const ticket *waiter, ticket_list *tickets) {
    AUTO_FREE char *folder = path_canonical(queue_folder());
    AUTO_CLOSE int fd = open_parent(folder);
    ticket stand_in = {
        .name = "unlisted", .run = "a run whose ticket was removed", .user = geteuid()};
    for (size_t i = 0; fd >= 0 && i < waiter->allowed.count; i++) {
        int64_t region = region_of(folder, waiter->allowed.items[i]);
        if (has_unlisted(fd, region, region + region_size, waiter, tickets))
            strvec_add(&stand_in.held, waiter->allowed.items[i]);
    }
    if (stand_in.held.count)
        *ARRAY_ADD(tickets->items, tickets->count) = stand_in;
    return stand_in.held.count > 0;
}
