#include "base/str.h"
#include "failure/diagnose.h"
#include "os/file.h"
#include "os/path.h"
#include "scores/scan/numeral.h"
#include "support/score_digest.h"
#include "unit/unit.h"
#include "view/curve.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>

#define AUTO_READER AUTO(score_reader_free) score_reader

static uint64_t seed = 1;

static size_t below(size_t limit) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (size_t)(seed >> 33) % limit;
}

static void feed(score_reader *reader, size_t stream, const char *text) {
    score_reader_feed(reader, stream, text, strlen(text));
}

static void assert_cuts_do_not_matter(const char *bytes, size_t count) {
    AUTO_FREE char *whole = score_digest(bytes, count, SIZE_MAX);
    AUTO_FREE char *single = score_digest(bytes, count, 1);
    AUTO_FREE char *uneven = score_digest(bytes, count, 2 + below(300));
    assert_string_equal(whole, single);
    assert_string_equal(whole, uneven);
}

static void find_in_project(const char *pattern, glob_t *found) {
    AUTO_FREE char *path =
        path_join(getenv("RUNNER_TEST_ROOT") ? getenv("RUNNER_TEST_ROOT") : ".", pattern);
    glob(path, GLOB_BRACE, NULL, found);
}

TEST(logs_read_the_same_one_byte_at_a_time) {
    glob_t found = {0};
    find_in_project("{tests/fixtures/fuzz/scores/*,../shared/samples/{logs,failures}/*.log}",
                    &found);
    assert_true(found.gl_pathc > 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUFFER log = {0};
        assert_true(file_read(found.gl_pathv[i], 1 << 20, &log, NULL));
        assert_cuts_do_not_matter(log.data, log.length);
    }
    globfree(&found);
}

TEST(random_logs_read_the_same_however_they_are_cut) {
    static const char *const oddities[] = {"\r",
                                           "\b\b",
                                           "\x1b[1m",
                                           "\x1b]0;",
                                           "\r\n",
                                           "Validation\n",
                                           "Epoch 2/3\n",
                                           "nan",
                                           "-",
                                           ",000",
                                           "e5",
                                           "val_loss 0.5\n",
                                           "epoch,loss\n3,0.1\n",
                                           "[rank1]: ",
                                           " 5%|# | 1/9 [",
                                           "\n",
                                           " "};
    for (int round = 0; round < 200; round++) {
        AUTO_BUFFER log = {0};
        for (size_t line = 0, step = 0; line < 60; line++) {
            step = below(20) ? step + below(3) : below(step + 1);
            buffer_addf(&log, "epoch %zu step %4zu loss %.*f acc 0.%zu", step / 25, step,
                        (int)below(20) + 1, (double)below(1000000) / 7e5, below(100));
            buffer_add_text(&log, below(8) ? "\n" : oddities[below(COUNT_OF(oddities))]);
        }
        assert_cuts_do_not_matter(log.data, log.length);
    }
}

TEST(bars_and_fractional_epochs_read_the_same_however_they_are_cut) {
    for (int round = 0; round < 100; round++) {
        AUTO_BUFFER bars = {0};
        AUTO_BUFFER records = {0};
        for (size_t line = 0, count = 0; line < 150; line++) {
            count = below(30) ? count + below(3) : below(count + 1);
            buffer_addf(&bars,
                        "Epoch %zu \x1b[1m%2zu/40\x1b[0m ━━━━ loss: %s%zu, val_loss: 0.%zu%s",
                        count / 41 + !below(40), count % 41, below(30) ? "0." : "9e99", below(10),
                        count / 50, below(30) ? "\b\b\r" : "\r\n");
            buffer_addf(&records, "{'loss': 0.%zu, 'epoch': %.*f}\n", below(4), 1 + round % 3,
                        (double)count / 32);
        }
        assert_cuts_do_not_matter(bars.data, bars.length);
        assert_cuts_do_not_matter(records.data, records.length);
    }
}

