#include "support/harness.h"

#include "base/element.h"
#include "base/map.h"
#include "base/text.h"
#include "os/file.h"
#include "os/library.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static void count_release(void *counter) {
    ++*(int *)counter;
}

static void exhaustion_takes_the_escape_and_releases(void **state) {
    (void)state;
    static int released;
    jmp_buf escape;
    Region *region = region_new();
    region_set_escape(region, &escape);
    if (!setjmp(escape)) {
        Region *child = region_child(region);
        region_defer(child, count_release, &released);
        region_alloc(child, SIZE_MAX / 2, 4);
        fail();
    }
    region_free(region);
    assert_int_equal(released, 1);
}

static void map_keeps_every_key(void **state) {
    Map map = {0};
    int values[500];
    for (int i = 0; i < 500; i++)
        map_put(*state, &map, region_format(*state, "key%d", i), &values[i]);
    for (int i = 0; i < 500; i++)
        assert_ptr_equal(map_get(&map, region_format(*state, "key%d", i)), &values[i]);
    assert_null(map_get(&map, "key500"));
}

static void text_for_people(void **state) {
    assert_string_equal(with_commas(*state, -1002003), "-1,002,003");
    assert_string_equal(printable(*state, "a\x1b[0m\xc3\xa9\xff\xc3"), "a?[0m\xc3\xa9??");
    assert_string_equal(shape_text(*state, SHAPE(1, -1, 40)), "[1, ?, 40]");
}

static void text_of_any_length_is_whole(void **state) {
    Text text = text_new(*state);
    for (size_t length = 1; length < 600; length++) {
        text_put(&text, (char)('a' + length % 26));
        assert_int_equal(strlen(text.data), length);
        assert_string_equal(region_format(*state, "%s", text.data), text.data);
    }
}

static void a_list_stays_put_within_what_it_reserved(void **state) {
    LIST(int) list = {0};
    LIST_PUSH(*state, list, 7);
    LIST_RESERVE(*state, list, 100);
    const int *items = list.items;
    for (int i = 0; i < 100; i++) LIST_PUSH(*state, list, i);
    assert_ptr_equal(list.items, items);
    assert_true(items[0] == 7 && items[100] == 99);
}

static void halves(void **state) {
    (void)state;
    assert_true(half_to_float(0xc000) == -2 && half_to_float(0x7bff) == 65504);
    assert_true(half_to_float(1) == 0x1p-24f && isinf(half_to_float(0x7c00)));
}

static void failed_write_keeps_earlier_files(void **state) {
    Region *region = *state;
    Error error = {0};
    const char *folder = scratch_folder(region);
    assert_true(
        files_write(region, folder, (OutputFile[]){{"a", "old", 3}, {"b/c", "", 0}}, 2, &error));
    assert_false(
        files_write(region, folder, (OutputFile[]){{"a", "new", 3}, {"b", "", 0}}, 2, &error));
    assert_error(&error, "it is a folder");
    Bytes bytes;
    error_clear(&error);
    assert_true(file_read(region, path_join(region, folder, "a"), &bytes, &error));
    assert_string_equal((const char *)bytes.data, "old");
}

static void references_stay_inside_the_folder(void **state) {
    Region *region = *state;
    Error error = {0};
    const char *root = scratch_folder(region), *folder = path_join(region, root, "model");
    assert_true(
        files_write(region, root, (OutputFile[]){{"other", "", 0}, {"model/w", "", 0}}, 2, &error));
    assert_int_equal(symlink("../other", path_join(region, folder, "link")), 0);
    assert_non_null(path_inside(region, folder, "./w", &error));
    const char *outside[] = {"../other", "./../other", "link", path_join(region, root, "other")};
    for (int i = 0; i < COUNT_OF(outside); i++) {
        error_clear(&error);
        assert_null(path_inside(region, folder, outside[i], &error));
        assert_error(&error, "outside the model's folder");
    }
}

static void allocations_are_zeroed_aligned_and_apart(void **state) {
    enum { COUNT = 1500 };
    uint8_t *blocks[COUNT];
    for (size_t size = 0; size < COUNT; size++) {
        blocks[size] = region_alloc(*state, size, 1);
        assert_int_equal((uintptr_t)blocks[size] % _Alignof(max_align_t), 0);
        for (size_t i = 0; i < size; i++) assert_int_equal(blocks[size][i], 0);
        memset(blocks[size], (int)(size % 255 + 1), size);
    }
    for (size_t size = 1; size < COUNT; size++)
        assert_true(blocks[size][0] == size % 255 + 1 && blocks[size][size - 1] == blocks[size][0]);
}

static void a_library_is_opened_only_if_it_has_every_symbol(void **state) {
    (void)state;
    typedef struct {
        LIBRARY_MEMBER(cbrt)
    } Self;
    Self self = {0};
    const LibrarySymbol symbols[] = {LIBRARY_SYMBOL(cbrt){0}};
    Error error = {0};
    assert_true(library_open((Library){"libm.so.6", "libc", "counts", symbols}, &self, &error));
    assert_float_equal(self.cbrt(27), 3, 1e-6);
    assert_false(library_open((Library){"libno.so.1", "libno", "counts", symbols}, &self, &error));
    assert_error(&error, "cannot load libno.so.1, which counts\n  install libno");
    const LibrarySymbol more[] = {{"absent", 0}, LIBRARY_SYMBOL(cbrt){0}};
    assert_false(library_open((Library){"libm.so.6", "libc", "counts", more}, &self, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(exhaustion_takes_the_escape_and_releases),
        TEST(allocations_are_zeroed_aligned_and_apart),
        TEST(a_library_is_opened_only_if_it_has_every_symbol),
        TEST(map_keeps_every_key),
        TEST(text_for_people),
        TEST(text_of_any_length_is_whole),
        TEST(a_list_stays_put_within_what_it_reserved),
        TEST(halves),
        TEST(failed_write_keeps_earlier_files),
        TEST(references_stay_inside_the_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
