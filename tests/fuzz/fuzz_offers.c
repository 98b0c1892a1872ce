/* What a host's runner answers, and the names that users type. */
#include "pull/candidate.h"
#include "pull/location.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    errinfo err = {0};
    AUTO_FREE char *word = str_ndup((const char *)data, size);
    AUTO_LOCATION typed = {0};
    if (location_parse(word, &typed, &err) && typed.alias && !typed.path)
        abort();
    AUTO_JSON *answer = jsonx_parse((const char *)data, size, &err);
    AUTO_CANDIDATES list = {0};
    if (!answer || !candidate_list_from_json(answer, &list, &err))
        return 0;
    AUTO_STRVEC names = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (!candidate_name_matches(list.items[i].name, list.items[0].name))
            strvec_add(&names, list.items[i].name);
    }
    candidate_add_near_names(&err, "model19.bin", &names);
    return 0;
}
