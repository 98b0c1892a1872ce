#include "control/webhook.h"

#include "base/str.h"
#include "base/units.h"
#include "os/spawn.h"

#include <string.h>

/* Discord takes 2,000 characters. */
enum { MOST_REASON_BYTES = 1200, TIME_LIMIT = 30 };

char *webhook_describe(const run_summary *s, const char *reason) {
    buffer text = {0};
    bool has_ended = run_status_has_ended(s->status);
    buffer_addf(&text, "%s %s%s", s->id, has_ended ? "" : "is ", run_status_name(s->status));
    opt_real took = summary_seconds(s);
    if (has_ended && took.known)
        buffer_addf(&text, " after %s", units_duration(took.value).text);
    if (s->host)
        buffer_addf(&text, " on %s", s->host);
    if (s->metric && s->best.known)
        buffer_addf(&text, "; best %.100s %s", s->metric, units_score(s->best).text);
    size_t length = reason ? strnlen(reason, MOST_REASON_BYTES) : 0;
    while (length && ((unsigned char)reason[length] & 0xC0) == 0x80)
        length--;
    if (length)
        buffer_addf(&text, "\n%.*s", (int)length, reason);
    return buffer_take(&text);
}

/* A trainer's words must not call a whole channel. */
static void write_body(const char *message, buffer *body) {
    AUTO_FREE char *first = str_substitute(message, "&", "&amp;");
    AUTO_FREE char *second = str_substitute(first, "<", "&lt;");
    AUTO_FREE char *for_slack = str_substitute(second, ">", "&gt;");
    AUTO_JSON *fields = json_pack("{sosos{s[]}}", "text", jsonx_text(for_slack), "content",
                                  jsonx_text(message), "allowed_mentions", "parse");
    jsonx_dump(body, fields);
}

static void add_option(buffer *config, const char *name, const char *value) {
    buffer_addf(config, "%s = \"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            buffer_add_char(config, '\\');
        buffer_add_char(config, (char)(*value == '\n' ? 'n' : *value));
    }
    buffer_add_text(config, "\"\n");
}

static const char *explain(int status) {
    switch (status) {
    case 5:
    case 6:
        return "its host was not found";
    case 7:
        return "its host refused the connection";
    case 28:
        return "it did not answer in time";
    case 60:
        return "its certificate is not trusted";
    default:
        return "curl could not post to it";
    }
}

bool webhook_post(const char *url, const char *message, errinfo *err) {
    AUTO_BUFFER body = {0};
    AUTO_BUFFER config = {0};
    AUTO_STRVEC argv = {0};
    AUTO_SPAWN_RESULT result = {0};
    write_body(message, &body);
    add_option(&config, "url", url);
    add_option(&config, "header", "Content-Type: application/json");
    add_option(&config, "data-binary", body.data);
    strvec_split(&argv,
                 "curl --disable --silent --globoff --proto =http,https --max-time 10 "
                 "--output /dev/null --write-out %{http_code} --config -",
                 " ");
    if (!spawn_capture(&(spawn_options){.argv = &argv}, config.data, TIME_LIMIT, &result, err))
        return false;
    if (result.status)
        return error_fail(err, "%s (curl's status %d)", explain(result.status), result.status);
    return *buffer_text(&result.output) == '2' ||
           error_fail(err, "it answered with HTTP status %.3s", buffer_text(&result.output));
}
