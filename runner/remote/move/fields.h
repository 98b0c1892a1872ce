/* Fields that several of a move's questions and answers have. */
#pragma once

#include "base/json.h"

/* Adds a sentence for the user to an answer's "notes". */
void notes_add(json_t *fields, const char *format, ...) PRINTF_LIKE(2, 3);

/* A stretch of a file on the host that is asked. The bytes of "pieces" lie end to end, and are at
 * most PIECES_BYTES in all. */
typedef struct {
    char *path;
    int64_t offset;
    size_t length;
} piece;

enum { PIECES_BYTES = 8 << 20 };

#define AUTO_PIECE AUTO(piece_free) piece

void piece_free(piece *p);
/* `path` is a JSON string, and is borrowed. */
json_t *piece_to_json(json_t *path, int64_t offset, int64_t length);
/* `before` is how many bytes the pieces before it have. */
bool piece_from_json(const json_t *stored, size_t before, piece *p, errinfo *err);