TEST(an_overlong_line_reads_the_same_however_it_is_cut) {
    AUTO_BUFFER log = {0};
    buffer_add_text(&log, "step 7 ");
    buffer_add_repeated(&log, "1.5, ", 60000);
    buffer_add_text(&log, "loss 0.25\n");
    assert_cuts_do_not_matter(log.data, log.length);
    AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
    feed(reader, 0, buffer_text(&log));
    assert_true(score_reader_progress(reader).last_loss.value == 0.25);
    assert_int_equal(score_reader_progress(reader).step.value, 7);
}

TEST(numbers_are_those_that_strtod_reads) {
    for (int round = 0; round < 200000; round++) {
        char text[96];
        double value = (double)below(1 << 30) / (double)(below(1 << 30) + 1);
        snprintf(text, sizeof text, below(4) ? "%.*f%50s" : "%.*e%50s", (int)below(22), value, "");
        numeral slowly;
        numeral quickly;
        assert_true(numeral_scan(text, text, text + strlen(text), &slowly));
        assert_true(numeral_scan_quickly(text, text, text + strlen(text), &quickly));
        assert_int_equal(quickly.length, strcspn(text, " "));
        if (numeral_value(&slowly) != strtod(text, NULL) ||
            numeral_value(&quickly) != strtod(text, NULL))
            fail_msg("%s is misread", text);
    }
}

static void feed_steps(score_reader *reader, int first, int last, double loss) {
    AUTO_BUFFER log = {0};
    for (int step = first; step <= last; step++)
        buffer_addf(&log, "step %d loss %.3f\n", step, loss + (double)below(100) / 1000);
    feed(reader, 0, buffer_text(&log));
}

TEST(thinning_keeps_the_spikes_the_ends_and_the_count) {
    AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
    feed_steps(reader, 1, 1000, 1);
    feed(reader, 0, "step 1001 loss 50.0\nstep 1002 loss 0.125\n");
    feed_steps(reader, 1003, 200000, 1);
    AUTO_HISTORY history = score_reader_history(reader);
    assert_int_equal(history.loss->total, 200000);
    assert_true(history.loss->count <= 8192);
    assert_int_equal(history.loss->samples[0].at.step, 1);
    double highest = 0;
    for (size_t i = 1; i < history.loss->count; i++) {
        assert_true(history.loss->samples[i].at.step > history.loss->samples[i - 1].at.step);
        highest = fmax(highest, history.loss->samples[i].value);
    }
    assert_true(highest == 50);
    assert_int_equal(score_reader_progress(reader).best_step.value, 1002);
}

TEST(fewer_points_are_kept_of_a_number_that_is_no_score) {
    AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
    AUTO_BUFFER log = {0};
    for (int step = 1; step <= 8000; step++)
        buffer_addf(&log, "step %d loss 0.5 lr 0.%zu\n", step, below(1000));
    feed(reader, 0, buffer_text(&log));
    AUTO_HISTORY history = score_reader_history(reader);
    assert_int_equal(history.loss->count, 8000);
    assert_int_equal(history.series[1].total, 8000);
    assert_in_range(history.series[1].count, SCORE_WHOLE_TAIL, 1024);
}

TEST(however_often_it_resumes_each_step_counts_once) {
    AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
    for (int round = 0, last = 0; round < 20; round++) {
        int first = 1 + (int)below((size_t)last + 1);
        last = first + (int)below(30000);
        feed_steps(reader, first, last, 1);
        assert_int_equal(score_reader_progress(reader).loss_points, last);
        score_reader_restart(reader);
    }
}

typedef struct {
    int losses, metrics;
    double last_metric;
} tally;

static void count_point(void *context, const score_point *point) {
    tally *t = context;
    t->losses += point->loss.known;
    t->metrics += point->metric_value.known;
    t->last_metric = point->metric_value.known ? point->metric_value.value : t->last_metric;
}

