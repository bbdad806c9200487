#include "formats/attributes.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

Attrs *attrs_new(Builder *b) {
    return region_copy(b->region, &(Attrs){.b = b}, sizeof(Attrs));
}

void attr_add(Attrs *a, Attr attr) {
    Attr **place = (Attr **)map_place(a->b->region, &a->by_name, attr.name, strlen(attr.name));
    if (!*place) {
        *place = NEW(a->b->region, Attr);
        LIST_PUSH(a->b->region, a->all, *place);
    }
    **place = attr;
    (*place)->was_read = false;
}

void attr_add_json(Attrs *a, const char *name, const json_t *value) {
    int count = json_is_array(value) ? (int)json_array_size(value) : 1;
    int64_t *integers = NEW_ARRAY(a->b->region, int64_t, count);
    float *reals = NEW_ARRAY(a->b->region, float, count);
    const char **texts = NEW_ARRAY(a->b->region, const char *, count);
    Attr attr = {name, count, integers, reals, texts, .json = value};
    for (int i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, (size_t)i) : value;
        integers[i] = json_is_true(item);
        element_set(TYPE_F32, reals, i, json_number_value(item));
        texts[i] = json_string_value(item);
        if (!json_is_boolean(item) && !json_to_int(item, &integers[i])) attr.integers = NULL;
        if (!json_is_number(item)) attr.reals = NULL;
        if (!texts[i]) attr.texts = NULL;
    }
    if (!attr.integers && !attr.reals && !attr.texts) attr.other = value;
    attr_add(a, attr);
}

const Attr *attr_find(const Attrs *a, const char *name) {
    return map_get(&a->by_name, name);
}

const char *attr_quote(const Attrs *a, const char *name) {
    enum { MOST_QUOTED = 8 };
    const Attr *attr = attr_find(a, name);
    if (!attr) return "(absent)";
    if (attr->json) return json_excerpt(a->b->region, attr->json);
    if (attr->other) return "...";
    Text text = text_new(a->b->region);
    for (int i = 0; i < attr->count && i < MOST_QUOTED; i++) {
        text_add(&text, i ? ", " : "");
        if (attr->texts)
            text_format(&text, "'%.100s'", printable(a->b->region, attr->texts[i]));
        else
            text_format(&text, "%.9g", attr->reals ? attr->reals[i] : (double)attr->integers[i]);
    }
    text_add(&text, attr->count > MOST_QUOTED ? ", ..." : "");
    return attr->count == 1 ? text.data : region_format(a->b->region, "[%s]", text.data);
}

Tensor *attr_refuse(Attrs *a, const char *name) {
    return builder_fail(a->b, "%.100s = %s is not supported", name, attr_quote(a, name));
}

void attr_refuse_unread(Attrs *a) {
    for (int i = 0; i < a->all.count && !builder_failed(a->b); i++) {
        const Attr *attr = a->all.items[i];
        if (!attr->was_read)
            builder_fail(a->b, "attribute '%.100s' is not supported (its value is %s)",
                         printable(a->b->region, attr->name), attr_quote(a, attr->name));
    }
}

const Attr *attr_take(Attrs *a, const char *name) {
    Attr *attr = map_get(&a->by_name, name);
    if (attr) attr->was_read = true;
    return attr;
}

typedef enum { INTEGERS, NUMBERS, TEXTS } Kind;

/* NULL if it has no value; or, with an error, if it has the wrong kind or several for `one`. */
static const Attr *take_as(Attrs *a, const char *name, Kind kind, bool one) {
    static const char *const kinds[] = {"whole number", "number", "string"};
    const Attr *attr = attr_take(a, name);
    if (!attr || (!attr->count && !attr->other)) return NULL;
    bool fits =
        kind == TEXTS ? attr->texts != NULL : attr->integers || (kind == NUMBERS && attr->reals);
    if (fits && (!one || attr->count == 1)) return attr;
    builder_fail(a->b, "%.100s is %s, not a %s%s%s", name, attr_quote(a, name),
                 one ? "" : "list of ", kinds[attr->reals || kind == TEXTS ? kind : NUMBERS],
                 one ? "" : "s");
    return NULL;
}

int64_t attr_int(Attrs *a, const char *name, int64_t otherwise) {
    const Attr *attr = take_as(a, name, INTEGERS, true);
    return attr ? attr->integers[0] : otherwise;
}

int64_t attr_required(Attrs *a, const char *name) {
    if (!attr_find(a, name)) builder_fail(a->b, "the attribute '%s' is missing", name);
    return attr_int(a, name, 0);
}

bool attr_flag(Attrs *a, const char *name, bool otherwise) {
    return attr_int(a, name, otherwise) != 0;
}

float attr_real(Attrs *a, const char *name, float otherwise) {
    return take_as(a, name, NUMBERS, true) ? attr_reals(a, name).at[0] : otherwise;
}

const char *attr_text(Attrs *a, const char *name, const char *otherwise) {
    const Attr *attr = take_as(a, name, TEXTS, true);
    return attr ? attr->texts[0] : otherwise;
}

int attr_choice(Attrs *a, const char *name, const char *choices) {
    const char *text = attr_text(a, name, "");
    Strings words = split_text(a->b->region, choices, " ");
    for (int place = 0; place < words.count; place++)
        if (!text[0] || strcmp(text, words.items[place]) == 0) return place;
    builder_fail(a->b, "%s %s is not supported\n  these are: %s", name, attr_quote(a, name),
                 choices);
    return 0;
}

Ints attr_ints(Attrs *a, const char *name) {
    const Attr *attr = take_as(a, name, INTEGERS, false);
    return attr ? (Ints){attr->integers, attr->count, true} : (Ints){.given = attr_find(a, name)};
}

Floats attr_reals(Attrs *a, const char *name) {
    const Attr *attr = take_as(a, name, NUMBERS, false);
    if (!attr) return (Floats){0};
    if (attr->reals) return (Floats){attr->reals, attr->count};
    float *reals = NEW_ARRAY(a->b->region, float, attr->count);
    for (int i = 0; i < attr->count; i++) reals[i] = (float)attr->integers[i];
    return (Floats){reals, attr->count};
}

Strings attr_texts(Attrs *a, const char *name) {
    const Attr *attr = take_as(a, name, TEXTS, false);
    Strings texts = {0};
    for (int i = 0; attr && i < attr->count; i++) LIST_PUSH(a->b->region, texts, attr->texts[i]);
    return texts;
}

void attr_require(Attrs *a, const char *name, int64_t usual) {
    const Attr *attr = take_as(a, name, NUMBERS, true);
    if (attr && !(attr->integers ? attr->integers[0] == usual : attr->reals[0] == (float)usual))
        attr_refuse(a, name);
}

void attr_settle(Attrs *a, const char *words) {
    Strings all = words ? split_text(a->b->region, words, " ") : (Strings){0};
    for (int k = 0; k < all.count; k++) {
        const char *word = all.items[k], *mark = word + strcspn(word, "=*");
        const char *name = region_string(a->b->region, word, (size_t)(mark - word));
        attr_take(a, name);
        if (*mark == '=') attr_require(a, name, strtoll(mark + 1, NULL, 10));
        for (int i = 0; *mark == '*' && i < a->all.count; i++)
            a->all.items[i]->was_read |= starts_with(a->all.items[i]->name, name);
    }
}
