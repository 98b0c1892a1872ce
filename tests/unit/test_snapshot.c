#include "unit/unit.h"

#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/receive.h"
#include "snapshot/store.h"

#define SUM "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

/* Records end with "|". */
static bool parses(const char *records) {
    AUTO_FREE char *text = str_format("runner-snapshot 1\n%s", records);
    AUTO_CODE_SNAPSHOT s = {0};
    size_t length = strlen(text);
    for (char *bar = text; (bar = memchr(bar, '|', length - (size_t)(bar - text)));)
        *bar = '\0';
    return snapshot_parse(text, length, &s, NULL);
}

TEST(a_manifest_cannot_lead_outside_its_root) {
    assert_true(parses(""));
    assert_true(parses(SUM " f 0 ...|" SUM " l 2 a|" SUM " x 10 a b/c\n|"));
    const char *const wrong[] = {
        SUM " f 1 ../a|",   SUM " f 1 /a|",
        SUM " f 1 a/../b|", SUM " f 1 a//b|",
        SUM " f 1 a/|",     SUM " f 1 |",
        SUM " f -1 a|",     SUM " f 99999999999999999999 a|",
        SUM " d 1 a|",      SUM " f 1 b|" SUM " f 1 a|",
        SUM " f 1 a",       SUM " l 2 a|" SUM " f 1 a-|" SUM " f 1 a/b|",
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (parses(wrong[i]))
            fail_msg("accepted %s", wrong[i]);
}

static void use_home(const char *name) {
    AUTO_FREE char *home = path_absolute(name, NULL);
    setenv("RUNNER_HOME", home, 1);
}

/* Each of its files holds its own path, but for the first. */
static snapshot project(const char *first) {
    snapshot s = {0};
    for (int i = 0; i < 500; i++) {
        char *path = str_format("src/%03d.py", i);
        const char *content = i ? path : first;
        *ARRAY_ADD(s.entries, s.count) =
            (snapshot_entry){path, SNAPSHOT_FILE, (int64_t)strlen(content),
                             snapshot_digest_of(content, strlen(content))};
    }
    return s;
}

static void send_files(const snapshot *s, size_t from, size_t to, const char *first) {
    for (size_t i = from; i < to; i++) {
        const char *content = i ? s->entries[i].path : first;
        assert_true(
            snapshot_accept_object(s->entries[i].digest.hex, content, strlen(content), NULL));
    }
}

static size_t count_lacking(const snapshot *s) {
    AUTO_STRVEC lacking = {0};
    snapshot_list_lacking(s, &lacking);
    return lacking.count;
}

static void assert_first_file(const char *sum, const char *expected) {
    AUTO_CODE_SNAPSHOT s = {0};
    AUTO_BUFFER content = {0};
    assert_true(snapshot_load(sum, &s, NULL));
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(&s);
    for (size_t i = s.count; i-- > 0;) {
        buffer_truncate(&content, 0);
        assert_true(snapshot_read(reader, &s.entries[i], &content, NULL));
    }
    assert_string_equal(content.data, expected);
}

TEST(only_what_is_lacking_has_to_arrive) {
    use_home("receiver");
    AUTO_CODE_SNAPSHOT before = project("one");
    AUTO_CODE_SNAPSHOT after = project("two");
    digest_text sum;
    assert_false(snapshot_accept_object(before.entries[0].digest.hex, "other", 5, NULL));
    send_files(&before, 0, 200, "one");
    assert_int_equal(count_lacking(&before), 300);
    assert_false(snapshot_assemble(&before, &sum, NULL));
    send_files(&before, 200, 500, "one");
    assert_true(snapshot_assemble(&before, &sum, NULL));
    assert_int_equal(count_lacking(&before), 0);
    assert_int_equal(count_lacking(&after), 1);
    send_files(&after, 0, 1, "two");
    assert_true(snapshot_assemble(&after, &sum, NULL) && snapshot_collect(NULL));
    assert_first_file(sum.hex, "two");
}

TEST(a_hold_made_while_its_files_are_in_the_trash_keeps_them) {
    use_home("state");
    AUTO_CODE_SNAPSHOT s = project("one");
    digest_text sum;
    send_files(&s, 0, 500, "one");
    assert_true(snapshot_assemble(&s, &sum, NULL));
    assert_true(disk_remove_tree("state/code/incoming", NULL));
    assert_true(disk_make_dirs("state/runs/a-1", DISK_PRIVATE_DIR, NULL));
    assert_true(snapshot_hold(sum.hex, "state/runs/a-1", NULL));
    assert_true(disk_make_dirs("state/code/trash", DISK_PRIVATE_DIR, NULL));
    assert_true(disk_rename("state/code/stored", "state/code/trash/killed", NULL));
    assert_true(disk_make_dirs("state/code/stored", DISK_PRIVATE_DIR, NULL));
    assert_first_file(sum.hex, "one");
    assert_true(snapshot_collect(NULL));
    assert_false(file_exists("state/code/trash/killed"));
    assert_first_file(sum.hex, "one");
    assert_true(disk_remove_tree("state/runs/a-1", NULL) && snapshot_collect(NULL));
    assert_true(disk_remove("state/code/stored", NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_cannot_lead_outside_its_root),
        cmocka_unit_test(only_what_is_lacking_has_to_arrive),
        cmocka_unit_test(a_hold_made_while_its_files_are_in_the_trash_keeps_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
