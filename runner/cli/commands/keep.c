#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "control/control.h"
#include "keeper/node_gpus.h"
#include "launch/mpi.h"

static int run_keep(const cli_args *args) {
    errinfo err;
    bool is_mpi = str_equal(cli_word(args, 2), "mpi");
    opt_int rank = mpi_own_rank();
    int64_t node = rank.value;
    int64_t held = is_mpi ? mpi_own_channel() : -1;
    int status = EXIT_OK;
    keeper_options options = {.run_dir = cli_word(args, 0), .adopt = cli_flag(args, "adopt")};
    if (!number_parse_int(cli_word(args, 1), &options.attempt) ||
        !(is_mpi ? rank.known : number_parse_int(cli_word(args, 2), &node))) {
        error_usage(&err, is_mpi ? "the MPI launcher did not tell this process its rank"
                                 : "ATTEMPT and NODE must be numbers");
        return output_error(&err);
    }
    if (!cli_count(args, "hold", &held, &err))
        return output_error(&err);
    options.node = (size_t)node;
    options.reservation_fd = (int)held;
    proc_set_name("runner-keeper");
    AUTO(reserve_release) reservation *gpus = NULL;
    if (!keeper_reserve_node(&options, &gpus, &err) || !keeper_run(&options, &status, &err))
        return output_error(&err);
    if (options.node == 0)
        control_see_yield_through(options.run_dir);
    return status;
}

const cli_command command_keep = {
    .name = "__keep",
    .usage = "RUN_DIR ATTEMPT NODE|mpi",
    .options = (const cli_option[]){{"adopt", 0, NULL, "Take over from a dead keeper"},
                                    {"hold", 0, "FD", "The GPU reservation to pass on"},
                                    {0}},
    .min_words = 3,
    .max_words = 3,
    .run = run_keep,
};
