/* What files hold, and whether a folder of several ranks' files is whole. */
#include "base/str.h"
#include "checkpoint/contents.h"
#include "checkpoint/scan.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "unit.h"

#include <fcntl.h>

static void put(const char *path, const char *bytes, size_t count) {
    AUTO_FREE char *folder = path_parent(path);
    assert_true(disk_make_dirs(folder, DISK_PRIVATE_DIR, NULL));
    assert_true(disk_write_file(path, bytes, count, DISK_PRIVATE, DISK_CACHED, NULL));
}

/* The fuzzer's seeds: a name, a newline, and a file as the real library wrote it. */
static void put_seed(const char *seed, const char *path, size_t cut) {
    AUTO_FREE char *from =
        str_format("%s/tests/fixtures/fuzz/checkpoint/%s", getenv("RUNNER_TEST_ROOT"), seed);
    AUTO_BUFFER all = {0};
    assert_true(file_read(from, 1 << 20, &all, NULL));
    size_t start = strcspn(all.data, "\n") + 1;
    put(path, all.data + start, all.length - start - cut);
}

TEST(a_file_tells_its_kind_and_counters_under_any_name) {
    const struct {
        const char *seed;
        content_kind kind;
        int64_t step;
        double epoch;
        const char *best;
    } cases[] = {
        {"loop_xyz", CONTENT_MODEL, 350, -1, ""},
        {"module_pt", CONTENT_MODEL, -1, -1, ""},
        {"nested_pth", CONTENT_MODEL, 70000, 4, ""},
        {"legacy_pt", CONTENT_MODEL, -1, 2, ""},
        {"lightning_ckpt", CONTENT_MODEL, 60, 5, "/runs/epoch=3.ckpt"},
        {"unmonitored_ckpt", CONTENT_MODEL, -1, 5, ""},
        {"stepped_safetensors", CONTENT_MODEL, 12, -1, ""},
        {"weights_npz", CONTENT_MODEL, -1, -1, ""},
        {"params_state", CONTENT_MODEL, 9, -1, ""},
        {"package_pt", CONTENT_MODEL, -1, -1, ""},
        {"optimizer_pt", CONTENT_STATE, -1, -1, ""},
        {"scheduler_pt", CONTENT_STATE, -1, -1, ""},
        {"trainer_state_json", CONTENT_STATE, 30, 1.5, "out/é/checkpoint-10"},
        {"tensor_pt", CONTENT_ARRAYS, -1, -1, ""},
        {"predictions_pt", CONTENT_DATA, -1, 3, ""},
        {"predictions_npz", CONTENT_DATA, -1, -1, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_seed(cases[i].seed, "file", 0);
        checkpoint_contents found = checkpoint_inspect_path("file");
        if (found.kind != cases[i].kind || !str_equal(found.best, cases[i].best) ||
            (found.step.known ? found.step.value : -1) != cases[i].step ||
            (found.epoch.known ? found.epoch.value : -1) != cases[i].epoch)
            fail_msg("%s", cases[i].seed);
    }
}

TEST(a_lightning_save_tells_what_its_best_was_chosen_by) {
    put_seed("monitored_ckpt", "whole", 0);
    trainer_score score = checkpoint_inspect_path("whole").score;
    assert_string_equal(score.metric, "val/acc");
    assert_true(score.maximise && score.value.known && score.value.value == 0.625);
    put_seed("monitored_ckpt", "cut", 100);
    assert_false(checkpoint_inspect_path("cut").score.value.known);
}

TEST(an_unfinished_save_still_shows_that_it_is_a_model) {
    put_seed("loop_xyz", "cut", 1500);
    assert_int_equal(checkpoint_inspect_path("cut").kind, CONTENT_MODEL);
}

TEST(a_folder_takes_its_counters_from_the_state_and_not_from_a_config) {
    put("save/config.json", "{\"steps\": 999}", 14);
    put_seed("weights_npz", "save/model", 0);
    put_seed("optimizer_pt", "save/optimizer.pt", 0);
    put_seed("trainer_state_json", "save/trainer_state.json", 0);
    checkpoint_contents found = checkpoint_inspect_path("save");
    assert_int_equal(found.kind, CONTENT_MODEL);
    assert_true(found.has_optimizer);
    assert_int_equal(found.step.value, 30);
}

TEST(torch_files_of_other_protocols_and_layouts) {
    put_seed("failed-protocol4_pt", "a.pt", 0);
    assert_contains(checkpoint_verify_path("a.pt", 0).reason, "2 of its 4 tensors");
    put_seed("package_pt", "a.pt", 0);
    assert_int_equal(checkpoint_verify_path("a.pt", 0).verdict, VERDICT_COMPLETE);
    put_seed("params_state", "a.state", 20);
    assert_int_equal(checkpoint_verify_path("a.state", 0).verdict, VERDICT_BROKEN);
}

static checkpoint_check check_folder(const char *name, const char *files) {
    AUTO_STRVEC names = {0};
    strvec_split(&names, files, " ");
    disk_remove_tree(name, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(name, names.items[i]);
        put(path, "{}", 2);
    }
    return checkpoint_verify_path(name, 0);
}

TEST(every_part_and_rank_of_a_folder_must_be_there) {
    const struct {
        const char *name, *files;
        checkpoint_verdict verdict;
        bool presumed;
    } cases[] = {
        {"s", "m/__0_0.distcp m/.metadata o/__0_0.distcp", VERDICT_BROKEN, false},
        {"s", "m/__0_0.distcp m/.metadata", VERDICT_UNKNOWN, false},
        {"checkpoint-2", "pytorch_model_fsdp_0/__0_0.distcp pytorch_model_fsdp_0/.metadata",
         VERDICT_BROKEN, true},
        {"checkpoint-2", "m/__0_0.distcp m/.metadata trainer_state.json", VERDICT_COMPLETE, false},
        {"s", "pp_rank_0_mp_rank_00 pp_rank_1_mp_rank_00 pp_rank_2_mp_rank_00", VERDICT_UNKNOWN,
         false},
        {"s", "pp_rank_0_mp_rank_00 pp_rank_1_mp_rank_00 pp_rank_3_mp_rank_00", VERDICT_BROKEN,
         false},
        {"s", "rank0 rank4 rank8", VERDICT_BROKEN, true},
        {"s", "rank_4/w rank_5/w", VERDICT_BROKEN, true},
        {"s", "world_size_3_rank_0 world_size_3_rank_1", VERDICT_BROKEN, true},
        {"s", "lora_rank_8", VERDICT_UNKNOWN, false},
        {"s", "trainer_state.json rng_state_0.pth", VERDICT_BROKEN, true},
        {"s", "trainer_state.json rng_state_0.pth rng_state_1.pth", VERDICT_COMPLETE, false},
        {"s", "a-01-of-02 a-02-of-02 b-01-of-02", VERDICT_BROKEN, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        checkpoint_check check = check_folder(cases[i].name, cases[i].files);
        if (check.verdict != cases[i].verdict || check.presumed != cases[i].presumed)
            fail_msg("%s", cases[i].files);
    }
}

TEST(an_orbax_step_needs_its_commit) {
    const char *begun = "{\"init_timestamp_nsecs\": 1, \"commit_timestamp_nsecs\": null}";
    const char *done = "{\"init_timestamp_nsecs\": 1, \"commit_timestamp_nsecs\": 2}";
    put("7/_CHECKPOINT_METADATA", begun, strlen(begun));
    assert_int_equal(checkpoint_verify_path("7", 0).verdict, VERDICT_BROKEN);
    put("7/_CHECKPOINT_METADATA", done, strlen(done));
    assert_int_equal(checkpoint_verify_path("7", 0).verdict, VERDICT_COMPLETE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_tells_its_kind_and_counters_under_any_name),
        cmocka_unit_test(a_lightning_save_tells_what_its_best_was_chosen_by),
        cmocka_unit_test(an_unfinished_save_still_shows_that_it_is_a_model),
        cmocka_unit_test(a_folder_takes_its_counters_from_the_state_and_not_from_a_config),
        cmocka_unit_test(torch_files_of_other_protocols_and_layouts),
        cmocka_unit_test(every_part_and_rank_of_a_folder_must_be_there),
        cmocka_unit_test(an_orbax_step_needs_its_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
