#include "os/namespaces.h"

#include "base/strvec.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <math.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

enum { CAPABILITY_LIMIT = 64 };

static bool tell_kernel(const char *path, const char *text) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && file_write_all(fd, text, strlen(text));
}

/* Root keeps every id, and with them its way into other users' files. */
static bool map_ids(pid_t pid, const char *name, unsigned own) {
    AUTO_FREE char *path = str_format("/proc/%d/%s", pid, name);
    AUTO_FREE char *present_path = str_format("/proc/self/%s", name);
    AUTO_FREE char *present = geteuid() == 0 ? file_read_word(present_path) : NULL;
    AUTO_STRVEC words = {0};
    AUTO_BUFFER map = {0};
    strvec_split(&words, present ? present : "", " \n");
    for (size_t i = 0; i + 2 < words.count; i += 3)
        buffer_addf(&map, "%s %s %s\n", words.items[i], words.items[i], words.items[i + 2]);
    if (!map.length)
        buffer_addf(&map, "%u %u 1\n", own, own);
    return tell_kernel(path, map.data);
}

/* In a child that stays outside, as only such a one can map more than one id. */
static _Noreturn void map_parent(int gate) {
    char go = 0;
    AUTO_FREE char *groups = str_format("/proc/%d/setgroups", getppid());
    bool mapped = read(gate, &go, 1) == 1 && (geteuid() == 0 || tell_kernel(groups, "deny")) &&
                  map_ids(getppid(), "uid_map", geteuid()) &&
                  map_ids(getppid(), "gid_map", getegid());
    _exit(mapped ? 0 : errno);
}

static bool leave_user_namespace(void) {
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return false;
    pid_t mapper = fork();
    if (mapper == 0) {
        close(gate[1]);
        map_parent(gate[0]);
    }
    int trouble = mapper > 0 && unshare(CLONE_NEWUSER) == 0 && write(gate[1], "+", 1) ? 0 : errno;
    close(gate[0]);
    close(gate[1]);
    int mapping = mapper > 0 ? spawn_wait(mapper) : 0;
    errno = trouble ? trouble : mapping;
    return errno == 0;
}

static bool shift_clock(double steady) {
    AUTO_FREE char *offsets = file_read_word("/proc/self/timens_offsets");
    double present = offsets ? strtod(offsets + strcspn(offsets, " "), NULL) : 0;
    AUTO_FREE char *text =
        str_format("monotonic %" PRId64 " 0\n", (int64_t)ceil(present + steady - clock_steady()));
    return tell_kernel("/proc/self/timens_offsets", text);
}

static bool leave_mounts(int others) {
    return unshare(CLONE_NEWNS | others) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool namespaces_leave(opt_real steady, errinfo *err) {
    if (!leave_user_namespace())
        return error_system(err, "this host allows no user namespace");
    return (leave_mounts(CLONE_NEWPID | CLONE_NEWTIME) &&
            (!steady.known || shift_clock(steady.value))) ||
           error_system(err, "this host allows no mount, pid and time namespaces");
}

bool namespaces_nest(errinfo *err) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    AUTO_CLOSE int fd =
        leave_mounts(CLONE_NEWPID | CLONE_NEWNET) ? socket(AF_INET, SOCK_DGRAM, 0) : -1;
    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0) ||
           error_system(err, "this host allows no network namespace");
}

bool namespaces_settle(errinfo *err) {
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 ||
           error_system(err, "this host allows no /proc in a user namespace");
}

bool namespaces_continue_pids(pid_t last, errinfo *err) {
    AUTO_FREE char *text = str_format("%d", last);
    return tell_kernel("/proc/sys/kernel/ns_last_pid", text) ||
           error_system(err, "this kernel lets no pid be chosen");
}

bool namespaces_join(pid_t member, errinfo *err) {
    static const char *const kinds[] = {"user", "pid", "time", "mnt"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *path = str_format("/proc/%d/ns/%s", member, kinds[i]);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || setns(fd, 0) != 0)
            return error_system(err, "cannot enter %s", path);
    }
    return true;
}

void namespaces_share_powers(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{0}};
    syscall(SYS_capget, &header, sets);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        sets[i].inheritable = sets[i].permitted;
    syscall(SYS_capset, &header, sets);
    for (int capability = 0; capability < CAPABILITY_LIMIT; capability++)
        if (capability != CAP_SETUID && capability != CAP_SYS_RESOURCE)
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

void namespaces_drop_powers(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    syscall(SYS_capset, &header, none);
}

bool namespaces_cover(const char *source, const char *target, errinfo *err) {
    return (source ? mount(source, target, NULL, MS_BIND | MS_REC, NULL)
                   : mount("tmpfs", target, "tmpfs", 0, "mode=700")) == 0 ||
           error_system(err, "cannot mount on %s", target);
}

void namespaces_uncover(const char *target) {
    umount2(target, MNT_DETACH);
}
