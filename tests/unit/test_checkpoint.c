#include "base/str.h"
#include "checkpoint/digest.h"
#include "checkpoint/judge.h"
#include "checkpoint/names.h"
#include "checkpoint/order.h"
#include "os/file.h"
#include "unit.h"

#include <stdio.h>

static bool read_bytes(void *bytes, int64_t offset, void *to, size_t count, errinfo *err) {
    (void)err;
    memcpy(to, (const char *)bytes + offset, count);
    return true;
}

static checkpoint_check verify(const char *name, char *bytes, size_t size) {
    return checkpoint_verify(name, &(checkpoint_source){(int64_t)size, read_bytes, bytes});
}

/* The fuzzer's seeds: a name, a newline, and a file as the real library wrote it. */
typedef struct {
    buffer all;
    const char *name;
    char *bytes;
    size_t size;
} sample;

static sample load(const char *seed) {
    AUTO_FREE char *path =
        str_format("%s/tests/fixtures/fuzz/checkpoint/%s", getenv("RUNNER_TEST_ROOT"), seed);
    sample s = {0};
    assert_true(file_read(path, 1 << 20, &s.all, NULL));
    size_t length = strcspn(s.all.data, "\n");
    s.all.data[length] = '\0';
    return (sample){s.all, s.all.data, s.all.data + length + 1, s.all.length - length - 1};
}

