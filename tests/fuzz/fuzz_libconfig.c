#include "config/cfg.h"
#include "config/encoding.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER text = {0};
    AUTO_SOURCE keys = {0};
    errinfo err;
    /* An include would open whichever of this machine's files the fuzzer names. */
    if (!encoding_decode("f", (const char *)data, size, &text, NULL) ||
        strstr(buffer_text(&text), "@include"))
        return 0;
    cfg_opens_group(buffer_text(&text));
    if (!cfg_parse("f", buffer_text(&text), &keys, &err) && strncmp(err.text, "f:", 2) != 0)
        abort();
    return 0;
}
