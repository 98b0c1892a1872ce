#include "scores/series/series.h"

#include "base/memory.h"

#include <string.h>

/* Keeps the lowest and the highest of each stride among the samples from `from` to `to`, and closes
 * the gap. What is not finite counts as highest. Returns where those kept now end. */
static size_t thin(series *s, size_t from, size_t to) {
    score_sample *samples = s->samples;
    size_t kept = from;
    for (size_t at = from; at < to;) {
        int64_t stride_end = (samples[at].index / s->stride + 1) * s->stride;
        size_t low = at;
        size_t high = at;
        for (at++; at < to && samples[at].index < stride_end; at++) {
            if (samples[at].value < samples[low].value || !isfinite(samples[low].value))
                low = at;
            if (!(samples[at].value <= samples[high].value) && !isnan(samples[high].value))
                high = at;
        }
        samples[kept++] = samples[low < high ? low : high];
        if (low != high)
            samples[kept++] = samples[low < high ? high : low];
    }
    memmove(samples + kept, samples + to, (s->count - to) * sizeof *samples);
    s->count -= to - kept;
    return kept;
}

/* The newest quarter stays whole, because that is where a resumed run comes back to. */
__attribute__((noinline)) static void make_room(series *s) {
    if (s->capacity < s->limit) {
        s->capacity = 2 * s->capacity + 8 < s->limit ? 2 * s->capacity + 8 : s->limit;
        s->samples = mem_resize(s->samples, s->capacity, sizeof *s->samples);
        return;
    }
    s->stride = s->stride ? s->stride : 4;
    s->thinned = thin(s, s->thinned ? s->thinned : 1, s->count - s->limit / 4);
    if (s->thinned > s->limit / 2)
        s->thinned = thin(s, 1, s->thinned);
    while (s->thinned > s->limit / 2) {
        s->stride *= 2;
        s->thinned = thin(s, 1, s->thinned);
    }
}

void series_append(series *s, score_position at, double value, int64_t serial) {
    if (s->by_epoch && s->count > 1 && ceil(series_last(s)->at.epoch) == ceil(at.epoch))
        s->count--;
    if (s->count == s->capacity)
        make_room(s);
    s->samples[s->count++] = (score_sample){at, value, s->total++, serial};
}

void series_truncate(series *s, size_t count, int64_t step) {
    if (count >= s->count)
        return;
    const score_sample *dropped = &s->samples[count];
    s->total = count ? dropped[-1].index + 1 : 0;
    if (count && dropped[-1].at.step >= 0 && dropped[-1].at.step < step &&
        step <= dropped->at.step) {
        double share =
            (double)(step - dropped[-1].at.step) / (double)(dropped->at.step - dropped[-1].at.step);
        s->total += llround(fmax(1, share * (double)(dropped->index - dropped[-1].index))) - 1;
    }
    s->count = count;
    s->thinned = s->thinned < count ? s->thinned : count;
    s->open = false;
}

const score_sample *series_best(const series *s, bool highest) {
    const score_sample *best = NULL;
    for (size_t i = 0; s && i < s->count; i++) {
        const score_sample *each = &s->samples[i];
        if (isfinite(each->value) &&
            (!best || (highest ? each->value > best->value : each->value < best->value)))
            best = each;
    }
    return best;
}

size_t series_sketch(const series *s, double *means, size_t room) {
    size_t written = 0;
    for (size_t at = 0, part = 1; s && at < s->count && part <= room; part++) {
        int64_t end = s->total * (int64_t)part / (int64_t)room;
        double sum = 0;
        size_t first = at;
        for (; at < s->count && s->samples[at].index < end; at++)
            sum += s->samples[at].value;
        if (at > first)
            means[written++] = sum / (double)(at - first);
    }
    return written;
}
