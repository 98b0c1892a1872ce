#include "unit/unit.h"

#include "os/disk.h"
#include "os/file.h"
#include "store/index.h"
#include "store/owner.h"
#include "store/store.h"

#include <fcntl.h>

static void add_owner(const char *dir, int64_t number, const char *kind) {
    AUTO_FREE char *path = owner_journal_path(dir, "events", number);
    AUTO_JSON *record = journal_record(kind);
    AUTO(journal_close) journal events = {0};
    assert_true(disk_make_dirs(dir, DISK_PRIVATE_DIR, NULL) && owner_claim(dir, number, NULL));
    assert_true(journal_create(&events, path, NULL));
    assert_true(journal_append(&events, record, false, NULL));
}

static void note_kind(void *kinds, const json_t *record) {
    buffer_addf(kinds, "%s ", jsonx_word(record, "e"));
}

/* A link to itself is unreadable to root too. */
static void make_unreadable(const char *path, const char *name) {
    assert_true(disk_rename(path, "aside", NULL) && disk_symlink(name, path, NULL));
}

TEST(a_journal_that_cannot_be_read_is_not_skipped) {
    add_owner("a", 1, "first");
    add_owner("a", 2, "second");
    make_unreadable("a/events.1", "events.1");
    owner_cursor cursor = {0};
    AUTO_BUFFER kinds = {0};
    assert_false(owner_read("a", "events", &cursor, note_kind, &kinds));
    assert_true(disk_rename("aside", "a/events.1", NULL));
    assert_true(owner_read("a", "events", &cursor, note_kind, &kinds));
    assert_string_equal(kinds.data, "first second ");
}

static void write_zeros(const char *path, int64_t size) {
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
    assert_true(disk_truncate(fd, path, size, NULL));
}

TEST(a_line_past_the_limit_makes_a_journal_unreadable) {
    write_zeros("long", (64 << 20) + 1);
    AUTO_BUFFER kinds = {0};
    assert_false(journal_read("long", &(int64_t){0}, note_kind, &kinds));
    assert_int_equal(errno, EFBIG);
}

TEST(a_record_past_the_limit_is_refused) {
    write_zeros("large", (256 << 20) + 1);
    errinfo err;
    assert_null(store_read_json("large", &err));
    assert_contains(err.text, "over the limit of 256 MiB");
}

static proc_life life_of_owner(const char *dir) {
    proc_ref owner;
    owner_latest(dir, &owner);
    return proc_probe(&owner);
}

TEST(an_owner_whose_claim_cannot_be_read_is_not_gone) {
    add_owner("b", 1, "first");
    assert_int_equal(life_of_owner("b"), PROC_ALIVE);
    make_unreadable("b/owner.1", "owner.1");
    assert_int_equal(life_of_owner("b"), PROC_ELSEWHERE);
}

TEST(an_empty_claim_holds_only_for_a_moment) {
    assert_true(disk_make_dir("c", DISK_PRIVATE_DIR, NULL) && disk_touch("c/owner.1", NULL));
    assert_int_equal(life_of_owner("c"), PROC_ELSEWHERE);
    utimensat(AT_FDCWD, "c/owner.1", (const struct timespec[2]){{0}}, 0);
    assert_int_equal(life_of_owner("c"), PROC_GONE);
}

TEST(lists_name_each_run_once) {
    assert_true(index_add(INDEX_ACTIVE, "a-1", NULL) && index_add(INDEX_ACTIVE, "a-2", NULL));
    assert_true(index_add(INDEX_ACTIVE, "a-3", NULL) && index_add(INDEX_ENDED, "a-1", NULL));
    index_remove(INDEX_ACTIVE, "a-3");
    AUTO_STRVEC ids = {0};
    index_read(INDEX_ENDED, &ids);
    index_read(INDEX_ACTIVE, &ids);
    AUTO_FREE char *joined = strvec_join(&ids, " ");
    assert_string_equal(joined, "a-1 a-2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_journal_that_cannot_be_read_is_not_skipped),
        cmocka_unit_test(a_line_past_the_limit_makes_a_journal_unreadable),
        cmocka_unit_test(a_record_past_the_limit_is_refused),
        cmocka_unit_test(an_owner_whose_claim_cannot_be_read_is_not_gone),
        cmocka_unit_test(an_empty_claim_holds_only_for_a_moment),
        cmocka_unit_test(lists_name_each_run_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
