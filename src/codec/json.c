/* One pass copies the text token by token, respelling whatever strict JSON lacks, and leaves the
 * grammar to Jansson. Line breaks are kept, so Jansson's line numbers are the file's. */
#include "codec/json.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *at, *end;
    int lines; /* passed over, and not yet copied */
} Cursor;

static bool is_one_of(char c, const char *set) {
    while (*set && *set != c) set++;
    return *set;
}

static char peek(const Cursor *c) {
    if (c->at == c->end) return '\0';
    return *c->at;
}

static bool take(Cursor *c, const char *text) {
    size_t length = strlen(text);
    if ((size_t)(c->end - c->at) < length || memcmp(c->at, text, length) != 0) return false;
    c->at += length;
    return true;
}

static void skip_past(Cursor *c, const char *terminator) {
    while (c->at < c->end && !take(c, terminator)) c->lines += *c->at++ == '\n';
}

static void skip_blanks(Cursor *c) {
    while (peek(c) <= ' ' || peek(c) == '/') {
        const char *at = c->at;
        while (c->end - at >= 8 && memcmp(at, "        ", 8) == 0) at += 8;
        while (at < c->end && (*at == ' ' || *at == '\t' || *at == '\r')) at++;
        c->at = at;
        if (peek(c) == '\n') {
            c->at++;
            c->lines++;
        } else if (peek(c) == '/' && take(c, "//")) {
            skip_past(c, "\n");
            c->lines++;
        } else if (peek(c) == '/' && take(c, "/*")) {
            skip_past(c, "*/");
        } else {
            return;
        }
    }
}

static Cursor after_preamble(Bytes text) {
    static const char *const words[] = {"\xef\xbb\xbf", "export", "default", "module.exports", "="};
    if (!text.size) return (Cursor){0};
    Cursor c = {(const char *)text.data, (const char *)text.data + text.size, 0};
    for (int i = 0; i < COUNT_OF(words); i++) {
        take(&c, words[i]);
        skip_blanks(&c);
    }
    return c;
}

bool json_starts_object(Bytes text) {
    Cursor c = after_preamble(text);
    return peek(&c) == '{';
}

static char peek_past_blanks(Cursor c) {
    skip_blanks(&c);
    return peek(&c);
}

static void copy_string(Cursor *c, Text *out) {
    char quote = *c->at++;
    const char *plain = c->at, *at = plain, *end = c->end;
    while (at < end && *at != quote && *at != '"' && *at != '\\') at++;
    c->at = at;
    text_put(out, '"');
    text_append(out, plain, (size_t)(c->at - plain));
    while (c->at < c->end && *c->at != quote) {
        bool escaped = *c->at == '\\' && c->at + 1 < c->end;
        c->at += escaped;
        if (*c->at == '"' || (escaped && *c->at != '\'')) text_put(out, '\\');
        text_put(out, *c->at++);
    }
    if (c->at == c->end) return;
    c->at++;
    text_put(out, '"');
}

static bool is_word_character(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || c == '.' || c == '+' || c == '-' || c == '!';
}

static const char *respelling(const char *word, size_t length) {
    static const char *const pairs[][2] = {{"Infinity", "1e308"}, {"-Infinity", "-1e308"},
                                           {"NaN", "\"NaN\""},    {"undefined", "null"},
                                           {"!0", "true"},        {"!1", "false"}};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        if (strlen(pairs[i][0]) == length && memcmp(pairs[i][0], word, length) == 0)
            return pairs[i][1];
    return NULL;
}

/* ".5" gets its zero, and an integer too long for 64 bits (a random seed) becomes a real. */
static void copy_number(const char *word, size_t length, Text *out) {
    size_t sign = word[0] == '-', digits = 0;
    while (sign + digits < length && is_one_of(word[sign + digits], "0123456789")) digits++;
    text_append(out, word, sign);
    if (sign < length && word[sign] == '.') text_put(out, '0');
    text_append(out, word + sign, length - sign);
    if (digits > 18 && sign + digits == length) text_add(out, ".0");
}

static void copy_word(Cursor *c, Text *out) {
    const char *word = c->at, *at = word, *end = c->end;
    while (at < end && is_word_character(*at)) at++;
    const size_t length = (size_t)(at - word);
    c->at = at;
    if (peek_past_blanks(*c) == ':') {
        text_put(out, '"');
        text_append(out, word, length);
        text_put(out, '"');
        return;
    }
    const char *respelt = respelling(word, length);
    if (respelt)
        text_add(out, respelt);
    else
        copy_number(word, length, out);
}

static void copy_punctuation(Cursor *c, Text *out) {
    char mark = *c->at++;
    skip_blanks(c);
    char next = peek(c);
    bool is_needless = (mark == ',' && is_one_of(next, "]}")) || (mark == ';' && !next);
    text_put(out, (char)(is_needless ? ' ' : mark));
}

static bool to_strict_json(Cursor c, Text *out, Error *error) {
    for (int tokens = 0; c.at < c.end; skip_blanks(&c)) {
        for (; c.lines; c.lines--) text_put(out, '\n');
        tokens += !is_one_of(*c.at, ",:]}");
        if (tokens > LIMIT_JSON_TOKENS)
            return FAIL(error, "the JSON has more than the limit of %s keys and values",
                        with_commas(out->region, LIMIT_JSON_TOKENS));
        if (is_one_of(*c.at, "\"'")) {
            copy_string(&c, out);
        } else if (is_word_character(*c.at)) {
            copy_word(&c, out);
            if (!is_one_of(peek(&c), ":,")) text_put(out, ' ');
        } else {
            copy_punctuation(&c, out);
        }
    }
    return true;
}

static void release_value(void *value) {
    json_decref(value);
}

json_t *json_hold(Region *region, json_t *value) {
    if (!value) region_exhausted(region);
    region_defer(region, release_value, value);
    return value;
}

json_t *json_read(Region *region, Bytes text, Error *error) {
    Region *scope = region_child(region);
    Text strict = text_new(scope);
    json_error_t cause;
    bool converted = to_strict_json(after_preamble(text), &strict, error);
    errno = 0;
    json_t *value = converted ? json_loadb(strict.data, strict.length, 0, &cause) : NULL;
    /* Jansson's reader drops a character that it finds no memory for, and goes on. */
    if (errno == ENOMEM) {
        json_decref(value);
        region_exhausted(region);
    }
    region_free(scope);
    if (!converted) return NULL;
    if (value || json_error_code(&cause) == json_error_out_of_memory)
        return json_hold(region, value);
    error_set(error, "line %d: bad JSON: %s\n  if the file is damaged or cut short, copy it again",
              cause.line, printable(region, cause.text));
    return NULL;
}

Bytes json_write(Region *region, const json_t *value, size_t flags) {
    errno = 0;
    char *text = json_dumps(value, flags);
    /* Its writer, too, may go on without what it finds no memory for. */
    bool is_whole = text && errno != ENOMEM;
    region_defer(region, free, text);
    if (!is_whole) region_exhausted(region);
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

const char *json_text_at(const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

bool json_to_int(const json_t *value, int64_t *result) {
    double real = json_real_value(value);
    if (json_is_integer(value))
        *result = json_integer_value(value);
    else if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p63)
        *result = (int64_t)real;
    else
        return false;
    return true;
}

const char *json_excerpt(Region *region, const json_t *value) {
    enum { LONGEST = 60 };
    if (!value) return "absent";
    char start[LONGEST] = {0};
    size_t length =
        json_dumpb(value, start, sizeof start - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(7));
    return printable(region, region_format(region, "%s%s", start, length < LONGEST ? "" : "..."));
}
