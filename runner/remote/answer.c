#include "remote/answer.h"

#include "base/str.h"

answerer *answer_find(const char *name) {
    static const struct {
        const char *name;
        answerer *answer;
    } questions[] = {
#define QUESTION(name) {#name, answer_##name},
#include "remote/questions.def"
#undef QUESTION
    };
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if (str_equal(questions[i].name, name))
            return questions[i].answer;
    return NULL;
}
