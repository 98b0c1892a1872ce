#include "view/gpus.h"
#include "cli/command.h"
#include "cli/output.h"
#include "gpu/pci.h"
#include "view/measure.h"
#include "view/topo.h"

typedef struct {
    gpu_census census;
    bool topo;
    gpu_peer_report peers;
    gpu_list picked;
    measurement measured;
} findings;

static void findings_free(findings *f) {
    census_free(&f->census);
    gpu_peer_report_free(&f->peers);
    measure_free(&f->measured);
}

static int show_json(const findings *f) {
    const gpu_snapshot *snapshot = &f->census.snapshot;
    AUTO_JSON *object = json_object();
    jsonx_set(object, "gpus", gpus_to_json(&f->census));
    jsonx_set(object, "queue", gpus_queue_to_json(&f->census));
    if (f->topo)
        topo_add_to_json(snapshot, &f->peers, object);
    if (f->picked.count) {
        json_t *picked = json_array();
        for (size_t i = 0; i < f->picked.count; i++)
            json_array_append_new(picked, json_integer(snapshot->devices[f->picked.at[i]].index));
        jsonx_set(object, "picked", picked);
    }
    if (f->measured.count)
        jsonx_set(object, "routes", measure_to_json(&f->measured));
    return output_json(object);
}

static int show_text(const findings *f) {
    const gpu_snapshot *snapshot = &f->census.snapshot;
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    if (!snapshot->is_saved && (f->topo || !f->picked.count)) {
        gpus_render(&f->census, &style, &out);
        gpus_render_queue(&f->census, &style, &out);
    }
    if (f->topo && snapshot->card_count) {
        buffer_add_text(&out, out.length ? "\n" : "");
        topo_render(snapshot, &f->peers, &style, &out);
    }
    if (f->measured.count) {
        buffer_add_text(&out, out.length ? "\n" : "");
        measure_render(&f->measured, &style, &out);
    }
    if (f->picked.count) {
        AUTO_FREE char *mask = gpu_mask_for(snapshot, &f->picked, NULL);
        buffer_addf(&out, "%s%s\n", out.length ? "\nPicked: " : "", mask);
    }
    return output_text(&out);
}

static bool find(const cli_args *args, findings *f, errinfo *err) {
    const char *file = cli_value(args, "from");
    int64_t pick = -1;
    if (!cli_count(args, "pick", &pick, err))
        return false;
    if (pick == 0)
        return error_usage(err, "--pick needs a number of GPUs from 1 up");
    if (file && cli_flag(args, "measure"))
        return error_usage(err, "--measure needs this host's GPUs, so it cannot go with --from");
    f->topo = cli_flag(args, "topo") || (file && pick < 0);
    if (file && !census_from_file(file, &f->census, err))
        return false;
    if (!file)
        f->census = census_take((gpu_question){.asks = GPU_ASK_LOAD | GPU_ASK_ERRORS |
                                                       (f->topo || pick > 0 ? GPU_ASK_LINKS : 0)});
    if (f->census.snapshot.driver == GPU_DRIVER_BROKEN)
        return error_fail(err, "%s", f->census.snapshot.trouble);
    if (f->topo)
        f->peers = gpu_peer_diagnose(&f->census.snapshot, PCI_DEVICES);
    if (cli_flag(args, "measure") && !measure_free_gpus(&f->measured, err))
        return false;
    return pick < 0 || census_pick(&f->census, (size_t)pick, &f->picked, err);
}

static int run_gpus(const cli_args *args) {
    AUTO(findings_free) findings f = {0};
    errinfo err;
    if (!find(args, &f, &err))
        return output_error(&err);
    int status = cli_flag(args, "json") ? show_json(&f) : show_text(&f);
    return measure_check(&f.measured, &err) ? status : output_error(&err);
}

const cli_command command_gpus = {
    .name = "gpus",
    .usage = "[--topo] [--pick N] [--from FILE] [--measure]",
    .summary = "Show who holds each GPU, who waits, and how the GPUs are linked",
    .details =
        "A GPU is busy if a run has reserved it or any program computes on it; a desktop\n"
        "does not count. --pick alone prints a value for CUDA_VISIBLE_DEVICES (on AMD cards,\n"
        "ROCR_VISIBLE_DEVICES), and reserves nothing.",
    .options =
        (const cli_option[]){
            {"topo", 0, NULL, "Show links, peer access, and why a pair has none"},
            {"pick", 0, "N", "Name the best N of the free GPUs"},
            {"from", 0, "FILE", "Use saved `nvidia-smi topo -m` text (- for stdin), not this host"},
            {"measure", 0, NULL, "Time and verify real copies to, from and between the free GPUs"},
            {0},
        },
    .reports = true,
    .run = run_gpus,
};
