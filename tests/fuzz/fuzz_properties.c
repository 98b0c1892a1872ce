/* Whatever is read must survive being written and read again. */
#include "config/encoding.h"
#include "config/properties.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER text = {0};
    AUTO_SOURCE first = {0};
    if (!encoding_decode("f", (const char *)data, size, &text, NULL) ||
        !properties_parse("f", buffer_text(&text), &first, NULL))
        return 0;
    AUTO_BUFFER written = {0};
    for (size_t i = 0; i < first.count; i++)
        properties_write_exactly(&written, first.lines[i].key, first.lines[i].value);
    AUTO_SOURCE second = {0};
    if (!properties_parse("f", buffer_text(&written), &second, NULL) || second.count != first.count)
        abort();
    for (size_t i = 0; i < first.count; i++) {
        if (strcmp(first.lines[i].key, second.lines[i].key) != 0 ||
            strcmp(first.lines[i].value, second.lines[i].value) != 0)
            abort();
        const source_line *line = &second.lines[i];
        if (line->meant && !strstr(line->key, "score.pattern") &&
            strcmp(line->meant, line->value) != 0)
            abort();
    }
    return 0;
}
