#include "base/str.h"
#include "checkpoint/scan.h"
#include "os/disk.h"
#include "os/file.h"
#include "pull/candidate.h"
#include "pull/inventory.h"
#include "ssh/known_hosts.h"
#include "ssh/shell.h"
#include "support/scripted_host.h"
#include "unit.h"

#include <fcntl.h>
#include <limits.h>

enum { MIB = 1 << 20 };

#define MARK "runner-script-begins:77\n"

static bool runs(const char *script, const buffer *answer, errinfo *err) {
    host_script answers = {buffer_text(answer), answer->length, MIB / 16};
    connection host = scripted_host(&answers);
    AUTO_SPAWN_RESULT result = {0};
    return shell_run(&host, script, NULL, &result, err);
}

static bool stats(const buffer *answer, errinfo *err) {
    host_script answers = {buffer_text(answer), answer->length, MIB / 16};
    connection host = scripted_host(&answers);
    AUTO(fileserver_free) fileserver *server = fileserver_start(&host, err);
    return server && fileserver_stat(server, "a", &(wire_attributes){0}, err);
}

static void add_filler(buffer *out, size_t count) {
    memset(buffer_reserve(out, count), 'x', count);
    buffer_grew(out, count);
}

/* One that says nothing, but may be padded. */
static void add_packet(buffer *out, wire_type type, uint32_t id, size_t padding) {
    size_t start = wire_begin(out, type, id);
    wire_put32(out, 0);
    add_filler(out, padding);
    wire_end(out, start);
}

TEST(what_a_login_prints) {
    for (int is_past = 0; is_past <= 1; is_past++) {
        errinfo err = {0};
        AUTO_BUFFER sftp = {0};
        add_filler(&sftp, is_past ? MIB + 1 : MIB - 100);
        add_packet(&sftp, WIRE_VERSION, WIRE_PROTOCOL, 0);
        add_packet(&sftp, WIRE_ATTRS, 1, 0);
        assert_int_equal(stats(&sftp, &err), !is_past);
        assert_contains(err.text, is_past ? "does not answer in SFTP" : "");

        /* It counts twice, as output and as errors. */
        AUTO_BUFFER command = {0};
        add_filler(&command, is_past ? MIB : MIB / 2 - 100);
        buffer_add_text(&command, MARK);
        assert_int_equal(runs("true", &command, &err), !is_past);
        assert_contains(err.text, is_past ? "does not run commands" : "");
    }
}

TEST(a_command_and_its_answer) {
    errinfo err = {0};
    AUTO_BUFFER answer = {0};
    AUTO_BUFFER script = {0};
    buffer_add_text(&answer, MARK);
    add_filler(&script, 119 << 10);
    assert_true(runs(script.data, &answer, &err));
    add_filler(&script, 1 << 10);
    assert_false(runs(script.data, &answer, &err));
    assert_contains(err.text, "too long");
    add_filler(&answer, 16 * MIB + 1);
    assert_false(runs("true", &answer, &err));
    assert_contains(err.text, "more than 32 MiB");
}

/* Whether an answer of that size is read after so many others that have overtaken it. */
static bool takes_answer(size_t size, size_t others, size_t their_size, errinfo *err) {
    AUTO_BUFFER answer = {0};
    add_packet(&answer, WIRE_VERSION, WIRE_PROTOCOL, 0);
    for (uint32_t i = 0; i < others; i++)
        add_packet(&answer, WIRE_DATA, i + 2, their_size);
    add_packet(&answer, WIRE_ATTRS, 1, size);
    return stats(&answer, err);
}

TEST(sftp_answers) {
    errinfo err = {0};
    assert_true(takes_answer(MIB - 100, 4096, 0, &err));
    assert_false(takes_answer(MIB, 0, 0, &err));
    assert_contains(err.text, "malformed");
    assert_false(takes_answer(0, 4097, 0, &err));
    assert_contains(err.text, "malformed");
    assert_false(takes_answer(0, 33, MIB - 100, &err));
    assert_contains(err.text, "malformed");
}

TEST(a_known_hosts_file) {
    AUTO_CLOSE int fd = disk_open("huge", O_WRONLY | O_CREAT, DISK_PRIVATE, NULL);
    assert_true(disk_truncate(fd, "huge", 256 * MIB + 1, NULL));
    AUTO_STRVEC files = {0};
    AUTO(known_hosts_free) known_host host = {0};
    errinfo err = {0};
    strvec_add(&files, "huge");
    assert_false(known_hosts_read(&host, "titan", &files, &err));
    assert_int_equal(err.system, EFBIG);
}

/* A source whose folders "d" nest to a depth, with some checkpoints in the last. */
typedef struct {
    pull_source source;
    size_t depth, files, name_length;
} nest;

static bool nest_stat(pull_source *s, const char *path, source_info *info, errinfo *err) {
    (void)s, (void)path, (void)err;
    *info = (source_info){.kind = SOURCE_FOLDER};
    return true;
}

static bool nest_list(pull_source *s, const char *path, source_entries *entries, errinfo *err) {
    const nest *shape = (const nest *)s;
    if (strlen(path) / strlen("/d") < shape->depth)
        return source_entries_add(entries, str_dup("d"), (source_info){.kind = SOURCE_FOLDER}, err);
    bool ok = true;
    for (size_t i = 0; ok && i < shape->files; i++)
        ok = source_entries_add(entries, str_format("%0*zu.pt", (int)shape->name_length, i),
                                (source_info){.kind = SOURCE_FILE}, err);
    return ok;
}

static const source_ops nest_ops = {.stat = nest_stat, .list = nest_list};

static bool can_copy(size_t depth, size_t files, size_t name_length, errinfo *err) {
    nest shape = {{.ops = &nest_ops}, depth, files, name_length};
    AUTO_INVENTORY found = {0};
    return inventory_take(&shape.source, "d", &found, err);
}

TEST(a_folder_to_copy) {
    errinfo err = {0};
    assert_true(can_copy(SOURCE_DEPTH_LIMIT, 1, 1, &err));
    assert_false(can_copy(SOURCE_DEPTH_LIMIT + 1, 1, 1, &err));
    assert_contains(err.text, "over 32 folders deep");
    assert_false(can_copy(0, SOURCE_ENTRY_LIMIT + 1, 1, &err));
    assert_contains(err.text, "more than 200000 files");
    assert_false(can_copy(0, 1, PATH_MAX, &err));
    assert_contains(err.text, "a name of over 4096 bytes");
}

/* How many checkpoints a search finds, or -1. */
static int64_t found_in(size_t depth, size_t files, errinfo *err) {
    nest shape = {{.ops = &nest_ops}, depth, files, 1};
    AUTO_CANDIDATES list = {0};
    candidate_query query = {.want = WANT_LATEST};
    return candidates_in_folder(&shape.source, "d", &query, &list, err) ? (int64_t)list.count : -1;
}

TEST(a_folder_to_search) {
    errinfo err = {0};
    assert_int_equal(found_in(SCAN_MAX_DEPTH, 3, &err), 3);
    assert_int_equal(found_in(SCAN_MAX_DEPTH + 1, 3, &err), 0);
    assert_int_equal(found_in(0, SOURCE_ENTRY_LIMIT + 1, &err), -1);
    assert_contains(err.text, "name a narrower one");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_login_prints), cmocka_unit_test(a_command_and_its_answer),
        cmocka_unit_test(sftp_answers),        cmocka_unit_test(a_known_hosts_file),
        cmocka_unit_test(a_folder_to_copy),    cmocka_unit_test(a_folder_to_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
