#include "support/harness.h"

#include "base/random.h"
#include "data/samples.h"
#include "os/file.h"

#include <math.h>
#include <string.h>

static SampleFormat floats(Shape shape) {
    return (SampleFormat){.name = "input 'x'", .type = TYPE_F32, .shape = shape, .arrays = 1};
}

static SampleFormat quantized(Shape shape) {
    return (SampleFormat){
        .name = "input 'x'", .type = TYPE_I8, .shape = shape, .scale = 0.25f, .zero = -100};
}

static SampleFormat pixels(Shape shape) {
    SampleFormat format = floats(shape);
    format.has_pixel_map = true;
    for (int c = 0; c < 4; c++) format.gain[c] = 1;
    return format;
}

static const char *write_in(Region *region, const char *folder, const char *name, Bytes bytes) {
    Error error = {0};
    files_write(region, folder, &(OutputFile){name, bytes.data, bytes.size}, 1, &error);
    assert_no_error(&error);
    return path_join(region, folder, name);
}

static const char *file(Region *region, const char *name, Bytes bytes) {
    return write_in(region, scratch_folder(region), name, bytes);
}

static const char *csv(Region *region, const char *text) {
    return file(region, "x.csv", (Bytes){(const uint8_t *)text, strlen(text)});
}

static Bytes stored(Region *region, const char *name) {
    Bytes bytes;
    Error error = {0};
    file_read(region, path_join(region, "data/files", name), &bytes, &error);
    assert_no_error(&error);
    return bytes;
}

static Samples read_all(Region *region, const char *path, SampleFormat format) {
    Samples samples;
    Error error = {0};
    samples_read(region, path, &format, &samples, &error);
    assert_no_error(&error);
    return samples;
}

static void refuses(Region *region, const char *path, SampleFormat format, const char *cause) {
    Samples samples;
    Error error = {0};
    assert_false(samples_read(region, path, &format, &samples, &error));
    assert_error(&error, path);
    assert_error(&error, cause);
}

