#include "unit.h"

#include "base/str.h"
#include "sched/parse.h"

static char *script_for(const char *scheduler, sched_request request, errinfo *err) {
    AUTO_STRVEC command = {0};
    AUTO_SCRIPT script = {0};
    strvec_add(&command, "/opt/runner");
    strvec_add(&command, "/runs/it's $(x)");
    request.tag = "lm-1.00002a";
    request.output = request.output ? request.output : "/runs/out";
    request.remark = "two\nlines";
    request.command = &command;
    if (!sched_write_script(sched_named(scheduler), &request, &script, err))
        buffer_truncate(&script.text, 0);
    return buffer_take(&script.text);
}

static const sched_request LARGE = {
    .queue = "gpu",
    .account = "a b; rm",
    .host = "big1",
    .gpu_type = "a100",
    .nodes = 3,
    .gpus = 4,
    .cpus = {true, 16},
    .memory_bytes = {true, 64LL << 30},
    .walltime = {true, 26 * 3600 + 30},
};

TEST(slurm_script_states_the_request) {
    AUTO_FREE char *script = script_for("slurm", LARGE, NULL);
    assert_contains(script, "#SBATCH --account='a b; rm'\n#SBATCH --nodelist=big1\n"
                            "#SBATCH --nodes=3\n#SBATCH --ntasks-per-node=1\n"
                            "#SBATCH --cpus-per-task=16\n#SBATCH --mem=65536M\n"
                            "#SBATCH --gres=gpu:a100:4\n#SBATCH --time=26:01:00\n");
    assert_true(str_ends_with(script, "lines\nexec /opt/runner '/runs/it'\\''s $(x)'\n"));
    assert_null(strstr(script, "\nlines"));
}

TEST(each_pbs_dialect_has_its_own_wording) {
    AUTO_FREE char *open = script_for("openpbs", LARGE, NULL);
    AUTO_FREE char *torque = script_for("torque", LARGE, NULL);
    assert_contains(open, "#PBS -l select=1:ncpus=16:mem=65536mb:ngpus=4:gpu_model=a100:host=big1"
                          "+2:ncpus=16:mem=65536mb:ngpus=4:gpu_model=a100\n#PBS -l place=scatter");
    assert_contains(torque, "#PBS -l nodes=big1:ppn=16:gpus=4:a100+2:ppn=16:gpus=4:a100\n");
    assert_contains(torque, "#PBS -l walltime=26:00:30\n");
}

