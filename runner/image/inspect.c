/* What a stopped trainer has open and mapped. */
#include "image/internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

enum { TABLE_LIMIT = 64 << 20, INFO_LIMIT = 1 << 20, MEMORY_DEVICES = 1 };

typedef struct {
    json_t *manifest;
    struct stat log;
    strvec outputs, sockets, makeup;
    strvec tcp, unix_sockets; /* the kernel's tables */
    const proc_info *process;
    errinfo *err;
} inspection;

static void add_once(strvec *list, const char *text) {
    if (!strvec_contains(list, text))
        strvec_add(list, text);
}

static bool refuse(const inspection *in, const char *what, const char *name) {
    return error_fail(in->err, "its process %s has %s%s", in->process->name, what, name);
}

static int64_t number_after(const buffer *text, const char *label, int base) {
    const char *found = strstr(buffer_text(text), label);
    return found ? strtoll(found + strlen(label), NULL, base) : 0;
}

static void read_table(const char *name, strvec *rows) {
    AUTO_BUFFER text = {0};
    proc_read_file(1, name, TABLE_LIMIT, &text);
    strvec_split(rows, buffer_text(&text), "\n");
}

static bool inspect_socket(inspection *in, ino_t inode) {
    tcp_state state = sockets_tcp_state(&in->tcp, inode);
    const char *path = sockets_unix_path(&in->unix_sockets, inode);
    if (state == TCP_LINK)
        return refuse(in, "an open network connection", "");
    add_once(&in->makeup, state == TCP_PORT ? IMAGE_PORT : path ? "named socket" : "socket");
    if (!path || *path == '@')
        return true;
    AUTO_FREE char *cwd_link = str_format("/proc/%d/cwd", in->process->pid);
    AUTO_FREE char *cwd = file_read_link(cwd_link);
    AUTO_FREE char *whole = path_absolute(path, cwd);
    AUTO_FREE char *folder = path_parent(whole);
    add_once(&in->sockets, folder);
    return true;
}

static bool inspect_file(inspection *in, const char *path, const struct stat *info,
                         const buffer *facts) {
    int64_t flags = number_after(facts, "flags:", 8);
    bool is_deleted = str_ends_with(path, " (deleted)");
    bool is_locked = strstr(buffer_text(facts), "lock:") != NULL;
    if (info->st_dev == in->log.st_dev && info->st_ino == in->log.st_ino) {
        if ((flags & (O_ACCMODE | O_APPEND)) != (O_WRONLY | O_APPEND) &&
            !str_starts_with(path, "/memfd:"))
            return refuse(in, "its own log open, ", "and not only to append to it");
        AUTO_FREE char *name =
            str_starts_with(path, "/memfd:")
                ? str_ndup(path, strcspn(path, " "))
                : str_format("file[%" PRIx64 ":%jx]", number_after(facts, "mnt_id:", 10),
                             (uintmax_t)info->st_ino);
        add_once(&in->outputs, name);
    } else if (is_deleted) {
        add_once(&in->makeup, "deleted file");
    } else if (str_starts_with(path, "/proc/") || str_starts_with(path, "/sys/")) {
        add_once(&in->makeup, path);
    } else {
        file_use use = (flags & O_ACCMODE) == O_RDONLY ? USE_READ
                       : flags & O_APPEND              ? USE_APPEND
                                                       : USE_WRITE;
        files_add(in->manifest, path, info, use, is_locked);
        files_note_descriptor(in->manifest, path, (int)flags, number_after(facts, "pos:", 10));
    }
    if (is_locked)
        add_once(&in->makeup, "lock");
    return true;
}

