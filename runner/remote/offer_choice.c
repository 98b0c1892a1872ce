/* The asking machine's half of offer.h. */
#include "remote/offer.h"

#include "base/str.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

static bool starts(const pool_host *host, const char *when) {
    return str_equal(jsonx_word(host->answer, "starts"), when);
}

bool offer_is_settled(const host_pool *pool) {
    for (size_t i = 0; i < pool->count && pool->hosts[i].is_done; i++)
        if (starts(&pool->hosts[i], "now"))
            return true;
    return false;
}

/* Lower is better. */
static double rank(const pool_host *host) {
    return starts(host, "now")   ? -2
           : starts(host, "cpu") ? -1
                                 : fmax(jsonx_get_real(host->answer, "wait").value, 0);
}

static const char *name_of(const pool_host *host) {
    return host->alias ? host->alias : "this machine";
}

static void describe_offer(const pool_host *host, buffer *out) {
    AUTO_FREE char *why = jsonx_dup_text(host->answer, "why");
    buffer_add_text(out, why ? why : "it gives no reason");
    if (starts(host, "later") && !jsonx_get_flag(host->answer, "is_guess"))
        buffer_addf(out, "; about %s to wait", units_duration(rank(host)).text);
}

static void describe_other(const pool_host *host, buffer *out) {
    AUTO_FREE char *prefix = str_format("%s: ", name_of(host));
    const char *plain = str_after(host->trouble.text, prefix);
    AUTO_FREE char *trouble = str_substitute(plain ? plain : host->trouble.text, "\n", "\n  ");
    buffer_addf(out, "\n  %s %s: ", name_of(host),
                host->is_unreachable    ? "is unreachable"
                : !host->answer         ? "cannot run it"
                : starts(host, "later") ? "is busy"
                                        : "has no GPU for it");
    if (host->answer)
        describe_offer(host, out);
    else
        buffer_add_text(out, trouble);
}

const pool_host *offer_choose(const host_pool *pool, buffer *why, errinfo *err) {
    const pool_host *best = NULL;
    bool is_users_fault = true;
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++) {
        if (host->answer && (!best || rank(host) < rank(best)))
            best = host;
        is_users_fault &= !host->is_unreachable && host->trouble.kind == ERROR_USAGE;
    }
    if (best) {
        buffer_addf(why,
                    starts(best, "later")
                        ? "No host is free. Taking %s, where it should start soonest: "
                        : "Taking %s: ",
                    name_of(best));
        describe_offer(best, why);
    }
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++)
        if (host != best && host->is_done && !starts(host, "now"))
            describe_other(host, why);
    if (!best)
        error_record(err, is_users_fault ? ERROR_USAGE : ERROR_FAILED, 0,
                     "no host can take the run%s", buffer_text(why));
    return best;
}
