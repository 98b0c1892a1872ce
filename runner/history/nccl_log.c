#include "history/nccl_log.h"

#include "os/file.h"

enum { LOGS_READ = 16 };

nccl_summary nccl_log_read(const run *r) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    nccl_summary summary = {0};
    AUTO_STRVEC logs = {0};
    if (last)
        run_list_logs(r, last->number, &logs);
    for (size_t i = 0; i < logs.count && i < LOGS_READ; i++) {
        AUTO_BUFFER head = {0};
        file_read_range(logs.items[i], 0, NCCL_LOG_HEAD, &head, NULL);
        nccl_read(&summary, buffer_text(&head), head.length);
    }
    return summary;
}
