/* What is read back from a run folder: a summary, a journal's bytes, and its records. */
#include "catalog/catalog.h"
#include "cluster/jobs.h"
#include "os/file.h"
#include "run/policy.h"
#include "run/summary.h"
#include "sweep/state.h"

#include <string.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_summary(const uint8_t *data, size_t size) {
    AUTO_BUFFER text = {0};
    AUTO_SUMMARY summary = {0};
    buffer_add(&text, data, size);
    if (summary_parse(text.data, text.length, &summary))
        json_decref(summary_to_json(&summary));
}

static void read_journal(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("journal", 0);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    node_report node = {0};
    file_write_all(fd, data, size);
    journal_read(path, &node.offset, node_report_apply, &node);
    free(node.ranks);
}

static void read_stored_files(const json_t *record) {
    if (json_object_get(record, "e"))
        return;
    AUTO_SPEC spec = spec_from_json(record);
    AUTO_SETTINGS *stored = settings_from_json(record, NULL);
}

/* Without checksums, which the fuzzer could not get right. */
static void replay_records(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC lines = {0};
    AUTO(run_state_free) run_state state = {0};
    AUTO_REPORT report = {0};
    AUTO_SWEEP_STATE sweep = {0};
    AUTO_CATALOG checkpoints = {0};
    AUTO_JOBS jobs = {0};
    node_report *node = ARRAY_ADD(report.nodes, report.node_count);
    strvec_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_JSON *record = jsonx_parse(lines.items[i], strlen(lines.items[i]), NULL);
        if (!record)
            continue;
        read_stored_files(record);
        run_state_apply(&state, record);
        node_report_apply(node, record);
        sweep_state_apply(&sweep, record);
        catalog_apply(&checkpoints, record);
        jobs_apply(&jobs, record);
    }
    catalog_sort(&checkpoints);
    catalog_latest(&checkpoints);
    AUTO_SUMMARY summary = {0};
    jobs_summarise(&jobs, &summary);
    summary_take_nodes(&summary, &state, &report);
    if (state.attempt_count)
        policy_decide(&state, &(policy_rules){.max_restarts = 3, .shrink_on_oom = true});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* The first byte tells the three apart, so each input costs only one. */
    if (size && *data == '{')
        replay_records(data, size);
    else if (size && *data == 'r')
        read_summary(data, size);
    else
        read_journal(data, size);
    return 0;
}