static const float RAMP[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static Bytes ramp_npy(Region *region, Shape shape, int64_t count) {
    return samples_as_npy(region, TYPE_F32, shape, (Samples){(void *)RAMP, count});
}

static void any_type_and_order_gives_the_same_numbers(void **state) {
    static const char *const keys[] = {"f2", "big-f8", "big-i2", "u8", "fortran"};
    SampleFormat format = floats(SHAPE(1, 2, 3));
    for (int i = 0; i < COUNT_OF(keys); i++) {
        format.key = keys[i];
        Samples samples = read_all(*state, "data/files/ramps.npz", format);
        assert_int_equal(samples.count, 2);
        assert_memory_equal(samples.data, RAMP, sizeof RAMP);
    }
    format.key = "negative";
    assert_true(((float *)read_all(*state, "data/files/ramps.npz", format).data)[11] == -11);
    format.key = "transposed";
    refuses(*state, "data/files/ramps.npz", format, "another order");
    format.key = "complex";
    refuses(*state, "data/files/ramps.npz", format, "complex numbers");
    format.key = "absent";
    refuses(*state, "data/files/ramps.npz", format, "'fortran', 'transposed'");
}

static void reshapes_pass_and_transposes_do_not(void **state) {
    const Shape same[] = {SHAPE(12), SHAPE(2, 6), SHAPE(4, 3), SHAPE(2, 1, 2, 3)};
    for (int i = 0; i < COUNT_OF(same); i++) {
        const char *path = file(*state, "x", ramp_npy(*state, same[i], 1));
        assert_memory_equal(read_all(*state, path, floats(SHAPE(2, 3))).data, RAMP, sizeof RAMP);
    }
    const char *path = file(*state, "x", ramp_npy(*state, SHAPE(4), 3));
    refuses(*state, path, floats(SHAPE(3)), "another order");
    refuses(*state, path, floats(SHAPE(4, 3)), "another order");
    refuses(*state, path, floats(SHAPE(2)), "2 values a sample");
    refuses(*state, path, floats(SHAPE(5)), "5 values a sample");
}

static void a_window_is_cut_into_frames(void **state) {
    SampleFormat format = floats(SHAPE(1, 2, 1, 1));
    format.window = SHAPE(1, 2, 1, 3);
    format.window_axis = 3;
    Samples frames =
        read_all(*state, file(*state, "x", ramp_npy(*state, format.window, 2)), format);
    const float expected[] = {0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11};
    assert_int_equal(frames.count, 6);
    assert_memory_equal(frames.data, expected, sizeof expected);
}

static void a_window_stays_whole_for_an_input_of_windows(void **state) {
    SampleFormat format = floats(SHAPE(1, 2, 3));
    format.window = format.shape;
    format.window_axis = 2;
    const char *path = file(*state, "x", ramp_npy(*state, format.window, 2));
    assert_memory_equal(read_all(*state, path, format).data, RAMP, sizeof RAMP);
    format.window = format.shape = SHAPE(1, 2, 2);
    refuses(*state, file(*state, "x", ramp_npy(*state, SHAPE(2, 1), 6)), format, "single frames");
}

static void npy_is_written_as_numpy_writes_it(void **state) {
    Bytes theirs = stored(*state, "alpha.png.npy");
    Samples samples = read_all(*state, "data/files/alpha.png.npy", floats(SHAPE(5, 3)));
    Bytes ours = samples_as_npy(*state, TYPE_F32, SHAPE(5, 3), samples);
    assert_int_equal(ours.size, theirs.size);
    assert_memory_equal(ours.data, theirs.data, ours.size);
    ours.size--;
    refuses(*state, file(*state, "x", ours), floats(SHAPE(5, 3)), "cut short");
}

static void raw_data_is_in_the_samples_type(void **state) {
    const char *path = file(*state, "x.dat", (Bytes){(const uint8_t *)RAMP, sizeof RAMP});
    assert_memory_equal(read_all(*state, path, floats(SHAPE(4))).data, RAMP, sizeof RAMP);
    refuses(*state, path, floats(SHAPE(5)), "20 bytes a sample");
    path = file(*state, "x.bin", (Bytes){(const uint8_t *)"12", 2});
    assert_memory_equal(read_all(*state, path, quantized(SHAPE(2))).data, "12", 2);
}

static void real_values_are_quantised_and_stored_ones_kept(void **state) {
    const int8_t expected[] = {-98, -128, 127};
    SampleFormat format = quantized(SHAPE(3));
    assert_memory_equal(read_all(*state, csv(*state, "0.4,-50,1e3"), format).data, expected, 3);
    assert_memory_equal(read_all(*state, csv(*state, "# dtype=int8\n-98,-128,127"), format).data,
                        expected, 3);
    refuses(*state, csv(*state, "-98,-128,127"), format, "# dtype=int8");
    refuses(*state, csv(*state, "# dtype=int8\n1,2,200"), format, "line 2: 200 is out of range");
    refuses(*state, csv(*state, "1,nan,2"), format, "not a number");
    Bytes bytes = samples_as_npy(*state, TYPE_U8, SHAPE(3), (Samples){"abc", 1});
    refuses(*state, file(*state, "x", bytes), format, "holds uint8");
    format = (SampleFormat){.name = "ids", .type = TYPE_I32, .shape = SHAPE(2)};
    refuses(*state, csv(*state, "1,2.5"), format, "not a whole number");
}

static void csv_as_people_save_it(void **state) {
    static const char *const texts[] = {
        "1.5,-2,3\n4,0.25,600\n",
        "\357\273\277a,b,c\r\n1.5,-2,3\r\n,,\r\n\r\n4,0.25,600",
        "1.5,-2,3\r4,.25,6E+02\r",
        "Run 7, March;;\n\n\"a;\nb\";b;c\n1,5;-2;3\n4;0,25;600\n;;\n",
        "sep=;\n1.5;-2;3\n4;0.25;600\n",
        "# \"note\n1.5\t-2\t3\t\n4\t0.25\t600\t\n",
        "  1.5   -2 3\n4 0.25 +600 \n",
        "\"1,5\",\"-2\",3\n 4 , \"0,25\" ,600,\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,0.25,600\n",
        "\"\",\"a\",\"b\",\"c\"\n\"r1\",1.5,-2,3\n\"r2\",4,0.25,600\n",
        ",,,\n,a,b,c\n,1.5,-2,3\n,4,0.25,600\n",
        "#note\n########\n#a,b,c\n1.5,-2,3\n# 7,8,9\n#note\n4,0.25,600\n",
        "1.5\r\r\n-2\r\r\n3\r\r\n\r\r\n4\r\r\n0.25\r\r\n600\r\r\n",
        "temp\xE9rature\n1.5\n-2\n3\n4\n0.25\n600\n",
    };
    const float expected[] = {1.5f, -2, 3, 4, 0.25f, 600};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        Samples samples = read_all(*state, csv(*state, texts[i]), floats(SHAPE(3)));
        assert_int_equal(samples.count, 2);
        assert_memory_equal(samples.data, expected, sizeof expected);
    }
}

