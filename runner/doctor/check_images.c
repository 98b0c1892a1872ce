#include "doctor/check.h"
#include "gpu/suspend.h"
#include "image/image.h"
#include "os/worker.h"

enum { DRIVER_PATIENCE_SECONDS = 30 };

static json_t *ask_driver(void *unused) {
    (void)unused;
    errinfo err;
    return json_pack("{so}", "refusal", jsonx_text(gpu_suspend_open(&err) ? NULL : err.text));
}

/* Nothing here is a problem, as only checkpoint.method = process needs any of it. */
void doctor_check_images(doctor_report *report) {
    AUTO_FREE char *version = NULL;
    errinfo err;
    if (!image_check_host(&version, &err)) {
        doctor_add(report, "images", DOCTOR_NOTE, NULL,
                   "only checkpoint.method = process needs what is missing: %s", err.text);
        return;
    }
    worker asking = {0};
    AUTO_JSON *answer = worker_start(&asking, ask_driver, NULL, NULL)
                            ? worker_await(&asking, DRIVER_PATIENCE_SECONDS)
                            : NULL;
    AUTO_FREE char *refusal =
        answer ? jsonx_dup_text(answer, "refusal") : str_dup("the driver gives no answer");
    doctor_add(report, "images", refusal ? DOCTOR_NOTE : DOCTOR_OK, NULL,
               "CRIU %s and user namespaces allow checkpoint.method = process%s%s", version,
               refusal ? ", but not on a GPU: " : ", on a GPU too", refusal ? refusal : "");
}