TEST(whole_files_pass_and_every_shorter_one_fails) {
    const char *cases[][2] = {{"model_pt", "pytorch"}, {"model_safetensors", "safetensors"},
                              {"old_h5", "hdf5"},      {"new_h5", "hdf5"},
                              {"model_npz", "zip"},    {"model_bin_gz", "gzip"},
                              {"state_json", "json"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sample s = load(cases[i][0]);
        checkpoint_check whole = verify(s.name, s.bytes, s.size);
        assert_int_equal(whole.verdict, VERDICT_COMPLETE);
        assert_string_equal(whole.format, cases[i][1]);
        for (size_t size = 0; size < s.size; size++)
            if (verify(s.name, s.bytes, size).verdict != VERDICT_BROKEN)
                fail_msg("%s passes with %zu bytes", s.name, size);
        buffer_free(&s.all);
    }
}

TEST(a_failed_torch_save_is_broken_although_its_zip_is_valid) {
    sample early = load("failed-early_pt"), late = load("failed-late_pt");
    assert_contains(verify("x.bin", early.bytes, early.size).reason, "no data.pkl");
    assert_contains(verify("x.pt", late.bytes, late.size).reason, "2 of its 3 tensors");
    buffer_free(&early.all);
    buffer_free(&late.all);
}

TEST(hdf5_must_be_closed_and_no_larger_than_it_says) {
    sample s = load("new_h5");
    assert_int_equal(verify(s.name, s.bytes, s.size + 1).verdict, VERDICT_BROKEN);
    s.bytes[11] |= 1;
    assert_contains(verify(s.name, s.bytes, s.size).reason, "never closed");
    buffer_free(&s.all);
}

static bool fail_to_read(void *context, int64_t offset, void *to, size_t count, errinfo *err) {
    (void)context, (void)offset, (void)to, (void)count;
    return error_fail(err, "the link is down");
}

TEST(what_cannot_be_told_is_not_called_broken) {
    assert_int_equal(verify("model.pt", (char[]){"epoch 3"}, 7).verdict, VERDICT_UNKNOWN);
    assert_int_equal(verify("model.pt", (char[]){"\x80\x02\x8a\x0a.."}, 6).verdict,
                     VERDICT_UNKNOWN);
    checkpoint_check check =
        checkpoint_verify("a.zip", &(checkpoint_source){99, fail_to_read, NULL});
    assert_int_equal(check.verdict, VERDICT_UNREADABLE);
    assert_string_equal(check.reason, "the link is down");
}

static bool read_member(void *context, size_t member, int64_t offset, void *to, size_t count,
                        errinfo *err) {
    (void)member;
    return read_bytes(context, offset, to, count, err);
}

/* Every member holds "{}". */
static checkpoint_verdict folder_verdict(const char *name, const char *files) {
    AUTO_STRVEC names = {0};
    checkpoint_member members[8];
    strvec_split(&names, files, " ");
    for (size_t i = 0; i < names.count; i++)
        members[i] = (checkpoint_member){.name = names.items[i], .size = 2};
    checkpoint_files folder = {FORM_FOLDER, members, names.count, read_member, (char[]){"{}"}};
    return checkpoint_verify_files(name, &folder).verdict;
}

TEST(folders) {
    const struct {
        const char *name, *files;
        checkpoint_verdict verdict;
    } cases[] = {
        {"checkpoint-5", "config.json optimizer.pt trainer_state.json", VERDICT_COMPLETE},
        {"checkpoint-5", "config.json optimizer.pt", VERDICT_BROKEN},
        {"checkpoint-5", "trainer_state.json checkpoint-is-incomplete.txt", VERDICT_BROKEN},
        {"checkpoint-5", "trainer_state.json model.safetensors", VERDICT_BROKEN},
        {"checkpoint-5", "trainer_state.json w-00001-of-00002.bin", VERDICT_BROKEN},
        {"checkpoint-5", "config.json random_states_0.pt", VERDICT_UNKNOWN},
        {"step_5", "", VERDICT_BROKEN},
        {"step_5", "__0_0.distcp", VERDICT_BROKEN},
        {"step_5", "__0_0.distcp .metadata", VERDICT_COMPLETE},
        {"5", "_CHECKPOINT_METADATA state/d/0", VERDICT_COMPLETE},
        {"5", "_CHECKPOINT_METADATA state.orbax-checkpoint-tmp-1/d/0", VERDICT_BROKEN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (folder_verdict(cases[i].name, cases[i].files) != cases[i].verdict)
            fail_msg("%s with %s", cases[i].name, cases[i].files);
}

/* The index comes from the seed, and the shards have these sizes. */
static checkpoint_check set_check(const sample *index, size_t length, const int64_t sizes[4]) {
    char names[4][32];
    checkpoint_member members[5] = {{.name = (char[]){".index"}, .size = (int64_t)length}};
    size_t count = 1;
    for (size_t i = 0; i < 4; i++) {
        snprintf(names[i], sizeof names[i], ".data-%05zu-of-00004", i);
        if (sizes[i] >= 0)
            members[count++] = (checkpoint_member){.name = names[i], .size = sizes[i]};
    }
    return checkpoint_verify_files(
        "ckpt-1", &(checkpoint_files){FORM_SET, members, count, read_member, index->bytes});
}

TEST(a_set_needs_every_shard_at_the_length_that_its_index_gives) {
    sample index = load("four_shards_index");
    int64_t sizes[] = {1000, 1000, 1000, 459};
    assert_int_equal(set_check(&index, index.size, sizes).verdict, VERDICT_COMPLETE);
    for (size_t length = 0; length < index.size; length++)
        assert_int_not_equal(set_check(&index, length, sizes).verdict, VERDICT_COMPLETE);
    for (size_t i = 0; i < 4; i++) {
        int64_t whole = sizes[i]--;
        assert_contains(set_check(&index, index.size, sizes).reason, "cut short");
        sizes[i] = -1;
        assert_contains(set_check(&index, index.size, sizes).reason, "shards are missing");
        sizes[i] = whole;
    }
    buffer_free(&index.all);
}

TEST(a_set_is_an_index_with_a_shard) {
    AUTO_STRVEC names = {0};
    strvec_split(&names,
                 "b.meta a.index b.index b.e.index b.data-00000-of-00001 .index "
                 "b.data-00000-of-00001.tempstate7 c.data-00000-of-00001 .data-00000-of-00001",
                 " ");
    AUTO_SETS sets = checkpoint_sets_among(&names);
    assert_int_equal(sets.count, 1);
    AUTO_FREE char *endings = strvec_join(&checkpoint_sets_find(&sets, "b")->endings, " ");
    assert_string_equal(endings, ".data-00000-of-00001 .index .meta");
    assert_true(checkpoint_name_is_set("run/cp-0005.ckpt", NULL));
    assert_false(checkpoint_name_is_set("export/variables/variables", NULL));
}

/* A safetensors file without tensors, whose header is padded to the given length. */
static bool read_padded(void *length, int64_t offset, void *to, size_t count, errinfo *err) {
    (void)err;
    unsigned char *bytes = memset(to, ' ', count);
    for (size_t i = 0; offset == 0 && i < 10; i++)
        bytes[i] = i < 8 ? (unsigned char)(*(int64_t *)length >> 8 * i) : "{}"[i - 8];
    return true;
}

TEST(a_safetensors_header_past_its_limit_is_broken) {
    int64_t lengths[] = {1000000, 100000001};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        checkpoint_source file = {8 + lengths[i], read_padded, &lengths[i]};
        assert_int_equal(checkpoint_verify("a.safetensors", &file).verdict,
                         i ? VERDICT_BROKEN : VERDICT_COMPLETE);
    }
}

static void assert_kinds(const char *list, bool is_folder, const char *pattern,
                         checkpoint_name_kind kind) {
    AUTO_STRVEC names = {0};
    strvec_split(&names, list, " ");
    for (size_t i = 0; i < names.count; i++)
        if (checkpoint_name_classify(names.items[i], is_folder, pattern) != kind)
            fail_msg("%s is not of kind %d", names.items[i], kind);
}

TEST(names) {
    assert_kinds(
        "model19.bin ckpt.pt a/epoch=3-step=40.ckpt w.03-0.52.weights.h5 checkpoint.pth.tar "
        "checkpoint_3_MultiLayerNetwork.zip model3.bin.gz net_temp0.7.pt template5.pt",
        false, NULL, NAME_CHECKPOINT);
    assert_kinds("ckpt-3.json checkpoint_3 state.txt step5.dat", false, NULL, NAME_POSSIBLE);
    assert_kinds(
        "config.json trainer_state.json checkpoint checkpointInfo.txt metrics.csv epoch3.json "
        "events.out.tfevents.1.host optimizer.pt training_args.bin tokenizer.model .a.pt "
        "model3.bin.tmp model3.tmp.bin tmpab12cd.pt model3.pt.part model3.pt~ temp_model.pt",
        false, NULL, NAME_OTHER);
    assert_kinds("checkpoint-500 100 global_step20 iter_0000100 last.ckpt best_model", true, NULL,
                 NAME_CHECKPOINT);
    assert_kinds("checkpoints version_0 logs fold1 tmp-checkpoint-5 5.orbax-checkpoint-tmp-17",
                 true, NULL, NAME_OTHER);
    assert_kinds("a/net.3.w net.4.w.gz", false, "net.*.w", NAME_CHECKPOINT);
    assert_kinds("b/x.w x.w a/b/x.w a/x.w.tmp", false, "a/*", NAME_OTHER);
}

/* Each was written before the one ahead of it. */
static void assert_numbers_decide(const char *list) {
    AUTO_STRVEC names = {0};
    checkpoint_rank ranks[8];
    strvec_split(&names, list, " ");
    for (size_t i = 0; i < names.count; i++)
        ranks[names.count - 1 - i] = (checkpoint_rank){names.items[i], 100 - (double)i, .index = i};
    checkpoint_sort(ranks, names.count);
    for (size_t i = 0; i < names.count; i++)
        assert_string_equal(ranks[i].name, names.items[i]);
}

TEST(order) {
    assert_numbers_decide("model2.bin model9.bin.gz model19.bin model100.bin");
    assert_numbers_decide("loss=0.9-epoch=2.ckpt loss=0.5-epoch=9-v1.ckpt loss=0.7-epoch=10.ckpt");
    assert_numbers_decide("resnet50_9_acc80.pt resnet50_10_acc70.pt");
    checkpoint_rank mixed[] = {
        {"model9.bin", 3, .index = 0}, {"last.ckpt", 2, .index = 1}, {"model1.bin", 1, .index = 2}};
    checkpoint_sort(mixed, 3);
    assert_string_equal(mixed[1].name, "last.ckpt");
    assert_true(checkpoint_name_numbers("model19.bin").counts);
    assert_false(checkpoint_name_numbers("resnet50.pt").counts);
}

TEST(digests) {
    AUTO_DIGEST d = {0};
    digest_add(&d, "a", 1);
    digest_add(&d, "bc", 2);
    assert_string_equal(digest_finish(&d).hex,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static checkpoint_health judged(writer_fate writer, int64_t size, checkpoint_evidence e) {
    e.check.verdict = VERDICT_UNKNOWN;
    e.writer = writer;
    e.shape.size = size;
    e.has_predecessor = true;
    e.predecessor.size = 1000;
    return checkpoint_judge(&e).health;
}

#define JUDGED(writer, size, ...) judged(writer, size, (checkpoint_evidence){__VA_ARGS__})

TEST(an_unknown_format_is_judged_by_its_circumstances) {
    assert_int_equal(JUDGED(WRITER_ALIVE, 1000, .calm = true), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_ALIVE, 1000, .calm = true, .open = true), HEALTH_WRITING);
    assert_int_equal(JUDGED(WRITER_ALIVE, 500, .calm = true), HEALTH_WRITING);
    assert_int_equal(JUDGED(WRITER_ALIVE, 500, .calm = true, .outlived = true), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_DYING, 1000, .calm = true), HEALTH_WRITING);
    assert_int_equal(JUDGED(WRITER_KILLED, 1000, .watched = true), HEALTH_SUSPECT);
    assert_int_equal(JUDGED(WRITER_KILLED, 1000, .watched = true, .followed = true), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_KILLED, 1000, .watched = false), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_KILLED, 900, .watched = false), HEALTH_SUSPECT);
    assert_int_equal(JUDGED(WRITER_FAILED, 900, .watched = true), HEALTH_SUSPECT);
    assert_int_equal(JUDGED(WRITER_STOPPED, 1000, .open = true), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_FINISHED, 10, .watched = true), HEALTH_GOOD);
    assert_int_equal(JUDGED(WRITER_FOREIGN, 500, .watched = false), HEALTH_SUSPECT);
    assert_int_equal(JUDGED(WRITER_FINISHED, 1000, .predecessor_verified = true), HEALTH_BROKEN);
}

