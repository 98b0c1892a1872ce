#include "view/doctor.h"
#include "cli/command.h"
#include "cli/output.h"

static int show(const doctor_report *report, bool as_json) {
    if (as_json) {
        AUTO_JSON *object = doctor_to_json(report);
        return output_json(object);
    }
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    doctor_render(report, &style, &out);
    return output_text(&out);
}

static int run_doctor(const cli_args *args) {
    if (cli_flag(args, "install")) {
        errinfo err;
        error_usage(&err, "--install copies runner to another host, so it needs --host ALIAS");
        return output_error(&err);
    }
    AUTO(doctor_report_free) doctor_report report = doctor_examine();
    int status = show(&report, cli_flag(args, "json"));
    return doctor_count(&report, DOCTOR_PROBLEM) ? EXIT_FAILED : status;
}

const cli_command command_doctor = {
    .name = "doctor",
    .usage = "[--host ALIAS --install]",
    .summary = "Find what is wrong with this host, and say how to mend it",
    .details = "Checks the driver, CUDA, peer access, the lock folder, disk space, what a logout\n"
               "does to runs, the scheduler and MPI. It changes nothing, and exits with 1 if it\n"
               "finds a problem that would make runs fail.",
    .options =
        (const cli_option[]){
            {"install", 0, NULL, "With --host: copy this runner to that host"},
            {0},
        },
    .reports = true,
    .run = run_doctor,
};
