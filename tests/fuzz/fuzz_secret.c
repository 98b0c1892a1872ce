#include "config/secret.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC known = {0};
    strvec_add(&known, "hunter22");
    free(secret_hide(text, &known));
    return 0;
}
