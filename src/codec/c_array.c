#include "codec/c_array.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Bytes text;
    size_t at, width; /* of a character */
    int line;
} Cursor;

static Cursor cursor_at_start(Bytes text) {
    bool is_wide = text.size >= 2 && text.data[0] == 0xff && text.data[1] == 0xfe;
    return (Cursor){text, 0, is_wide ? 2 : 1, 1};
}

/* 0 at the end, so a binary file ends at its first zero. */
static int peek(const Cursor *c, size_t ahead) {
    size_t at = c->at + ahead * c->width;
    if (at + c->width > c->text.size) return 0;
    return c->width == 2 && c->text.data[at + 1] ? '?' : c->text.data[at];
}

static bool take(Cursor *c, int wanted) {
    if (!wanted || peek(c, 0) != wanted) return false;
    c->line += wanted == '\n';
    c->at += c->width;
    return true;
}

static bool take_any(Cursor *c) {
    return take(c, peek(c, 0));
}

static bool take_pair(Cursor *c, int first, int second) {
    return peek(c, 1) == second && take(c, first) && take(c, second);
}

static void skip_blanks(Cursor *c) {
    for (;;) {
        if (take_pair(c, '/', '*'))
            while (!take_pair(c, '*', '/') && take_any(c)) continue;
        else if (take_pair(c, '/', '/'))
            while (!take(c, '\n') && take_any(c)) continue;
        else if (isspace(peek(c, 0)) || peek(c, 0) == '\\')
            take_any(c);
        else
            return;
    }
}

/* A number from -128 to 255 and its comma, which the last one may lack. */
static bool take_byte(Cursor *c, uint8_t *byte) {
    skip_blanks(c);
    bool is_negative = take(c, '-');
    bool is_hex = take_pair(c, '0', 'x') || take_pair(c, '0', 'X');
    int base = is_hex ? 16 : peek(c, 0) == '0' ? 8 : 10, value = 0;
    size_t start = c->at;
    for (int next; isxdigit(next = peek(c, 0)); take_any(c)) {
        int digit = isdigit(next) ? next - '0' : tolower(next) - 'a' + 10;
        value = value * base + digit;
        if (digit >= base || value > (is_negative ? 128 : 255)) return false;
    }
    if (c->at == start) return false;
    if (tolower(peek(c, 0)) == 'u') take_any(c);
    *byte = (uint8_t)(is_negative ? -value : value);
    skip_blanks(c);
    return take(c, ',') || peek(c, 0) == '}';
}

static bool starts_marked(Cursor c, ArrayMark mark) {
    uint8_t first[16];
    size_t length = strlen(mark.mark);
    for (size_t i = 0; i < mark.offset + length; i++)
        if (!take_byte(&c, &first[i])) return false;
    return memcmp(first + mark.offset, mark.mark, length) == 0;
}

/* Moves to just after the opening brace of the next such array. */
static bool find_array(Cursor *c, ArrayMark mark) {
    for (;;) {
        skip_blanks(c);
        bool opens = peek(c, 0) == '{';
        if (!take_any(c)) return false;
        if (opens && starts_marked(*c, mark)) return true;
    }
}

bool c_array_is_in(Bytes text, ArrayMark mark) {
    Cursor c = cursor_at_start(text);
    return find_array(&c, mark);
}

bool c_array_read(Region *region, Bytes text, ArrayMark mark, Bytes *bytes, Error *error) {
    Cursor c = cursor_at_start(text);
    if (!find_array(&c, mark)) return FAIL(error, "it holds no array with a model");
    Cursor start = c;
    size_t count = 0;
    for (uint8_t byte; skip_blanks(&c), !take(&c, '}'); count++) {
        if (take_byte(&c, &byte)) continue;
        if (!peek(&c, 0))
            return FAIL(error, "the array of line %d has no end\n  copy the whole file again",
                        start.line);
        return FAIL(error, "line %d: an array may hold only numbers of one byte, between commas",
                    c.line);
    }
    if (find_array(&c, mark))
        return FAIL(error, "lines %d and %d each start a model\n  put one in a file of its own",
                    start.line, c.line);
    uint8_t *data = region_alloc_aligned(region, count + 1);
    for (size_t i = 0; i < count; i++) take_byte(&start, &data[i]);
    *bytes = (Bytes){data, count};
    return true;
}