TEST(ranks_that_repeat_each_other_count_once) {
    tally t = {0};
    AUTO_READER *reader =
        score_reader_new(&(score_options){.on_point = count_point, .context = &t}, NULL);
    feed(reader, 1, "step 1 loss 0.9\nstep 2 lo");
    feed(reader, 0, "step 1 loss 0.8\nstep 2 loss 0.7\nstep 3 loss 0.6\n");
    feed(reader, 1, "ss 0.5\nstep 3 loss 0.4\n");
    assert_int_equal(t.losses, 3);
    assert_int_equal(score_reader_progress(reader).step.value, 3);
}

TEST(a_bar_is_reported_once_and_as_soon_as_it_has_validation_scores) {
    tally t = {0};
    AUTO_READER *reader =
        score_reader_new(&(score_options){.on_point = count_point, .context = &t}, NULL);
    feed(reader, 0, "Epoch 1/2\n\r1/4 [=>......] - loss: 0.9\r2/4 [===>....] - loss: 0.8");
    score_progress live = score_reader_progress(reader);
    assert_true(live.last_loss.value == 0.8 && live.fraction.value == 0.25);
    assert_int_equal(t.losses, 0);
    feed(reader, 0, "\r4/4 [========] - loss: 0.7 - val_loss: 0.75\n");
    assert_true(t.losses == 1 && t.metrics == 1 && t.last_metric == 0.75);
}

