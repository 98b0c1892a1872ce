/* What one runner can ask of another. To add a question, write its function and list it in
 * questions.def. Fields may be added to a question or an answer; any other change needs a new name.
 * A question must be safe to ask again, since an answer can be lost with the link. */
#pragma once

#include "remote/message.h"

#define SERVE_COMMAND "__serve"

typedef struct {
    const json_t *fields; /* untrusted, like the bytes */
    const buffer *bytes;
    /* The current folder is remote.dir, unless that does not exist: then this is its path. */
    const char *missing_folder;
} question;

/* Adds to the answer, whose fields start as an empty object. "error" is not for it to set. */
typedef bool answerer(const question *q, message *answer, errinfo *err);

#define QUESTION(name) answerer answer_##name;
#include "remote/questions.def"
#undef QUESTION
