#include "config/secret.h"
#include "export/prometheus.h"
#include "export/tfevents.h"
#include "scores/tensorboard/format.h"
#include "unit/unit.h"
#include "view/energy.h"
#include "view/plot.h"
#include "view/report.h"
#include "view/watch.h"

#include <float.h>

TEST(names_that_look_secret) {
    const char *secret[] = {"env.HF_TOKEN",          "db.password",      "apiKey",
                            "WANDB_API_KEY",         "--token",          "PGPASSWORD",
                            "AWS_SECRET_ACCESS_KEY", "slack.webhook.url"};
    const char *plain[] = {"max_tokens", "eos_token", "tokenizer", "sort_key", "keyframes",
                           "author",     "passes",    "",          "monkey",   "token_budget"};
    for (size_t i = 0; i < COUNT_OF(secret); i++)
        assert_true(secret_is_name(secret[i]));
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_false(secret_is_name(plain[i]));
}

TEST(secrets_are_hidden_where_they_stand) {
    const char *cases[][2] = {
        {"a --token x --lr 1", "a --token (hidden) --lr 1"},
        {"a --use-auth --lr 1", "a --use-auth --lr 1"},
        {"PASSWORD='a b' run", "PASSWORD='(hidden)' run"},
        {"{\"api_key\": \"k\"}", "{\"api_key\": \"(hidden)\"}"},
        {"s3://id:p@ss@host/a?token=t&b=2", "s3://(hidden)@host/a?token=(hidden)&b=2"},
        {"Authorization: Bearer abc", "Authorization: Bearer (hidden)"},
        {"Authorization: Basic abc", "Authorization: Basic (hidden)"},
        {"wandb login 0123456789abcdef01234567 && a", "wandb login (hidden) && a"},
        {"get hf_0123456789abcdefABCDEF hf_llama_7b", "get (hidden) hf_llama_7b"},
        {"login failed", "login failed"},
        {"the token was hunter22.", "the token was (hidden)."},
    };
    AUTO_STRVEC known = {0};
    strvec_add(&known, "hunter22");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = secret_hide(cases[i][0], &known);
        assert_string_equal(shown, cases[i][1]);
    }
}

TEST(an_event_has_tensorboards_layout) {
    assert_int_equal(tfevents_checksum("\x18\0\0\0\0\0\0\0", 8), 0x224B7FA3);
    AUTO_BUFFER out = {0};
    tfevents_add_scalar(&out, 1, 300, "a", 0.5);
    const char event[] = "\x09\0\0\0\0\0\0\xf0\x3f\x10\xac\x02\x2a\x0a\x0a\x08\x0a\x01"
                         "a\x15\0\0\0\x3f";
    assert_int_equal(out.length, 12 + sizeof event - 1 + 4);
    assert_int_equal(out.data[0], sizeof event - 1);
    assert_memory_equal(out.data + 12, event, sizeof event - 1);
}

TEST(a_label_cannot_end_its_sample) {
    run_summary summary = {
        .id = "a-1", .metric = "x\"} 1\nup{a=\"\\\xff", .best = {true, -INFINITY}};
    AUTO_BUFFER out = {0};
    prometheus_render(&out, &(summary_list){.items = &summary, .count = 1});
    assert_contains(out.data, "{run=\"a-1\",metric=\"x\\\"} 1\\nup{a=\\\"\\\\?\"} -Inf\n");
}

TEST(any_values_give_a_chart_with_finite_coordinates) {
    const double values[] = {0, 1, -1, 1e-320, 1e299, -1e299, DBL_MAX, INFINITY, NAN, 1 + 1e-15};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(values) * 2; i++) {
        double a = values[i / 2 % COUNT_OF(values)];
        double b = values[i / 2 / COUNT_OF(values)];
        curve_point points[] = {{1, a}, {2, b}, {2, a}};
        plot_line line = {points, 1 + i % 3, "a", 0};
        AUTO_BUFFER out = {0};
        plot_render(
            &out,
            &(plot){
                .title = "t", .x_name = "x", .from_zero = i % 2, .lines = &line, .line_count = 1});
        assert_contains(out.data, "</figure>");
        const char *flaws[] = {"nan ", "nan\"/", "nanh", "nanH", "nan<", "inf", "\"-nan"};
        for (size_t k = 0; k < COUNT_OF(flaws); k++)
            if (strstr(out.data, flaws[k]))
                fail_msg("%g and %g give %s", a, b, out.data);
    }
}

