#include "unit.h"

#include "config/settings.h"
#include "config/words.h"
#include "launch/frameworks.h"
#include "os/disk.h"
#include "text/quote.h"

static settings *load_with(const char *text, const strvec *command) {
    errinfo err;
    assert_true(disk_write_file("t.conf", text, strlen(text), DISK_PRIVATE, DISK_CACHED, &err));
    settings_sources sources = {.config = command ? NULL : "t.conf", .command = command};
    settings *s = settings_load(&sources, NULL, &err);
    if (!s)
        fail_msg("%s", err.text);
    return s;
}

static settings *load(const char *text) {
    return load_with(text, NULL);
}

static settings *resolve(const settings *s, int64_t gpus, const char *checkpoint) {
    settings_context context = {"t-3", "/runs/t-3", "/runs/t-3/c",
                                2,     gpus,        .checkpoint = checkpoint};
    errinfo err;
    settings *resolved = settings_resolve(s, &context, &err);
    if (!resolved)
        fail_msg("%s", err.text);
    return resolved;
}

static void expect_argv(const settings *s, int64_t gpus, const char *checkpoint,
                        const char *words) {
    AUTO_SETTINGS *resolved = resolve(s, gpus, checkpoint);
    AUTO_STRVEC argv = {0};
    assert_true(settings_trainer_argv(resolved, &argv, NULL));
    AUTO_FREE char *joined = strvec_join(&argv, "|");
    assert_string_equal(joined, words);
}

static settings *stored_and_read(const settings *s) {
    AUTO_JSON *stored = settings_to_json(s);
    settings *read = settings_from_json(stored, NULL);
    assert_non_null(read);
    return read;
}

TEST(a_value_stays_one_word) {
    AUTO_SETTINGS *s = load("trainer.command = a 'b c' x${v}y \"\" $${v} ${run.id} # note\n"
                            "v = 1; rm \"$(x)\" ${other}\n");
    expect_argv(s, 1, NULL, "a|b c|x1; rm \"$(x)\" ${other}y||${v}|t-3");
}

TEST(branches_follow_the_attempt) {
    AUTO_SETTINGS *s = load("trainer.command = a ${n} ${training.sli} ${run.gpuCount}\n"
                            "trainer.resumeArgs = ${flag} ${run.checkpoint}\n"
                            "training.sli = auto\nwhen.sli.n = many\nwhen.single.n = one\n"
                            "when.resume.n = again\nwhen.resume.flag = --from\n");
    expect_argv(s, 2, NULL, "a|many|true|2");
    expect_argv(s, 0, NULL, "a|one|false|0");
    expect_argv(s, 2, "/m 1", "a|again|true|2|--from|/m 1");
    assert_true(settings_assign(s, "n", "mine", SETTINGS_COMMAND_LINE, NULL));
    expect_argv(s, 1, "/m", "a|mine|false|1|--from|/m");
}

TEST(forward_takes_the_keys_that_no_placeholder_uses) {
    AUTO_SETTINGS *s = load("trainer.command = a ${used}\ntrainer.forward = --{key} {value}\n"
                            "used = 1\nlr = 0.1 {key}\npass.gpu.count = 9\ngpu.count = 0\n"
                            "when.sli.never = 1\nenv.A = 1\n");
    expect_argv(s, 0, NULL, "a|1|--lr|0.1 {key}|--gpu.count|9");
    assert_true(settings_reaches_trainer(s, "lr"));
    assert_false(settings_reaches_trainer(s, "training.persistence.batchSize"));
}

TEST(the_trainer_reads_plain_values_and_absolute_paths) {
    AUTO_SETTINGS *s = load("training.sli = Auto\ncuda.maximumHostCache = 1 GB\ntrainer.dir = /w\n"
                            "pass.training.epoch = é\\\\\nwhen.sli.x = 1\nsweep.vary.y = 1, 2\n"
                            "training.steps = ${run.attempt}0\n");
    AUTO_SETTINGS *resolved = resolve(s, 1, NULL);
    AUTO_BUFFER out = {0};
    settings_write_properties(resolved, &out);
    assert_contains(out.data, "\ntraining.sli=false\n");
    assert_contains(out.data, "\ncuda.maximumHostCache=1073741824\n");
    assert_contains(out.data, "\ncheckpoint.dir=/w/models/t-3\n");
    assert_contains(out.data, "\ntraining.epoch=\\u00E9\\\\\n");
    assert_contains(out.data, "\ntraining.steps=20\n");
    assert_null(strstr(out.data, "when."));
    assert_null(strstr(out.data, "sweep.vary"));
}

TEST(stored_settings_keep_their_variables_and_yield_to_later_changes) {
    setenv("SCRATCH", "/first", 1);
    AUTO_SETTINGS *s = load("checkpoint.dir = ${env.SCRATCH}/m\n");
    assert_true(settings_assign(s, "gpu.count", "4", SETTINGS_SWEEP, NULL));
    setenv("SCRATCH", "/second", 1);
    AUTO_SETTINGS *read = stored_and_read(s);
    assert_string_equal(settings_text(read, "checkpoint.dir"), "/first/m");
    assert_false(settings_assign(read, "gpu.count", "lots", SETTINGS_COMMAND_LINE, NULL));
    assert_int_equal(settings_integer(read, "gpu.count").value, 4);
    assert_true(settings_assign(read, "training.sli", "true", SETTINGS_COMMAND_LINE, NULL));
    assert_int_equal(settings_integer(read, "gpu.count").value, 2);
    assert_true(settings_sli_sets_count(read));
}