static bool inspect_descriptor(inspection *in, const char *number) {
    AUTO_FREE char *link = str_format("/proc/%d/fd/%s", in->process->pid, number);
    AUTO_FREE char *facts_name = str_format("fdinfo/%s", number);
    AUTO_FREE char *path = file_read_link(link);
    AUTO_BUFFER facts = {0};
    struct stat info;
    if (!path || stat(link, &info) != 0)
        return error_system(in->err, "cannot look at a file of its process %s", in->process->name);
    proc_read_file(in->process->pid, facts_name, INFO_LIMIT, &facts);
    if (S_ISSOCK(info.st_mode))
        return inspect_socket(in, info.st_ino);
    if (S_ISREG(info.st_mode) && *path == '/')
        return inspect_file(in, path, &info, &facts);
    if (S_ISBLK(info.st_mode) || (S_ISCHR(info.st_mode) && major(info.st_rdev) != MEMORY_DEVICES))
        return refuse(in, "a device open: ", path);
    if (S_ISFIFO(info.st_mode) && *path == '/')
        return refuse(in, "a named pipe open: ", path);
    add_once(&in->makeup, S_ISFIFO(info.st_mode)  ? "pipe"
                          : S_ISDIR(info.st_mode) ? "folder"
                                                  : path);
    return true;
}

static bool inspect_mapping(inspection *in, const mapping *m) {
    struct stat info;
    if (str_starts_with(m->path, "/SYSV"))
        return refuse(in, "System V shared memory", "");
    if (m->is_deleted || (m->is_shared && !mapping_is_file(m)))
        add_once(&in->makeup, mapping_is_file(m) ? "deleted mapping" : "shared memory");
    if (m->is_deleted || !mapping_is_file(m))
        return true;
    if (stat(m->path, &info) != 0)
        return error_system(in->err, "cannot look at %s", m->path);
    if (!S_ISREG(info.st_mode))
        return refuse(in, "a device mapped: ", m->path);
    file_use use = m->is_shared && m->is_writable ? USE_WRITE : m->is_code ? USE_CODE : USE_READ;
    files_add(in->manifest, m->path, &info, use, false);
    return true;
}

static bool inspect_process(inspection *in) {
    AUTO_FREE char *folder = str_format("/proc/%d/fd", in->process->pid);
    AUTO_STRVEC numbers = {0};
    AUTO_STRVEC lines = {0};
    bool fits = file_list(folder, &numbers, in->err);
    for (size_t i = 0; fits && i < numbers.count; i++)
        fits = inspect_descriptor(in, numbers.items[i]);
    fits = fits && (maps_read(in->process->pid, "maps", &lines) ||
                    refuse(in, "a memory map that cannot be read", ""));
    mapping m;
    for (size_t i = 0; fits && i < lines.count; i++)
        fits = !mapping_parse(lines.items[i], &m) || inspect_mapping(in, &m);
    add_once(&in->makeup, in->process->name);
    return fits;
}

bool inspect_trainer(const proc_list *trainer, json_t *manifest, errinfo *err) {
    inspection in = {manifest, .err = err};
    bool fits = stat("/proc/1/fd/1", &in.log) == 0 || error_system(err, "cannot find its log");
    jsonx_set(manifest, "files", json_object());
    read_table("net/tcp", &in.tcp);
    read_table("net/tcp6", &in.tcp);
    read_table("net/unix", &in.unix_sockets);
    for (size_t i = 0; fits && i < trainer->count; i++) {
        in.process = &trainer->items[i];
        fits = inspect_process(&in);
    }
    strvec_sort_natural(&in.makeup);
    AUTO_FREE char *makeup = strvec_join(&in.makeup, ",");
    jsonx_set_text(manifest, "makeup", makeup);
    jsonx_set(manifest, "outputs", jsonx_texts(&in.outputs));
    jsonx_set(manifest, "sockets", jsonx_texts(&in.sockets));
    strvec *lists[] = {&in.outputs, &in.sockets, &in.makeup, &in.tcp, &in.unix_sockets};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strvec_free(lists[i]);
    return fits;
}

int64_t inspect_size(const proc_list *trainer) {
    int64_t kibibytes = 0;
    for (size_t i = 0; i < trainer->count; i++) {
        AUTO_BUFFER status = {0};
        proc_read_file(trainer->items[i].pid, "status", INFO_LIMIT, &status);
        kibibytes += number_after(&status, "RssAnon:", 10) +
                     number_after(&status, "RssShmem:", 10) + number_after(&status, "VmSwap:", 10);
    }
    return kibibytes << 10;
}