TEST(a_frame_has_exactly_its_rows_at_any_size) {
    static monitored_gpus gpus = {.count = 16};
    run_summary runs[12];
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        runs[i] = (run_summary){.id = i == 11 ? "chosen-1" : "a-1", .reason = "two\nlines"};
    score_sample samples[] = {{.value = 2}, {.value = 1, .index = 1}};
    score_series loss = {.name = "loss", .samples = samples, .count = 2};
    AUTO_BUFFER log = {0};
    buffer_add_repeated(&log, "\nline\n", 40);
    AUTO_JSON *cards = watch_cards_of(&gpus, &(summary_list){0});
    watch_frame frame = {.cards = cards,
                         .runs = &(summary_list){.items = runs, .count = COUNT_OF(runs)},
                         .chosen = 11,
                         .subject = "a-1",
                         .history = &(score_history){.series = &loss, .count = 1},
                         .log = &log};
    for (size_t rows = 1; rows < 100; rows++) {
        AUTO_BUFFER out = {0};
        watch_render(&out, &(view_style){.width = 1 + rows * 37 % 140}, rows, &frame);
        size_t lines = 0;
        for (const char *c = out.data; *c; c++)
            lines += *c == '\n';
        assert_int_equal(lines, rows);
        if (rows >= 12)
            assert_contains(out.data, "> chosen-1");
    }
}

TEST(figures_that_round_alike_read_alike) {
    assert_string_equal(energy_view_watts(known_real(99.97)).text, "100 W");
    assert_string_equal(energy_view_watts(known_real(100.03)).text, "100 W");
    assert_string_equal(energy_view_watts(known_real(99.94)).text, "99.9 W");
    assert_string_equal(energy_view_joules(known_real(0.99999)).text, "1.00 J");
}

TEST(only_epochs_that_read_differently_are_marked) {
    energy_epoch epochs[] = {{.epoch = known_int(1), .figure.joules = known_real(99.98)},
                             {.epoch = known_int(2), .figure.joules = known_real(100.2)},
                             {.epoch = known_int(3), .figure.joules = known_real(101)}};
    for (size_t count = 1; count <= COUNT_OF(epochs); count++) {
        AUTO_BUFFER out = {0};
        energy_view_render(&out, &(view_style){0},
                           &(energy_bill){.epochs = epochs, .epoch_count = count}, SIZE_MAX);
        assert_int_equal(strstr(out.data, "highest") != NULL, count == 3);
        assert_int_equal(strstr(out.data, "lowest") != NULL, count == 3);
    }
}

TEST(a_report_of_too_many_runs_is_refused) {
    AUTO_STRVEC ids = {0};
    for (int i = 0; i <= REPORT_MAX_RUNS; i++)
        strvec_addf(&ids, "a-%d", i);
    errinfo err;
    assert_false(report_gather(&(report){0}, &ids, &err));
    assert_int_equal(err.kind, ERROR_USAGE);
    assert_contains(err.text, "up to 2000 runs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_that_look_secret),
        cmocka_unit_test(secrets_are_hidden_where_they_stand),
        cmocka_unit_test(an_event_has_tensorboards_layout),
        cmocka_unit_test(a_label_cannot_end_its_sample),
        cmocka_unit_test(any_values_give_a_chart_with_finite_coordinates),
        cmocka_unit_test(a_frame_has_exactly_its_rows_at_any_size),
        cmocka_unit_test(figures_that_round_alike_read_alike),
        cmocka_unit_test(only_epochs_that_read_differently_are_marked),
        cmocka_unit_test(a_report_of_too_many_runs_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
