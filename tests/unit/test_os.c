#include "unit/unit.h"

#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/proc.h"
#include "os/spawn.h"
#include "os/writers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static bool capture(const char *script, double timeout, spawn_result *result, errinfo *err) {
    AUTO_STRVEC argv = {0};
    strvec_split(&argv, "sh -c", " ");
    strvec_add(&argv, script);
    return spawn_capture(&(spawn_options){.argv = &argv}, NULL, timeout, result, err);
}

TEST(an_exit_status_is_known_though_sigchld_was_ignored) {
    AUTO_SPAWN_RESULT result = {0};
    signal(SIGCHLD, SIG_IGN);
    assert_true(capture("echo said; exit 3", 600, &result, NULL));
    assert_int_equal(result.status, 3);
    assert_string_equal(result.output.data, "said\n");
}

TEST(a_program_that_hangs_is_given_up) {
    AUTO_SPAWN_RESULT result = {0};
    errinfo err;
    assert_false(capture("sleep 600", 0.05, &result, &err));
    assert_int_equal(err.system, ETIMEDOUT);
}

TEST(a_process_that_cannot_be_looked_at_is_not_gone) {
    proc_ref self = proc_self();
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    proc_life without_descriptors = proc_probe(&self);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(without_descriptors, PROC_ELSEWHERE);
    assert_int_equal(proc_probe(&self), PROC_ALIVE);
    self.start++;
    assert_int_equal(proc_probe(&self), PROC_GONE);
}

TEST(a_name_may_hold_what_divides_the_fields) {
    char text[] = "7 (a) S (b) T 5 7 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 3 0 99 0 0";
    proc_info info;
    assert_true(proc_parse_stat(text, &info));
    assert_string_equal(info.name, "a) S (b");
    assert_true(info.state == 'T' && info.parent == 5 && info.threads == 3 && info.start == 99);
}

TEST(only_files_open_for_writing_have_writers) {
    AUTO_CLOSE int written = disk_open("written", O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
    assert_true(disk_touch("read", NULL));
    AUTO_CLOSE int only_read = file_open("read", NULL);
    AUTO_FREE char *path = path_canonical("read");
    AUTO_STRVEC names = {0};
    writers_list(".", proc_self().start, &names);
    assert_true(strvec_contains(&names, "written") && !strvec_contains(&names, "read"));
    assert_true(proc_has_open(getpid(), path));
    file_close(&only_read);
    assert_false(proc_has_open(getpid(), path));
}

TEST(binding_keeps_to_the_allowed_cpus) {
    uint64_t words[128];
    proc_allowed_cpus(words, COUNT_OF(words));
    size_t first = 0;
    while (!(words[first / 64] >> first % 64 & 1))
        first++;
    uint64_t wanted[256] = {[255] = UINT64_MAX};
    wanted[first / 64] = (uint64_t)1 << first % 64;
    proc_bind_cpus(wanted, COUNT_OF(wanted));
    assert_int_equal(proc_cpu_count(), 1);
}

TEST(a_failed_link_is_not_excused_by_another_name) {
    errinfo err;
    assert_true(disk_touch("shard", NULL) && disk_link("shard", "backup", NULL));
    assert_false(disk_link("shard", "absent/shard", &err));
    assert_int_equal(err.system, ENOENT);
}

TEST(a_file_is_limited_by_its_content_and_not_by_the_size_that_it_claims) {
    const char *path = "/sys/devices/system/cpu/online";
    AUTO_BUFFER text = {0};
    assert_int_equal(file_read(path, 1024, &text, NULL), access(path, R_OK) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exit_status_is_known_though_sigchld_was_ignored),
        cmocka_unit_test(a_program_that_hangs_is_given_up),
        cmocka_unit_test(a_process_that_cannot_be_looked_at_is_not_gone),
        cmocka_unit_test(a_name_may_hold_what_divides_the_fields),
        cmocka_unit_test(only_files_open_for_writing_have_writers),
        cmocka_unit_test(binding_keeps_to_the_allowed_cpus),
        cmocka_unit_test(a_failed_link_is_not_excused_by_another_name),
        cmocka_unit_test(a_file_is_limited_by_its_content_and_not_by_the_size_that_it_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
