/* All that a host sends, as the answers to a short SFTP session and as a command's output. */
#include "pull/source.h"
#include "ssh/shell.h"
#include "support/scripted_host.h"

#include <assert.h>

enum { WANTED = 40000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    host_script script = {(const char *)data, size, size % 61 + 1};
    connection host = scripted_host(&script);
    pull_source from = source_remote(&host);
    errinfo err = {0};
    source_info info;
    AUTO(source_entries_free) source_entries entries = {0};
    AUTO_BUFFER content = {0};
    from.ops->stat(&from, "a", &info, &err);
    from.ops->list(&from, ".", &entries, &err);
    bool whole = from.ops->read(&from, "a", 0, WANTED, source_collect, &content, &err);
    assert(whole ? content.length == WANTED : content.length < WANTED);
    download_stop(&from.remote);

    AUTO_SPAWN_RESULT result = {0};
    shell_run(&host, "true", NULL, &result, &err);
    assert(result.output.length <= size);
    return 0;
}
