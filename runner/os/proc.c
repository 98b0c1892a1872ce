#include "os/proc.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The same on every architecture, and missing from older C libraries' headers. */
enum { CALL_PIDFD_SEND_SIGNAL = 424, CALL_PIDFD_OPEN = 434 };

/* What all processes here have in common. */
static const proc_ref *this_place(void) {
    static proc_ref place;
    if (!place.host[0]) {
        struct utsname system;
        struct stat info;
        AUTO_FREE char *boot = file_read_word("/proc/sys/kernel/random/boot_id");
        STR_COPY(place.boot, boot);
        place.pid_namespace = stat("/proc/self/ns/pid", &info) == 0 ? info.st_ino : 0;
        STR_COPY(place.host, uname(&system) == 0 && *system.nodename ? system.nodename : "unnamed");
    }
    return &place;
}

const char *proc_host_name(void) {
    return this_place()->host;
}

/* Field numbers are those of proc(5). The name, field 2, can hold spaces and brackets. */
bool proc_parse_stat(char *text, proc_info *info) {
    enum { FIRST_NUMBER = 4, LAST_NEEDED = 34, FLAG_FORKED_WITHOUT_EXEC = 0x40 };
    char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || rest < name || strlen(rest) < 4)
        return false;
    *rest = '\0';
    STR_COPY(info->name, name + 1);
    info->state = rest[2];
    rest += 3;
    uint64_t field[LAST_NEEDED + 1] = {0};
    for (size_t i = FIRST_NUMBER; i <= LAST_NEEDED; i++)
        field[i] = strtoull(rest, &rest, 10);
    info->parent = (pid_t)field[4];
    info->session = (pid_t)field[6];
    info->has_terminal = field[7] != 0;
    info->is_copy = field[9] & FLAG_FORKED_WITHOUT_EXEC;
    info->cpu_seconds = (double)(field[14] + field[15]) / (double)sysconf(_SC_CLK_TCK);
    info->threads = (int64_t)field[20];
    info->start = field[22];
    info->resident_bytes = (int64_t)(field[24] * (uint64_t)sysconf(_SC_PAGESIZE));
    info->ignored = field[33];
    info->caught = field[34];
    return true;
}

static double age_of(uint64_t start) {
    return clock_uptime() - (double)start / (double)sysconf(_SC_CLK_TCK);
}

double proc_age(const proc_info *info) {
    return age_of(info->start);
}

double proc_ref_age(const proc_ref *ref) {
    return age_of(ref->start);
}

bool proc_shares_boot(const proc_ref *ref) {
    return str_equal(ref->boot, this_place()->boot);
}

static proc_life inspect(pid_t pid, proc_info *info) {
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    AUTO_CLOSE int fd = file_open(text, NULL);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (length < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return PROC_ELSEWHERE;
    text[length > 0 ? length : 0] = '\0';
    *info = (proc_info){.pid = pid};
    if (!proc_parse_stat(text, info))
        return PROC_GONE;
    /* A process whose first thread has ended looks like a corpse while the others run. */
    return (info->state != 'Z' && info->state != 'X') || info->threads > 1 ? PROC_ALIVE : PROC_GONE;
}

bool proc_inspect(pid_t pid, proc_info *info) {
    return inspect(pid, info) == PROC_ALIVE;
}

proc_list proc_list_all(void) {
    proc_list all = {0};
    AUTO_STRVEC names = {0};
    file_list("/proc", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        int64_t pid = 0;
        proc_info info;
        if (number_parse_int(names.items[i], &pid) && proc_inspect((pid_t)pid, &info))
            *ARRAY_ADD(all.items, all.count) = info;
    }
    return all;
}

void proc_list_free(proc_list *list) {
    free(list->items);
    *list = (proc_list){0};
}

proc_ref proc_ref_of(const proc_info *info) {
    proc_ref ref = *this_place();
    ref.pid = info->pid;
    ref.start = info->start;
    return ref;
}

bool proc_identify(pid_t pid, proc_ref *ref) {
    proc_info info;
    if (!proc_inspect(pid, &info))
        return false;
    *ref = proc_ref_of(&info);
    return true;
}

proc_ref proc_self(void) {
    static proc_ref self;
    if (self.pid != getpid() && !proc_identify(getpid(), &self))
        return *this_place();
    return self;
}

proc_ref proc_ref_unknown(void) {
    return (proc_ref){.host = "an unknown host", .pid = INT32_MAX};
}

proc_life proc_probe(const proc_ref *ref) {
    const proc_ref *here = this_place();
    if (ref->pid <= 0)
        return PROC_GONE;
    /* The boot id comes first: a host can be renamed while it runs. */
    if (!str_equal(ref->boot, here->boot) || !here->boot[0]) {
        if (!str_equal(ref->host, here->host))
            return PROC_ELSEWHERE;
        if (here->boot[0])
            return PROC_GONE;
    }
    if (ref->pid_namespace != here->pid_namespace)
        return PROC_ELSEWHERE;
    proc_info info;
    proc_life life = inspect(ref->pid, &info);
    return life == PROC_ALIVE && info.start != ref->start ? PROC_GONE : life;
}

int proc_open_handle(const proc_ref *ref) {
    int fd = ref->pid > 0 ? (int)syscall(CALL_PIDFD_OPEN, ref->pid, 0) : -1;
    /* Probing after opening proves that the handle is of the right process. */
    if (fd >= 0 && proc_probe(ref) != PROC_ALIVE)
        file_close(&fd);
    return fd;
}

bool proc_signal(const proc_ref *ref, int signal_number) {
    AUTO_CLOSE int handle = proc_open_handle(ref);
    if (handle >= 0 && syscall(CALL_PIDFD_SEND_SIGNAL, handle, signal_number, NULL, 0) == 0)
        return true;
    return proc_probe(ref) == PROC_ALIVE && kill(ref->pid, signal_number) == 0;
}

json_t *proc_ref_to_json(const proc_ref *ref) {
    json_t *object = json_object();
    jsonx_set_text(object, "host", ref->host);
    jsonx_set_text(object, "boot", ref->boot);
    jsonx_set_int(object, "namespace", (int64_t)ref->pid_namespace);
    jsonx_set_int(object, "pid", ref->pid);
    jsonx_set_int(object, "start", (int64_t)ref->start);
    return object;
}

proc_ref proc_ref_from_json(const json_t *object) {
    proc_ref ref = {
        .pid_namespace = (uint64_t)jsonx_get_int(object, "namespace").value,
        .pid = (pid_t)jsonx_get_int(object, "pid").value,
        .start = (uint64_t)jsonx_get_int(object, "start").value,
    };
    STR_COPY(ref.host, jsonx_word(object, "host"));
    STR_COPY(ref.boot, jsonx_word(object, "boot"));
    return ref;
}
