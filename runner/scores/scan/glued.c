#include "scores/scan/glued.h"

#include <string.h>

/* A shorter opening may come again by chance. */
enum { SHORTEST_OPENING = 8 };

static const char *next_opening(const char *tmpl, size_t at) {
    size_t length = strcspn(tmpl, "\2");
    if (length < SHORTEST_OPENING || !tmpl[length] || !memchr(tmpl, SHAPE_WHOLE, length))
        return NULL;
    return memmem(tmpl + at + length, strlen(tmpl + at + length), tmpl, length);
}

bool glued_has_records(const char *tmpl) {
    return next_opening(tmpl, 0);
}

const char *glued_next(const shape *scanned, const char *text, glued_place *place) {
    const char *tmpl = buffer_text(&scanned->tmpl);
    const char *next = next_opening(tmpl, place->at);
    if (!next)
        return NULL;
    place->number += (size_t)shape_numbers_before(tmpl + place->at, next);
    place->at = (size_t)(next - tmpl);
    const numeral *before = &scanned->numbers[place->number - 1];
    const char *earliest = before->text + before->length;
    const char *first = scanned->numbers[place->number].text;
    size_t lead = (size_t)(scanned->numbers[0].text - text);
    return (size_t)(first - earliest) > lead ? first - lead : earliest;
}
