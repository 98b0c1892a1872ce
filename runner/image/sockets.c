/* The rows of /proc/net/tcp, tcp6 and unix. */
#include "image/internal.h"

#include <string.h>

enum { TCP_STATE = 3, TCP_INODE = 9, UNIX_INODE = 6 };

static const char *column(const char *row, int number) {
    for (row += strspn(row, " "); number-- > 0; row += strspn(row, " "))
        row += strcspn(row, " ");
    return row;
}

static const char *find_row(const strvec *table, int inode_column, ino_t inode) {
    AUTO_FREE char *number = str_format("%ju", (uintmax_t)inode);
    for (size_t i = 0; i < table->count; i++) {
        const char *row = table->items[i];
        const char *rest =
            strstr(row, number) ? str_after(column(row, inode_column), number) : NULL;
        if (rest && (!*rest || *rest == ' '))
            return row;
    }
    return NULL;
}

tcp_state sockets_tcp_state(const strvec *table, ino_t inode) {
    const char *row = find_row(table, TCP_INODE, inode);
    return !row ? NOT_TCP : str_starts_with(column(row, TCP_STATE), "0A ") ? TCP_PORT : TCP_LINK;
}

/* It is the rest of the row, spaces and all. */
const char *sockets_unix_path(const strvec *table, ino_t inode) {
    const char *row = find_row(table, UNIX_INODE, inode);
    const char *space = row ? strchr(column(row, UNIX_INODE), ' ') : NULL;
    return space && space[1] ? space + 1 : NULL;
}