static void doubtful_csv_is_refused_by_name(void **state) {
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"a,b,c\n", "no numbers"},
        {"1,x,3\n4,5,6\n", "line 1, column 2: 'x'"},
        {"1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"},
        {"1,2,3\n#N/A,5,6\n", "'#N/A'"},
        {"1,2,3\n\n4,5\n", "line 3 has 2 columns"},
        {"1,2,3,0\n4,5,6,1\n7,8,9,0\n", "labels"},
        {"1,234;2;3\n", "thousands"},
        {"1,5;2.000;3\n", "one decimal mark"},
        {"0,5\n1,5\n2,5\n", "3 rows of 2 columns"},
        {"heat\n21,5\n22,25\n23,75\n", "decimal commas"},
        {"21,5\n22\n23,75\n", "decimal commas"},
        {"a,b,c\n1,2,3\n#SPILL!,5,6\n", "line 3, column 1: '#SPILL!'"},
        {"a,b,c\n#VALEUR!,#VALEUR!,#VALEUR!\n4,5,6\n", "line 2, column 1"},
        {"1,2,3\n########,5,6\n", "line 2, column 1"},
        {"1,2,3\n#CALC!\n4,5,6\n", "line 2 has 1 column"},
        {"1,2,3\n#4,5\n4,5,6\n", "line 2 has 2 columns"},
        {"a,b,c\nNULL,None,n/a\n4,5,6\n", "line 2, column 1: 'NULL'"},
        {"a\nERROR\n4\n5\n6\n", "line 2, column 1: 'ERROR'"},
        {"1\n\n3\n4\n", "line 2 is empty"},
        {"1\n2\n3\n\"\"\n", "line 4 is empty"},
        {"0,1,2\n5,6,7\n", "a header or a sample"},
        {"400,450,500\n.1,2,3\n.4,5,6\n.7,8,9\n.1,2,3\n", "a header or a sample"},
        {"0,1,2\n0.5,1,2\n", "a header or a sample"},
        {"1,2,3\n\"4,5,6\n", "line 2: a quotation mark"},
        {"1,2,1e99\n", "too large"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        refuses(*state, csv(*state, cases[i][0]), floats(SHAPE(3)), cases[i][1]);
    refuses(*state,
            file(*state, "x",
                 (Bytes){(const uint8_t *)"\xFF\xFE"
                                          "1\0",
                         4}),
            floats(SHAPE(1)), "UTF-16");
}

static void named_columns_are_taken_by_name(void **state) {
    static const char *const texts[] = {
        "1,2.5,3\n",
        "c,b,a\n3,2.5,1\n",
        "Run 7\n\nid;C;A;B;note\nm;s;kg;s;\nx1;3;1;2,5;\n",
        "# b,a,c\n2.5,1,3\n",
        "# b a c\n2.5 1 3\n",
        ",b,c,a\n0,2.5,3,1\n",
    };
    const float expected[] = {1, 2.5f, 3};
    SampleFormat format = floats(SHAPE(3));
    format.names = (Strings){(const char *[]){"a", "b", "c"}, 3, 3};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        Samples samples = read_all(*state, csv(*state, texts[i]), format);
        assert_int_equal(samples.count, 1);
        assert_memory_equal(samples.data, expected, sizeof expected);
    }
    refuses(*state, csv(*state, "a,b,c,kind\nNA,NA,NA,cat\n1,2,3,dog\n"), format, "line 2");
    refuses(*state, csv(*state, "id,a,b,c\nr1,,,\nr2,1,2,3\n"), format, "line 2");
    refuses(*state, csv(*state, "a,x,c\n1,2,3\n"), format, "headed 'b'");
    refuses(*state, csv(*state, "a,b,c,a\n1,2,3,4\n"), format, "headed 'a'");
    format.names = (Strings){(const char *[]){"400", "450", "500"}, 3, 3};
    assert_memory_equal(read_all(*state, csv(*state, "500,450,400\n3,2.5,1\n"), format).data,
                        expected, sizeof expected);
}

