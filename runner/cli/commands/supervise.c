#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "duties/duties.h"
#include "os/family.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"
#include "supervisor/start.h"
#include "sweep/controller.h"

#include <string.h>

static int run_supervise(const cli_args *args) {
    errinfo err;
    int64_t ready_fd = -1;
    if (!cli_count(args, "ready", &ready_fd, &err))
        return output_error(&err);
    AUTO_FREE char *run_dir = path_absolute(cli_word(args, 0), NULL);
    proc_set_name("runner");
    store_use_home_of(run_dir);
    json_t *manifest = store_read_manifest(run_dir, NULL);
    bool is_sweep = str_equal(jsonx_word(manifest, "kind"), RUN_KIND_SWEEP);
    json_decref(manifest);
    AUTO_STRVEC warnings = {0};
    bool ok = is_sweep ? sweep_control(run_dir, (int)ready_fd, &err)
                       : supervisor_main(all_duties, run_dir, (int)ready_fd, &warnings, &err);
    output_warnings(&warnings);
    if (ok)
        return EXIT_OK;
    file_write_all((int)ready_fd, err.text, strlen(err.text));
    return output_error(&err);
}

const cli_command command_supervise = {
    .name = "__supervise",
    .usage = "RUN_DIR",
    .options = (const cli_option[]){{"ready", 0, "FD", "Close it once the run is claimed"}, {0}},
    .min_words = 1,
    .max_words = 1,
    .run = run_supervise,
};