TEST(a_portable_file_means_the_same) {
    AUTO_SETTINGS *s = load("score.pattern = (?<loss>\\d\\\\\\\\)\nremote.host = far\n"
                            "checkpoint.dir = ~/${run.id}\nwhen.sli.n = 1\n");
    AUTO_BUFFER out = {0};
    settings_write_portable(s, &out);
    AUTO_SETTINGS *far = load(out.data);
    assert_string_equal(settings_text(far, "score.pattern"), "(?<loss>\\d\\\\)");
    assert_string_equal(settings_text(far, "checkpoint.dir"), "~/${run.id}");
    assert_string_equal(settings_text(far, "when.sli.n"), "1");
    assert_null(settings_text(far, "remote.host"));
}

TEST(three_things_say_how_to_resume) {
    const char *const texts[] = {"trainer.resumeArgs = -r", "when.resume.a = 1",
                                 "env.FROM = ${run.checkpoint}", "a = $${run.checkpoint}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_SETTINGS *s = load(texts[i]);
        AUTO_SETTINGS *resolved = resolve(s, 1, NULL);
        assert_int_equal(settings_can_resume(s), i < 3);
        assert_int_equal(settings_can_resume(resolved), i < 3);
    }
}

TEST(a_typed_command_names_the_run_and_keeps_a_shells_variables) {
    AUTO_STRVEC command = {0};
    strvec_split(&command, "python3|-u|src/my net.py|${i} $${x} ${|${run.id}|a>b", "|");
    AUTO_SETTINGS *s = load_with("", &command);
    assert_string_equal(settings_text(s, "run.name"), "my-net");
    expect_argv(s, 1, NULL, "python3|-u|src/my net.py|${i} ${x} ${|t-3|a>b");
}

TEST(quoted_words_split_back_into_themselves) {
    static const char alphabet[] = "a '\"\\$#~|;\n\t{}";
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_STRVEC words = {0};
        for (int i = 0; i < 3; i++) {
            char word[8] = {0};
            for (int at = rand_r(&seed) % 7; at--;)
                word[at] = alphabet[rand_r(&seed) % (sizeof alphabet - 1)];
            strvec_add(&words, word);
        }
        AUTO_BUFFER line = {0};
        AUTO_STRVEC split = {0};
        quote_shell_words(&line, &words);
        assert_true(words_split(line.data, &split, NULL));
        assert_int_equal(split.count, words.count);
        for (size_t i = 0; i < words.count; i++)
            assert_string_equal(split.items[i], words.items[i]);
    }
}

static void translate(const char *text, int64_t gpus, strvec *env, strvec *notes) {
    AUTO_SETTINGS *s = load(text);
    AUTO_SETTINGS *resolved = resolve(s, gpus, NULL);
    frameworks_translate(resolved, &(placement_node){.gpu_count = (size_t)gpus}, env, notes);
}

TEST(a_cache_limit_is_never_a_memory_cap) {
    AUTO_STRVEC env = {0};
    AUTO_STRVEC notes = {0};
    strvec_add(&env, "ND4J_CUDA_MAX_HOST_CACHE=1");
    translate("cuda.maximumDeviceCache = 12G\ncuda.maximumHostCache = 16G\n"
              "cuda.maximumDeviceCacheableLength = 1G\ncuda.maximumHostCacheableLength = 1G\n",
              2, &env, &notes);
    AUTO_FREE char *all = strvec_join(&env, " ");
    assert_string_equal(all, "ND4J_CUDA_MAX_HOST_CACHE=1 ND4J_CUDA_MAX_DEVICE_CACHE=12884901888");
    assert_int_equal(notes.count, 4);
    assert_contains(notes.items[1], "ND4J has no variable");
    assert_contains(notes.items[2], "your own ND4J_CUDA_MAX_HOST_CACHE is kept");
}

TEST(a_slice_stops_frameworks_from_claiming_the_card) {
    AUTO_STRVEC env = {0};
    AUTO_STRVEC notes = {0};
    translate("gpu.memory = 4G\ngpu.enforceMemory = no\n", 1, &env, &notes);
    assert_string_equal(strvec_lookup(&env, "XLA_PYTHON_CLIENT_PREALLOCATE"), "false");
    assert_string_equal(strvec_lookup(&env, "TF_FORCE_GPU_ALLOW_GROWTH"), "true");
    assert_string_equal(strvec_lookup(&env, "ND4J_CUDA_FORCE_SINGLE_GPU"), "true");
    assert_null(strvec_lookup(&env, "CUPY_GPU_MEMORY_LIMIT"));
    assert_null(strvec_lookup(&env, "PYTORCH_CUDA_ALLOC_CONF"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_stays_one_word),
        cmocka_unit_test(branches_follow_the_attempt),
        cmocka_unit_test(forward_takes_the_keys_that_no_placeholder_uses),
        cmocka_unit_test(the_trainer_reads_plain_values_and_absolute_paths),
        cmocka_unit_test(stored_settings_keep_their_variables_and_yield_to_later_changes),
        cmocka_unit_test(a_portable_file_means_the_same),
        cmocka_unit_test(three_things_say_how_to_resume),
        cmocka_unit_test(a_typed_command_names_the_run_and_keeps_a_shells_variables),
        cmocka_unit_test(quoted_words_split_back_into_themselves),
        cmocka_unit_test(a_cache_limit_is_never_a_memory_cap),
        cmocka_unit_test(a_slice_stops_frameworks_from_claiming_the_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
