#include "unit.h"

#include "sweep/halving.h"
#include "sweep/importance.h"
#include "sweep/space.h"

static bool reach_with(score_options options, const char *log, int64_t passed, rung_score *score) {
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&options, NULL);
    score_reader_feed(reader, 0, log, strlen(log));
    score_progress progress = score_reader_progress(reader);
    AUTO_HISTORY history = score_reader_history(reader);
    return halving_reach(&history, &progress, 3, passed, score);
}

static bool reach(const char *log, int64_t passed, opt_int steps, rung_score *score) {
    score_options options = {.epochs = known_int(9), .steps = steps};
    if (steps.known)
        options.epochs.known = false;
    return reach_with(options, log, passed, score);
}

TEST(a_validation_score_reaches_the_rung_of_its_epoch) {
    const char *log = "epoch 0 val_loss 9\nepoch 1 val_loss 5\nepoch 2 val_loss 4\n"
                      "epoch 3 val_loss 3\nepoch 9 val_loss 1\n";
    rung_score score;
    assert_true(reach(log, 0, (opt_int){0}, &score));
    assert_true(score.rung == 1 && score.value == 5);
    assert_true(reach(log, 1, (opt_int){0}, &score));
    assert_true(score.rung == 3 && score.value == 3);
    assert_false(reach(log, 3, (opt_int){0}, &score));
}

TEST(a_rare_validation_is_judged_once) {
    rung_score score;
    assert_true(reach("epoch 5 val_loss 2\n", 0, (opt_int){0}, &score));
    assert_int_equal(score.rung, 3);
}

TEST(a_training_loss_counts_as_its_mean_once_the_epoch_is_over) {
    rung_score score;
    assert_false(reach("epoch 1 step 1 loss 4\nepoch 1 step 2 loss 2\n", 0, (opt_int){0}, &score));
    assert_true(reach("epoch 1 step 1 loss 4\nepoch 1 step 2 loss 2\nepoch 2 step 3 loss 1\n", 0,
                      (opt_int){0}, &score));
    assert_true(score.rung == 1 && score.value == 3);
}

TEST(steps_stand_in_for_epochs) {
    rung_score score;
    assert_false(reach("step 50 val_loss 4\n", 0, known_int(2700), &score));
    assert_true(reach("step 50 val_loss 4\nstep 100 val_loss 3\n", 0, known_int(2700), &score));
    assert_true(score.rung == 1 && score.value == 3);
}

TEST(a_training_of_under_one_epoch_has_rungs_too) {
    const char *log = "{'eval_loss': 5, 'epoch': 0.02}\n{'eval_loss': 4, 'epoch': 0.04}\n"
                      "{'eval_loss': 3, 'epoch': 0.06}\n{'eval_loss': 2, 'epoch': 0.12}\n";
    rung_score score;
    assert_true(reach_with((score_options){0}, log, 1, &score));
    assert_true(score.rung == 3 && score.value == 3);
    assert_true(reach_with((score_options){.epochs = known_int(1)}, log, 0, &score));
    assert_true(score.rung == 1 && score.value == 4);
    assert_false(reach_with((score_options){.epochs = known_int(3)}, log, 0, &score));
    log = "epoch 0 step 10 val_loss 5\nepoch 0 step 20 val_loss 4\nepoch 0 step 30 val_loss 3\n";
    assert_true(reach_with((score_options){.steps = known_int(270)}, log, 1, &score));
    assert_true(score.rung == 3 && score.value == 3);
}

TEST(a_key_matters_by_how_much_of_the_ranking_it_explains) {
    importance_sample decisive[8], idle[8], unique[8];
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    for (size_t i = 0; i < 8; i++) {
        double score = i == 7 ? 1e9 : (double)i;
        decisive[i] = (importance_sample){names[i / 4], score};
        idle[i] = (importance_sample){names[i % 2], score};
        unique[i] = (importance_sample){names[i], score};
    }
    assert_false(importance_of(idle, 5).known);
    assert_true(fabs(importance_of(decisive, 8).value - (1 - (10.0 / 6) / (42.0 / 7))) < 1e-9);
    for (size_t i = 0; i < 8; i++)
        idle[i] = (importance_sample){names[i % 2], (double)i};
    assert_true(opt_real_equal(importance_of(idle, 8), known_real(0)));
    assert_false(importance_of(unique, 8).known);
}

TEST(the_best_third_goes_on) {
    const rung_score earlier[] = {{1, "m", 1},     {1, "m", 3}, {1, "m", NAN}, {3, "m", 0},
                                  {1, "other", 0}, {1, "m", 4}, {1, "m", 5}};
    assert_true(halving_lets_pass(&(rung_score){1, "m", 9}, false, 3, earlier, 0));
    assert_false(halving_lets_pass(&(rung_score){1, "m", NAN}, false, 3, earlier, 0));
    assert_false(halving_lets_pass(&(rung_score){1, "m", 2}, false, 3, earlier, 2));
    assert_false(halving_lets_pass(&(rung_score){1, "m", 2}, false, 3, earlier, 6));
    assert_true(halving_lets_pass(&(rung_score){1, "m", 2}, false, 3, earlier, 7));
    assert_false(halving_lets_pass(&(rung_score){1, "m", 3}, false, 3, earlier, 7));
    assert_false(halving_lets_pass(&(rung_score){1, "m", 0}, true, 3, earlier, 5));
}

TEST(a_shuffled_grid_holds_each_point_once) {
    for (uint64_t grid = 1; grid <= 300; grid++) {
        sweep_space space = {.grid = grid, .seed = grid * 7, .shuffled = true};
        bool seen[300] = {0};
        for (int64_t position = 0; position < (int64_t)grid; position++) {
            int64_t point = sweep_space_point(&space, position);
            assert_in_range(point, 0, grid - 1);
            assert_false(seen[point]);
            seen[point] = true;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_validation_score_reaches_the_rung_of_its_epoch),
        cmocka_unit_test(a_rare_validation_is_judged_once),
        cmocka_unit_test(a_training_loss_counts_as_its_mean_once_the_epoch_is_over),
        cmocka_unit_test(steps_stand_in_for_epochs),
        cmocka_unit_test(a_training_of_under_one_epoch_has_rungs_too),
        cmocka_unit_test(a_key_matters_by_how_much_of_the_ranking_it_explains),
        cmocka_unit_test(the_best_third_goes_on),
        cmocka_unit_test(a_shuffled_grid_holds_each_point_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