static const char *const IMAGES[] = {
    "alpha.png", "palette.png", "bits.png",  "grey16.png", "grey.jpg",  "cmyk.jpg",  "turn2.jpg",
    "turn3.jpg", "turn4.jpg",   "turn5.jpg", "turn6.jpg",  "turn7.jpg", "turn8.jpg", "turn6.png"};

static void images_match_pillow(void **state) {
    SampleFormat format = pixels(SHAPE(1, 4, 5, 3));
    for (int i = 0; i < COUNT_OF(IMAGES); i++) {
        const char *path = path_join(*state, "data/files", IMAGES[i]);
        const float *got = read_all(*state, path, format).data;
        const float *want = read_all(*state, region_format(*state, "%s.npy", path), format).data;
        for (int k = 0; k < 60; k++) assert_float_equal(got[k], want[k], 0.001);
    }
}

static void images_take_the_inputs_form(void **state) {
    const char *path = "data/files/alpha.png";
    const float *rgb = read_all(*state, "data/files/alpha.png.npy", floats(SHAPE(60))).data;
    SampleFormat format = pixels(SHAPE(1, 3, 4, 5));
    format.bgr = true;
    format.gain[0] = 2;
    format.offset[0] = -1;
    const float *planar = read_all(*state, path, format).data;
    const int8_t *grey = read_all(*state, path, quantized(SHAPE(1, 4, 5, 1))).data;
    for (int i = 0; i < 20; i++, rgb += 3) {
        assert_float_equal(planar[i], (2 * rgb[2] - 1), 0.001);
        assert_float_equal(planar[40 + i], rgb[0], 0.001);
        assert_int_equal(grey[i], lround(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]) - 128);
    }
    assert_int_equal(read_all(*state, path, pixels(SHAPE(1, 77))).count, 1);
    refuses(*state, path, pixels(SHAPE(1, 78)), "image of 11x7");
    refuses(*state, path, floats(SHAPE(4, 5, 3)), "--input-range");
}

static void a_folder_is_read_on_demand(void **state) {
    const char *folder = scratch_folder(*state);
    SampleFormat format = pixels(SHAPE(4, 5, 3));
    write_in(*state, folder, "notes.txt", (Bytes){0});
    refuses(*state, folder, format, "no images");
    Bytes jpeg = stored(*state, "grey.jpg");
    write_in(*state, folder, "cats/a.JPG", (Bytes){jpeg.data, jpeg.size - 20});
    write_in(*state, folder, "dogs/a.png", stored(*state, "bits.png"));
    SampleSource source;
    Error error = {0};
    float sample[60];
    assert_true(samples_open(*state, folder, &format, &source, &error));
    assert_int_equal(source.count, 2);
    assert_true(samples_get(*state, &source, 1, sample, &error));
    assert_memory_equal(sample, read_all(*state, "data/files/bits.png", format).data,
                        sizeof sample);
    assert_false(samples_get(*state, &source, 0, sample, &error));
    assert_error(&error, "cats/a.JPG: cannot read the JPEG");
}

static void no_picture_in_a_folder_is_skipped(void **state) {
    const char *folder = scratch_folder(*state);
    SampleFormat format = pixels(SHAPE(4, 5, 3));
    const char *const names[] = {"a.jfif", "no-ending", ".hidden.jpg", "b.jpg.download"};
    for (int i = 0; i < COUNT_OF(names); i++)
        write_in(*state, folder, names[i], stored(*state, "grey.jpg"));
    write_in(*state, folder, "._a.jpg", (Bytes){(const uint8_t *)"\0\5\26\7", 4});
    assert_int_equal(read_all(*state, folder, format).count, COUNT_OF(names));
    write_in(*state, folder, "moving", (Bytes){(const uint8_t *)"GIF89a..........", 16});
    refuses(*state, folder, format, "moving: is neither");
}

