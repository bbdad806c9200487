/* version-1.weights was written by the first version of the format, and is never written again. */
#include "support/harness.h"

#include "os/file.h"
#include "runtime/coded/weights_file.h"

#define MARK 0x414d5f8801f3ef4du
enum { BYTES = 656, ALIGNMENT = 8 };

static Bytes stored_file(Region *region) {
    Bytes file;
    Error error = {0};
    file_read(region, "emit/version-1.weights", &file, &error);
    assert_no_error(&error);
    return file;
}

static void the_first_version_is_still_read(void **state) {
    Bytes file = stored_file(*state);
    assert_int_equal(weights_file_check(file.data, file.size, MARK, BYTES, ALIGNMENT),
                     WEIGHTS_FILE_SOUND);
    assert_int_equal(weights_file_check(file.data, file.size, MARK + 1, BYTES, ALIGNMENT),
                     WEIGHTS_FILE_OTHER_PROGRAM);
    uint8_t *shifted = (uint8_t *)region_alloc_aligned(*state, file.size + 4) + 4;
    memcpy(shifted, file.data, file.size);
    assert_int_equal(weights_file_check(shifted, file.size, MARK, BYTES, ALIGNMENT),
                     WEIGHTS_FILE_MISALIGNED);
}

static void no_cut_or_changed_byte_goes_unnoticed(void **state) {
    enum { FIELDS_END = 28 };
    Bytes file = stored_file(*state);
    for (size_t i = 0; i < file.size; i++) {
        assert_true(weights_file_check(region_copy(*state, file.data, i), i, MARK, BYTES, 1));
        uint8_t *changed = region_copy(*state, file.data, file.size);
        changed[i] ^= 0x10;
        if (i < FIELDS_END || i >= WEIGHTS_FILE_HEADER)
            assert_true(weights_file_check(changed, file.size, MARK, BYTES, 1));
    }
}

static void the_checksum_is_crc_32(void **state) {
    (void)state;
    assert_int_equal(weights_file_crc((const uint8_t *)"123456789", 9), 0xcbf43926);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_first_version_is_still_read),
        TEST(no_cut_or_changed_byte_goes_unnoticed),
        TEST(the_checksum_is_crc_32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
