#include "pull/candidate.h"
#include "pull/location.h"
#include "ssh/hostconf.h"
#include "ssh/known_hosts.h"
#include "ssh/sftp_wire.h"
#include "unit/unit.h"

static host_key_trust trust(const char *name, const char *file) {
    AUTO(known_hosts_free) known_host host = {0};
    known_hosts_parse(&host, name, file, "file");
    return known_hosts_judge(&host, "KEY");
}

TEST(known_hosts_are_matched_as_openssh_does) {
    assert_int_equal(trust("titan", "other,TITAN\tssh-rsa  KEY\r\n"), HOST_KEY_KNOWN);
    assert_int_equal(trust("n1.lab", "n?.*b ssh-rsa KEY a comment"), HOST_KEY_KNOWN);
    assert_int_equal(trust("[a]:2222", "[a]:22* ssh-rsa KEY"), HOST_KEY_KNOWN);
    assert_int_equal(trust("a", "[a] ssh-rsa KEY"), HOST_KEY_UNKNOWN);
    assert_int_equal(trust("bad.lab", "*.lab,!bad.lab ssh-rsa KEY"), HOST_KEY_UNKNOWN);
    assert_int_equal(trust("a", "#x,a ssh-rsa KEY\n@other a ssh-rsa KEY"), HOST_KEY_UNKNOWN);
    assert_int_equal(trust("a", "@cert-authority a ssh-rsa KEY"), HOST_KEY_UNKNOWN);
    assert_int_equal(trust("a", "a ssh-ed25519 OLD"), HOST_KEY_CHANGED);
    assert_int_equal(trust("a", "a ssh-rsa OLD\na ssh-rsa KEY"), HOST_KEY_KNOWN);
    assert_int_equal(trust("a", "a ssh-rsa KEY\n@revoked * ssh-rsa KEY"), HOST_KEY_REVOKED);
}

TEST(settings_are_expanded_or_left_to_openssh) {
    AUTO(hostconf_free) hostconf conf = {.alias = str_dup("me@gpu_box"),
                                         .host = str_dup("gpu_box")};
    hostconf_parse(&conf, "hostname titan\nport 2222\nproxyjump none\nidentityfile /keys/%C\n"
                          "ciphers aes128-ctr,aes256-gcm@openssh.com\n");
    AUTO_FREE char *filled = hostconf_expand(&conf, "%n %h:%p 100%%");
    assert_string_equal(filled, "gpu_box titan:2222 100%");
    assert_null(hostconf_expand(&conf, "ends in %"));
    assert_false(hostconf_is_on(&conf, "proxyjump"));
    AUTO_STRVEC keys = {0};
    assert_false(hostconf_identity_files(&conf, &keys));
    AUTO_FREE char *ciphers = hostconf_ciphers(&conf);
    assert_string_equal(ciphers, "aes256-gcm@openssh.com,aes128-ctr");
}

static bool is_refused(const char *name, size_t length) {
    AUTO_BUFFER entry = {0};
    wire_put_bytes(&entry, name, length);
    wire_put_bytes(&entry, "", 0);
    wire_put32(&entry, 0);
    wire_reader r = {.at = entry.data, .left = entry.length};
    AUTO_FREE char *parsed = wire_get_entry(&r, &(wire_attributes){0});
    return r.bad && !parsed;
}

TEST(a_listed_name_is_a_plain_one) {
    assert_false(is_refused("...", 3));
    assert_true(is_refused("", 0));
    assert_true(is_refused("a/b", 3));
    assert_true(is_refused("..\0a", 4));
}

TEST(the_greeting_is_found_after_a_banner) {
    static const char bytes[] = "Welcome\n\0\0\0\5\2\0\0\0\3";
    assert_int_equal(wire_find_greeting(bytes, sizeof bytes - 1), 8);
    assert_int_equal(wire_find_greeting(bytes, sizeof bytes - 2), -1);
}

static void assert_splits(const char *word, const char *alias, const char *path) {
    AUTO_LOCATION found = {0};
    assert_true(location_parse(word, &found, NULL));
    assert_string_equal(found.alias ? found.alias : "none", alias);
    assert_string_equal(found.path ? found.path : "none", path);
}

static bool may_be_name(const char *word) {
    AUTO_LOCATION found = {0};
    return location_parse(word, &found, NULL) && (!found.alias || found.may_be_name);
}

TEST(a_time_or_a_score_may_belong_to_a_name) {
    assert_true(may_be_name("model_2026-03-01T12:30:00.pt"));
    assert_true(may_be_name("12:30.pt"));
    assert_true(may_be_name("epoch=3-val:loss.ckpt"));
    assert_false(may_be_name("titan:model.pt"));
    assert_false(may_be_name("me@titan:5.pt"));
    assert_false(may_be_name("10.0.0.12:30.pt"));
    assert_false(may_be_name("[::1]:30.pt"));
}

TEST(a_url_is_decoded_or_refused) {
    assert_splits("scp://me@titan:2222/a%20b/c%3a.pt", "ssh://me@titan:2222", "a b/c:.pt");
    assert_splits("sftp://titan//data/m.pt", "ssh://titan", "/data/m.pt");
    assert_splits("ssh://titan", "ssh://titan", "");
    const char *malformed[] = {"scp:///m.pt", "scp://titan/5%", "scp://titan/%5x", "scp://a/%00"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        AUTO_LOCATION found = {0};
        assert_false(location_parse(malformed[i], &found, NULL));
    }
}

TEST(a_location_is_split_as_scp_does) {
    assert_splits("titan:a:b", "titan", "a:b");
    assert_splits("me@[::1]:/m.pt", "me@::1", "/m.pt");
    assert_splits("titan:", "titan", "");
    assert_splits("dir/12:30.pt", "none", "none");
    assert_splits("model[1].pt", "none", "none");
    assert_splits(":a", "none", "none");
}

TEST(near_names_come_nearest_first_and_once) {
    AUTO_STRVEC names = {0};
    strvec_split(&names, "zzzzzzzzzz a/m1.pt b/m1.pt m200.pt m19.pt m3000.pt m40000.pt", " ");
    errinfo err = {0};
    candidate_add_near_names(&err, "m19.tp", &names);
    assert_string_equal(err.text,
                        "\n  The nearest names: m19.pt, m1.pt, m200.pt, m3000.pt, m40000.pt");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_hosts_are_matched_as_openssh_does),
        cmocka_unit_test(settings_are_expanded_or_left_to_openssh),
        cmocka_unit_test(a_listed_name_is_a_plain_one),
        cmocka_unit_test(the_greeting_is_found_after_a_banner),
        cmocka_unit_test(a_location_is_split_as_scp_does),
        cmocka_unit_test(a_time_or_a_score_may_belong_to_a_name),
        cmocka_unit_test(a_url_is_decoded_or_refused),
        cmocka_unit_test(near_names_come_nearest_first_and_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