TEST(a_site_can_word_the_gpu_request) {
    static const char *const CASES[][3] = {
        {"slurm", "--gpus-per-node={count}", "#SBATCH --gpus-per-node=2\n"},
        {"slurm", "gpu:v100:{count}", "#SBATCH --gres=gpu:v100:2\n"},
        {"openpbs", "naccelerators={count}", "select=1:naccelerators=2\n"},
        {"openpbs", "-l gpus={count}", "#PBS -l gpus=2\n"},
        {"openpbs", "none", "select=1:ncpus=1\n"},
        {"torque", "none", "nodes=1\n"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        sched_request request = {.nodes = 1, .gpus = 2, .gpu_request = CASES[i][1]};
        AUTO_FREE char *script = script_for(CASES[i][0], request, NULL);
        assert_contains(script, CASES[i][2]);
    }
}

TEST(a_line_break_never_reaches_a_directive) {
    errinfo err = {0};
    AUTO_FREE char *script = script_for("slurm", (sched_request){.queue = "a\nrm x"}, &err);
    assert_string_equal(script, "");
    assert_contains(err.text, "cluster.queue");
    AUTO_FREE char *odd = script_for("slurm", (sched_request){.output = "/5%j/o"}, NULL);
    assert_contains(odd, "--output=/5%%j/o\n");
}

TEST(options_that_make_no_ordinary_job_are_refused) {
    static const struct {
        const char *words;
        bool fit;
    } CASES[] = {{"--qos=a --array=0-3", false},
                 {"-a 1", false},
                 {"--wait", false},
                 {"--wait-all-nodes=1 -A lab", true}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_STRVEC options = {0};
        strvec_split(&options, CASES[i].words, " ");
        AUTO_FREE char *script = script_for("slurm", (sched_request){.options = &options}, NULL);
        assert_int_equal(*script != '\0', CASES[i].fit);
    }
}

TEST(tags_suit_every_scheduler) {
    char tag[SCHED_TAG_SIZE];
    sched_make_tag(tag, "3d model-7", 0x12000002a);
    assert_string_equal(tag, "r3d_model-7.00002a");
}

TEST(host_lists_expand) {
    AUTO_STRVEC hosts = {0};
    assert_true(slurm_parse_hosts("gpu[08-10,3],r[1-2]n[1-2]-ib,big", &hosts, NULL));
    AUTO_FREE char *all = strvec_join(&hosts, " ");
    assert_string_equal(all, "gpu08 gpu09 gpu10 gpu3 r1n1-ib r1n2-ib r2n1-ib r2n2-ib big");
    static const char *const BAD[] = {"n[", "n[]", "n[2-1]", "n]", "n[1,]", "n[0-999999999]"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(slurm_parse_hosts(BAD[i], &hosts, NULL));
}

TEST(times_are_read_or_unknown) {
    assert_int_equal(sched_parse_time("1-02:03:04").value, 93784);
    assert_int_equal(sched_parse_time("3:07").value, 187);
    assert_int_equal(sched_parse_time("100:00:00").value, 360000);
    static const char *const BAD[] = {"UNLIMITED", "", "10", "1:", "1:2:3:4"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(sched_parse_time(BAD[i]).known);
}

TEST(the_id_is_found_among_banners) {
    sched_ref ref = {0};
    assert_true(sched_parse_submitted("You have 12 hours left\n42;west\nGood luck\n", &ref));
    assert_string_equal(ref.id, "42");
    assert_string_equal(ref.cluster, "west");
    assert_true(sched_parse_submitted("Submitted batch job 7\n", &ref));
    assert_string_equal(ref.id, "7");
    assert_false(sched_parse_submitted("12 jobs\n2026-01-01\n", &ref));
}

TEST(slurm_jobs_are_found_by_id_or_tag) {
    sched_job jobs[] = {{.ref = {.id = "12"}},
                        {.ref = {.tag = "b-1.00"}},
                        {.ref = {.id = "9", .tag = "c"}, .phase = SCHED_ENDED},
                        {.ref = {.id = "8", .tag = "d"}, .phase = SCHED_ENDED}};
    AUTO(sched_roster_free) sched_roster roster = sched_roster_of(jobs, COUNT_OF(jobs));
    slurm_parse_queue("12|RUNNING|1:00|0:07|a|None\n12_3|FAILED|1:00|0:00|x|None\n"
                      "13|PENDING|UNLIMITED|0:00|b-1.00|ReqNodeNotAvail, a|b\n",
                      &roster);
    slurm_parse_account("9|CANCELLED by 1000|0:15|c\n9.batch|FAILED|1:0|c\n8|FAILED|3:0|other\n",
                        &roster);
    assert_int_equal(jobs[0].phase, SCHED_RUNNING);
    assert_int_equal(jobs[0].time_limit.value - jobs[0].time_used.value, 53);
    assert_string_equal(jobs[1].ref.id, "13");
    assert_string_equal(jobs[1].reason, "ReqNodeNotAvail, a|b");
    assert_int_equal(jobs[2].cause, SCHED_CANCELLED);
    assert_int_equal(jobs[3].cause, SCHED_CAUSE_UNKNOWN);
}

TEST(an_ending_job_tells_why) {
    assert_int_equal(slurm_parse_preemption("JobState=RUNNING"), SCHED_PREEMPTION_UNANNOUNCED);
    assert_int_equal(slurm_parse_preemption("StartTime=2026-01-02 PreemptTime=2026-01-01"),
                     SCHED_PREEMPTION_POSSIBLE);
    assert_int_equal(slurm_parse_ending("JobState=COMPLETING\n Restarts=2", 1), SCHED_REQUEUED);
    assert_int_equal(slurm_parse_ending("Restarts=1 PreemptTime=2026-01-01", 1), SCHED_PREEMPTED);
    assert_int_equal(slurm_parse_ending("JobState=COMPLETING PreemptTime=None", 0),
                     SCHED_CAUSE_UNKNOWN);
    assert_int_equal(sched_cause_in_output("*** JOB 1 ON n CANCELLED AT 1 DUE TO PREEMPTION ***\n"
                                           "*** JOB 1 ON n CANCELLED AT 2 ***\nbye\n"),
                     SCHED_CANCELLED);
    assert_int_equal(sched_cause_in_output("=>> PBS: job killed: walltime 19 exceeded limit 10"),
                     SCHED_TIMED_OUT);
}

TEST(pbs_codes_depend_on_the_dialect) {
    sched_job jobs[] = {{.ref = {.id = "1.head"}},
                        {.ref = {.id = "2.head"}},
                        {.ref = {.id = "3"}},
                        {.ref = {.id = "4.head"}},
                        {.ref = {.id = "5.head"}}};
    AUTO(sched_roster_free) sched_roster roster = sched_roster_of(jobs, COUNT_OF(jobs));
    AUTO_STRVEC history = {0};
    pbs_parse_jobs("Job Id: 1.head.example\r\n    job_state = C\r\n    exit_status = -11\r\n\r\n"
                   "Job Id: 2.head\n    job_state = F\n    Exit_status = -11\n\n"
                   "Job Id: 3.head\n    job_state = Q\n    comment = Not Run\n\tning: busy\n",
                   &roster);
    pbs_parse_absent("qstat: Unknown Job Id Error 4.head\nqstat: cannot connect 5.head\n", &roster,
                     &history);
    assert_int_equal(jobs[0].cause, SCHED_TIMED_OUT);
    assert_int_equal(jobs[1].cause, SCHED_NODE_FAILED);
    assert_string_equal(jobs[2].reason, "Not Running: busy");
    assert_int_equal(jobs[3].phase, SCHED_ENDED);
    assert_int_equal(jobs[4].phase, SCHED_UNANSWERED);
}

TEST(energy_is_unknown_unless_every_job_has_a_figure) {
    const char *answer = "JobID|ConsumedEnergyRaw\n1|9200\n1.batch|9000\n1|800\n2|0\n";
    AUTO_STRVEC ids = {0};
    strvec_add(&ids, "1");
    assert_int_equal(slurm_parse_energy(answer, &ids).value, 10000);
    strvec_add(&ids, "2");
    assert_false(slurm_parse_energy(answer, &ids).known);
}

static void a_controller_in_trouble_is_no_fault_of_the_job(void **state) {
    (void)state;
    const char *const passing[] = {"Communication connection failure", "Message send failure",
                                   "I/O error writing script/environment to file",
                                   "Unable to create job record, try again",
                                   "getaddrinfo() failed: Temporary failure in name resolution"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        assert_int_equal(sched_blame_in(passing[i]), SCHED_BLAMES_OUTAGE);
    assert_int_equal(sched_blame_in("Invalid qos specification"), SCHED_BLAMES_JOB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurm_script_states_the_request),
        cmocka_unit_test(each_pbs_dialect_has_its_own_wording),
        cmocka_unit_test(a_site_can_word_the_gpu_request),
        cmocka_unit_test(a_line_break_never_reaches_a_directive),
        cmocka_unit_test(options_that_make_no_ordinary_job_are_refused),
        cmocka_unit_test(tags_suit_every_scheduler),
        cmocka_unit_test(host_lists_expand),
        cmocka_unit_test(times_are_read_or_unknown),
        cmocka_unit_test(the_id_is_found_among_banners),
        cmocka_unit_test(slurm_jobs_are_found_by_id_or_tag),
        cmocka_unit_test(an_ending_job_tells_why),
        cmocka_unit_test(a_controller_in_trouble_is_no_fault_of_the_job),
        cmocka_unit_test(pbs_codes_depend_on_the_dialect),
        cmocka_unit_test(energy_is_unknown_unless_every_job_has_a_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
