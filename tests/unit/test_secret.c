#include "config/secret.h"
#include "unit/unit.h"

static void assert_shown(const char *text, const char *expected) {
    AUTO_FREE char *shown = secret_hide(text, &(strvec){0});
    assert_string_equal(shown, expected);
}

TEST(what_lets_a_bearer_in_is_hidden) {
    const char *cases[][2] = {
        {"https://hooks.a.test/services/T0/B0/abc", "https://hooks.a.test/(hidden)"},
        {"https://a.test/api/webhooks/12/x-y_z.", "https://a.test/api/webhooks/(hidden)."},
        {"https://ntfy.a.test/topic", "https://ntfy.a.test/(hidden)"},
        {"https://a.test/bot123456789:AAx-b/sendMessage", "https://a.test/(hidden)/sendMessage"},
        {"https://a.test/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278", "https://a.test/(hidden)"},
        {"https://a.test/x?sv=1&sig=a%2F&sp=r", "https://a.test/x?sv=1&sig=(hidden)&sp=r"},
        {"https://a.test/?q=Zm9vYmFy#k=01234567", "https://a.test/?q=(hidden)#k=(hidden)"},
        {"sv=2020&sig=abc&sp=r", "sv=2020&sig=(hidden)&sp=r"},
        {"s3://id:a/b#c@bucket/key", "s3://(hidden)@bucket/key"},
        {"http://a.test/x,ftp://u:p@b.test", "http://a.test/x,ftp://(hidden)@b.test"},
        {"jdbc:sql://db:1433;password=p;user=u", "jdbc:sql://db:1433;password=(hidden);user=u"},
        {"--db me:p@ss@db:5432", "--db me:(hidden)@db:5432"},
        {"curl -u me:word a.test", "curl -u me:(hidden) a.test"},
        {"-----BEGIN PRIVATE KEY-----\nAA\n-----END",
         "-----BEGIN PRIVATE KEY-----(hidden)-----END"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_shown(cases[i][0], cases[i][1]);
}

TEST(ordinary_addresses_are_shown) {
    const char *plain[] = {
        "https://a.test/meta-llama/Llama-3.1-8B-Instruct/resolve/main/config.json?download=true",
        "https://a.test:8080/data/ILSVRC2012_img_train.tar?split=validation",
        "git+https://a.test/me/repo.git@v1.2",
        "s3://bucket/runs/20240101T120000/model.pt",
        "tcp://[::1]:29500/a@b",
        "git@a.test:me/repo.git",
        "ubuntu:22.04@sha256:0a1b",
        "python -u train.py --sig 0.5 --user 1000:1000",
    };
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_shown(plain[i], plain[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_lets_a_bearer_in_is_hidden),
        cmocka_unit_test(ordinary_addresses_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
