#include "ssh/hostconf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO(hostconf_free) hostconf conf = {.alias = str_dup("me@titan"), .host = str_dup("titan")};
    AUTO_STRVEC words = {0};
    hostconf_parse(&conf, text);
    hostconf_identity_files(&conf, &words);
    hostconf_files(&conf, "userknownhostsfile", &words);
    hostconf_ssh_argv(&conf, &words);
    free(hostconf_ciphers(&conf));
    free(hostconf_expand(&conf, hostconf_text(&conf, "proxycommand")));
    if (hostconf_silence_timeout(&conf) <= 0)
        abort();
    return 0;
}