static void expects(Region *region, const char *path, SampleFormat format, const float values[6],
                    bool labels) {
    Samples samples;
    Error error = {0};
    bool are_labels;
    format.is_output = true;
    samples_read_expected(region, path, &format, 2, &samples, &are_labels, &error);
    assert_no_error(&error);
    assert_int_equal(are_labels, labels);
    assert_memory_equal(samples.data, values, 6 * sizeof(float));
}

static void expected_results_are_classes_or_values(void **state) {
    const float one_hot[] = {0, 0, 1, 1, 0, 0}, real[] = {0, 0.25f, 0.5f, 1, 2, -1};
    SampleFormat format = quantized(SHAPE(1, 3));
    expects(*state, "data/files/pair.npz", format, one_hot, true);
    expects(*state, csv(*state, "class\n2\n0\n"), format, one_hot, true);
    expects(*state, csv(*state, "0,0,1\n1,0,0\n"), format, one_hot, true);
    expects(*state, csv(*state, "# dtype=int8\n-100,-99,-98\n-96,-92,-104"), format, real, false);
    format.names = (Strings){(const char *[]){"#1 grade", "b", "grade 2"}, 3, 3};
    expects(*state, csv(*state, "class\ngrade 2\n#1 grade\n"), format, one_hot, true);
    expects(*state, csv(*state, "x,y\n.5,grade 2\n.7,#1 grade\n"), format, one_hot, true);
    expects(*state, csv(*state, "b,grade 2,#1 grade\n0,1,0\n0,0,1\n"), format, one_hot, true);
    format.names = (Strings){0};
    format.is_output = true;
    assert_true(samples_hold_expected(*state, "data/files/pair.npz", &format));
    assert_false(samples_hold_expected(*state, "data/files/ramps.npz", &format));
    Samples samples;
    Error error = {0};
    bool labels;
    samples_read_expected(*state, csv(*state, "1\n3\n"), &format, 2, &samples, &labels, &error);
    assert_error(&error, "line 2: 3 is not a class");
}

static void damaged_files_give_samples_or_an_error(void **state) {
    static const char *const names[] = {"alpha.png.npy", "pair.npz", "palette.png", "turn2.jpg"};
    const char *folder = scratch_folder(*state);
    SampleFormat format = pixels(SHAPE(4, 5, 3));
    Random random = {1};
    for (int i = 0; i < 600; i++) {
        Bytes bytes = stored(*state, names[i % COUNT_OF(names)]);
        int32_t at = random_between(&random, 0, (int32_t)bytes.size - 1);
        ((uint8_t *)bytes.data)[at] = (uint8_t)random_next(&random);
        if (i % 5 == 0) bytes.size = (size_t)at;
        Samples samples = {0};
        Error error = {0};
        bool ok =
            samples_read(*state, write_in(*state, folder, "x", bytes), &format, &samples, &error);
        assert_true(ok ? samples.count > 0 && !error.failed : error.failed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(any_type_and_order_gives_the_same_numbers),
        TEST(reshapes_pass_and_transposes_do_not),
        TEST(a_window_is_cut_into_frames),
        TEST(npy_is_written_as_numpy_writes_it),
        TEST(raw_data_is_in_the_samples_type),
        TEST(real_values_are_quantised_and_stored_ones_kept),
        TEST(csv_as_people_save_it),
        TEST(doubtful_csv_is_refused_by_name),
        TEST(named_columns_are_taken_by_name),
        TEST(no_picture_in_a_folder_is_skipped),
        TEST(a_window_stays_whole_for_an_input_of_windows),
        TEST(images_match_pillow),
        TEST(images_take_the_inputs_form),
        TEST(a_folder_is_read_on_demand),
        TEST(expected_results_are_classes_or_values),
        TEST(damaged_files_give_samples_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
