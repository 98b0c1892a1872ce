#include "unit.h"

#include "profile/profile.h"
#include "sweep/packing.h"

#include <math.h>

/* A negative `sm` stands for a card without counters. */
static run_profile judged(double busy, double sm, double trainer, double workers,
                          double their_cores) {
    static profile_node node;
    node = (profile_node){.mean = {.seconds = 60, .gpu_count = 1}};
    node.mean.gpus[0].figures[GPU_BUSY] = (activity_mean){busy, 1};
    node.mean.gpus[0].figures[GPU_SM] = (activity_mean){sm, sm >= 0};
    node.mean.cpu[CPU_TRAINER] = (activity_mean){trainer, 1};
    node.mean.cpu[CPU_WORKERS] = (activity_mean){workers, 1};
    node.mean.cpu[CPU_WORKER_CORES] = (activity_mean){their_cores, 1};
    node.mean.cpu[CPU_IDLE] = (activity_mean){12, 1};
    run_profile p = {.nodes = &node, .node_count = 1, .wants_gpus = true};
    profile_judge(&p);
    return p;
}

TEST(a_waiting_gpu_is_blamed_on_whoever_works_flat_out) {
    assert_string_equal(judged(19, 15, 0.2, 4, 3.9).advice, "Use more workers.");
    assert_string_equal(judged(19, 15, 1, 0, 0).advice, "Load the data in worker processes.");
    assert_string_equal(judged(1, 0.1, 1, 0, 0).verdict, "input_bound");
    assert_string_equal(judged(30, 4, 1, 0, 0).verdict, "launch_bound");
    assert_string_equal(judged(15, 7.3, 1, 0, 0).verdict, "launch_bound");
    assert_string_equal(judged(95, 55, 1, 4, 1).verdict, "healthy");
    assert_string_equal(judged(90, 10, 1, 0, 0).verdict, "launch_bound");
    assert_string_equal(judged(30, -1, 1, 4, 0.3).verdict, "launch_bound");
    assert_null(judged(30, -1, 1, 0, 0).verdict);
    assert_null(judged(0, -1, 1, 0, 0).verdict);
}

/* Lets packing settle on a card whose trials, `alone` steps a second each, together make `most`. */
static double settled_count(double alone, double most, double host_limit) {
    packing p = {0};
    packing_mark mark = {0};
    run_summary trial = {.status = RUN_RUNNING, .epoch = known_real(0)};
    while (!p.settled) {
        packing_load load = {.training = p.per_card ? (size_t)p.per_card : 1, .cards = 1};
        trial.updated.value += 0.5;
        trial.epoch.value += 0.5 * fmin(alone, most / (double)load.training);
        if (packing_observe(&p, load, &mark, &trial))
            packing_decide(&p, load, host_limit);
    }
    return p.per_card;
}

TEST(trials_are_added_while_that_pays_and_the_host_allows) {
    assert_true(settled_count(160, 547, 100) == 9);
    assert_true(settled_count(160, 547, 5) == 5);
    assert_true(settled_count(160, 400, 100) == 3);
    assert_true(settled_count(160, 165, 100) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_waiting_gpu_is_blamed_on_whoever_works_flat_out),
        cmocka_unit_test(trials_are_added_while_that_pays_and_the_host_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