static checkpoint_health first_folder(writer_fate writer, checkpoint_evidence e) {
    e.check.verdict = VERDICT_UNKNOWN;
    e.writer = writer;
    e.shape = (checkpoint_shape){.is_folder = true, .size = 1000, .members = 1};
    e.calm = e.watched = true;
    return checkpoint_judge(&e).health;
}

#define FIRST_FOLDER(writer, ...) first_folder(writer, (checkpoint_evidence){__VA_ARGS__})

TEST(a_first_folder_may_be_between_two_of_its_files) {
    assert_int_equal(FIRST_FOLDER(WRITER_ALIVE, .rested = false), HEALTH_WRITING);
    assert_int_equal(FIRST_FOLDER(WRITER_ALIVE, .rested = true), HEALTH_GOOD);
    assert_int_equal(FIRST_FOLDER(WRITER_ALIVE, .outlived = true), HEALTH_GOOD);
    assert_int_equal(FIRST_FOLDER(WRITER_ALIVE, .followed = true), HEALTH_GOOD);
    assert_int_equal(FIRST_FOLDER(WRITER_KILLED, .outlived = false), HEALTH_SUSPECT);
    assert_int_equal(FIRST_FOLDER(WRITER_KILLED, .outlived = true), HEALTH_GOOD);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_files_pass_and_every_shorter_one_fails),
        cmocka_unit_test(a_failed_torch_save_is_broken_although_its_zip_is_valid),
        cmocka_unit_test(hdf5_must_be_closed_and_no_larger_than_it_says),
        cmocka_unit_test(what_cannot_be_told_is_not_called_broken),
        cmocka_unit_test(folders),
        cmocka_unit_test(a_set_needs_every_shard_at_the_length_that_its_index_gives),
        cmocka_unit_test(a_set_is_an_index_with_a_shard),
        cmocka_unit_test(a_safetensors_header_past_its_limit_is_broken),
        cmocka_unit_test(names),
        cmocka_unit_test(order),
        cmocka_unit_test(digests),
        cmocka_unit_test(an_unknown_format_is_judged_by_its_circumstances),
        cmocka_unit_test(a_first_folder_may_be_between_two_of_its_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
