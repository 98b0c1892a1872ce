#include "catalog/mention.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

enum { NEAR_BYTES = 4 << 10 };

/* wget also says that it is "Saving to:" a file, and that it has "saved" it. */
mention mention_of(const surveyor *s, const catalog_entry *entry) {
    int64_t at = entry->began.offset.value, from = at > NEAR_BYTES ? at - NEAR_BYTES : 0;
    AUTO_STRVEC logs = {0}, lines = {0};
    AUTO_BUFFER text = {0};
    run_list_logs(s->asked->run, entry->attempt, &logs);
    if (!entry->began.offset.known || entry->began.stream >= logs.count)
        return MENTION_NONE;
    file_read_range(logs.items[entry->began.stream], from, 2 * (size_t)NEAR_BYTES, &text, NULL);
    strvec_split(&lines, buffer_text(&text), "\r\n");
    mention found = MENTION_NONE;
    for (size_t i = 0; i < lines.count && found == MENTION_NONE; i++) {
        const char *line = lines.items[i];
        const char *named = strstr(line, path_name(entry->name));
        if (!named || (named > line && (char_is_letter(named[-1]) || char_is_digit(named[-1]))))
            continue;
        if (strcasestr(line, "downloading") || strcasestr(line, "downloaded") ||
            strstr(line, "Saving to: ‘") || strstr(line, "Saving to: '"))
            found = MENTION_FETCHED;
        else if (strcasestr(line, "saving") || strcasestr(line, "saved"))
            return i && strcasestr(lines.items[i - 1], "download") ? MENTION_NONE : MENTION_SAVED;
    }
    return found;
}
