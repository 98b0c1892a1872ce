/* Chooses the syntax of a config file. */
#include "config/cfg.h"
#include "config/properties.h"

#include <string.h>
#include <strings.h>

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

bool source_read(const char *path, config_source *out, errinfo *err) {
    AUTO_BUFFER content = {0};
    if (!source_read_text(path, &content, err))
        return false;
    const char *text = buffer_text(&content);
    bool is_cfg = has_extension(path, ".cfg") ||
                  (!has_extension(path, ".properties") && cfg_opens_group(text));
    return is_cfg ? cfg_parse(path, text, out, err) : properties_parse(path, text, out, err);
}
