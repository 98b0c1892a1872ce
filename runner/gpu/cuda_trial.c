#include "gpu/cuda_trial.h"

#include "base/str.h"
#include "os/path.h"
#include "os/worker.h"

#include <dlfcn.h>

/* Without persistence mode, each GPU takes seconds to wake. */
enum { TIMEOUT_SECONDS = 90 };

static json_t *try_cuda(void *context) {
    (void)context;
    json_t *answer = json_object();
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    void *init = library ? dlsym(library, "cuInit") : NULL;
    void *get_version = library ? dlsym(library, "cuDriverGetVersion") : NULL;
    Dl_info where;
    if (!init || !dladdr(init, &where))
        return answer;
    int version = 0;
    if (get_version)
        ((int (*)(int *))get_version)(&version);
    AUTO_FREE char *file = path_canonical(where.dli_fname);
    jsonx_set_text(answer, "library", file);
    jsonx_set_int(answer, "version", version);
    jsonx_set_int(answer, "status", ((int (*)(unsigned))init)(0));
    return answer;
}

cuda_trial cuda_trial_run(void) {
    worker child = {0};
    AUTO_JSON *answer =
        worker_start(&child, try_cuda, NULL, NULL) ? worker_await(&child, TIMEOUT_SECONDS) : NULL;
    AUTO_FREE char *file = jsonx_dup_text(answer, "library");
    cuda_trial trial = {.status = (int)jsonx_get_int(answer, "status").value,
                        .version = (int)jsonx_get_int(answer, "version").value};
    if (answer)
        trial.end = file ? CUDA_TRIAL_ANSWERED : CUDA_TRIAL_NO_LIBRARY;
    STR_COPY(trial.library, file);
    return trial;
}
