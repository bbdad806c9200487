#include "support/harness.h"

#include "base/text.h"
#include "codec/zip.h"
#include "os/file.h"

static Bytes fixture(Region *region, const char *name) {
    Error error = {0};
    Bytes bytes;
    file_read(region, path_join(region, "data/files", name), &bytes, &error);
    assert_no_error(&error);
    return bytes;
}

static void assert_holds_the_labels(Region *region, Bytes bytes) {
    Error error = {0};
    Zip zip;
    Bytes labels = {0};
    assert_true(zip_is_at_end(bytes));
    assert_true(zip_load(region, bytes, &zip, &error));
    assert_int_equal(zip.names.count, 2);
    assert_int_equal(zip_find(&zip, "absent"), -1);
    assert_true(zip_unpack(region, &zip, zip_find(&zip, "labels.txt"), 8, &labels, &error));
    assert_string_equal(labels.data, "cat\ndog\n");
}

static void an_archive_opens_alone_appended_or_joined(void **state) {
    Bytes plain = fixture(*state, "plain.zip"), appended = fixture(*state, "appended.bin");
    assert_true(zip_is_at_start(plain));
    assert_false(zip_is_at_start(appended));
    assert_holds_the_labels(*state, plain);
    assert_holds_the_labels(*state, appended);
    Text joined = text_new(*state);
    text_add(&joined, "some other file");
    text_append(&joined, plain.data, plain.size);
    assert_holds_the_labels(*state, (Bytes){(const uint8_t *)joined.data, joined.length});
}

static void a_member_past_the_limit_is_refused(void **state) {
    Error error = {0};
    Zip zip;
    Bytes zeros = {0};
    assert_true(zip_load(*state, fixture(*state, "plain.zip"), &zip, &error));
    assert_true(zip_unpack(*state, &zip, 1, 5000, &zeros, &error));
    assert_int_equal(zeros.size, 5000);
    assert_false(zip_unpack(*state, &zip, 1, 4999, &zeros, &error));
    assert_error(&error, "'zeros' in the zip archive unpacks to more than the limit of 4,999");
}

static void damage_is_an_error_or_harmless(void **state) {
    Bytes plain = fixture(*state, "plain.zip");
    for (size_t at = 0; at < plain.size; at++) {
        Error error = {0};
        Zip zip;
        assert_false(zip_load(*state, (Bytes){plain.data, at}, &zip, &error) && zip.names.count);
        uint8_t *damaged = region_copy(*state, plain.data, plain.size);
        damaged[at] ^= 0x10;
        Bytes labels;
        if (zip_load(*state, (Bytes){damaged, plain.size}, &zip, &error) && zip.names.count &&
            zip_unpack(*state, &zip, 0, 100, &labels, &error))
            assert_string_equal(labels.data, "cat\ndog\n");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_archive_opens_alone_appended_or_joined),
        TEST(a_member_past_the_limit_is_refused),
        TEST(damage_is_an_error_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