TEST(returns_end_lines_once_one_has_ended_a_message) {
    static const struct {
        const char *opening;
        int points;
    } cases[] = {{"loading\r", 3}, {"step,loss\r", 3}, {"", 1}, {"\r", 1}, {"loading\rdone\n", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
        feed(reader, 0, cases[i].opening);
        feed(reader, 0,
             strchr(cases[i].opening, ',') ? "1,0.9\r2,0.8\r3,0.7\r"
                                           : "step 1 loss 0.9\rstep 2 loss 0.8\rstep 3 loss 0.7\r");
        assert_true(score_reader_progress(reader).last_loss.value == 0.7);
        score_reader_finish(reader);
        assert_int_equal(score_reader_progress(reader).loss_points, cases[i].points);
    }
}

TEST(the_eta_follows_the_recent_pace) {
    AUTO_READER *reader = score_reader_new(&(score_options){.steps = {true, 1000}}, NULL);
    double seconds = 0;
    for (int step = 1; step <= 500; step++) {
        feed_steps(reader, step, step, 1);
        score_reader_set_time(reader, seconds += step <= 300 ? 10 : 1);
    }
    score_progress now = score_reader_progress(reader);
    assert_true(fabs(now.eta.value - 500) < 1e-6 && now.steps_per_second.value == 1);
    score_reader_restart(reader);
    assert_false(score_reader_progress(reader).eta.known);
}

TEST(the_fraction_goes_by_whatever_the_log_counts) {
    static const struct {
        const char *log;
        double fraction; /* negative if it cannot be known */
    } cases[] = {
        {"epoch 1/4 step 900 loss 0.5 val_loss 0.6\n", 0.25},
        {"Epoch [2/4], Step [50/100], Loss: 0.5\n", 0.375},
        {"max_epochs: 4\nEpoch 0 loss 0.5\nEpoch 1 loss 0.4\n", 0.5},
        {"step 25/100 loss 0.5\n", 0.25},
        {"epoch 1 step 10/100 loss 0.5\nepoch 2 step 20/100 loss 0.5\n", 0.2},
        {"\r10%|#  | 10/100 [00:01]{'loss': 0.5, 'epoch': 0.3}\n\r20%|#  | 20/100 [00:02]", 0.2},
        {"Epoch 3, Step [50/100], Loss: 0.5\n", -1},
        {"\rDownloading: 20%|#  | 20/100 [00:02]\nstep 3 loss 0.5\n", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
        feed(reader, 0, cases[i].log);
        opt_real fraction = score_reader_progress(reader).fraction;
        if ((fraction.known ? fraction.value : -1) != cases[i].fraction)
            fail_msg("%s gives %g", cases[i].log, fraction.value);
    }
}

TEST(only_a_reported_loss_counts_as_not_finite) {
    AUTO_READER *reader = score_reader_new(&(score_options){0}, NULL);
    feed(reader, 0, "loss: inf\n");
    assert_int_equal(score_reader_progress(reader).nan_points, 0);
    feed(reader, 0,
         "step 1 loss 0.5 time nanms\nstep 2 loss 0.4 (+nanz) norm nan val_loss nan\n"
         "WARNING: loss is nan, skipping\n");
    assert_int_equal(score_reader_progress(reader).nan_points, 0);
    feed(reader, 0, "step 3 loss nan\nstep 4 loss -inf\n");
    assert_int_equal(score_reader_progress(reader).nan_points, 2);
    score_reader_restart(reader);
    assert_int_equal(score_reader_progress(reader).nan_points, 0);
}

static const char *cause_of(const char *log, int exit_code, int signal_number) {
    diagnosis found = diagnose(log, strlen(log), known_int(exit_code), signal_number);
    return found.cause ? found.cause->name : "";
}

TEST(the_exit_status_has_a_say) {
    const char *recovered = "RuntimeError: CUDA out of memory.\nstep 1 loss 0.5\n";
    assert_string_equal(cause_of("RuntimeError: CUDA out of memory.\n", 0, 0), "");
    assert_string_equal(cause_of(recovered, 1, 0), "gpu_oom");
    assert_string_equal(cause_of(recovered, 128 + SIGKILL, SIGKILL), "signal");
    assert_string_equal(cause_of("", 128 + SIGSEGV, 0), "signal");
    assert_string_equal(cause_of("bye\n", 1, 0), "");
}

static bool is_trouble(const char *line) {
    return diagnose_is_trouble(line, strlen(line));
}

TEST(trouble_is_told_from_scores) {
    assert_true(is_trouble("ValueError: no"));
    assert_true(is_trouble("a.py:3: UserWarning: old"));
    assert_true(is_trouble("Segmentation fault"));
    assert_false(is_trouble("epoch 3 test error 0.25"));
    assert_false(is_trouble("all is well"));
}

TEST(sparklines_span_their_values) {
    const double values[] = {8, 4, NAN, 1};
    AUTO_BUFFER out = {0};
    curve_sparkline(&out, &(view_style){.unicode = true}, values, COUNT_OF(values));
    curve_sparkline(&out, &(view_style){0}, values, COUNT_OF(values));
    assert_string_equal(out.data, "█▄!▁#-!_");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logs_read_the_same_one_byte_at_a_time),
        cmocka_unit_test(random_logs_read_the_same_however_they_are_cut),
        cmocka_unit_test(bars_and_fractional_epochs_read_the_same_however_they_are_cut),
        cmocka_unit_test(an_overlong_line_reads_the_same_however_it_is_cut),
        cmocka_unit_test(numbers_are_those_that_strtod_reads),
        cmocka_unit_test(thinning_keeps_the_spikes_the_ends_and_the_count),
        cmocka_unit_test(fewer_points_are_kept_of_a_number_that_is_no_score),
        cmocka_unit_test(however_often_it_resumes_each_step_counts_once),
        cmocka_unit_test(ranks_that_repeat_each_other_count_once),
        cmocka_unit_test(a_bar_is_reported_once_and_as_soon_as_it_has_validation_scores),
        cmocka_unit_test(returns_end_lines_once_one_has_ended_a_message),
        cmocka_unit_test(the_eta_follows_the_recent_pace),
        cmocka_unit_test(the_fraction_goes_by_whatever_the_log_counts),
        cmocka_unit_test(only_a_reported_loss_counts_as_not_finite),
        cmocka_unit_test(the_exit_status_has_a_say),
        cmocka_unit_test(trouble_is_told_from_scores),
        cmocka_unit_test(sparklines_span_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
