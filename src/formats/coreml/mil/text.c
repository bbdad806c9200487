/* An ML Program from the text that Apple's compiler writes. With list(x) for any number of x
 * between commas:
 *
 *     file      = "program" "(" version ")" [attributes] "{" function... "}"
 *     function  = "func" name "<" opset ">" "(" list(type name) ")" [attributes] block ";"
 *     block     = "{" operation... "}" "->" "(" list(name) ")"
 *     operation = [list(type name) "="] name "(" list(name "=" argument) ")" [attributes]
 *                 (["(" list(type name) ")"] block)... ";"
 *     attributes = "[" list(name "=" value) "]"
 *     argument  = name | value | "(" list(argument) ")"
 *     value     = type "(" (elements | "BLOBFILE" "(" "path" "=" value "," "offset" "=" value ")")
 * ")" type      = name ["<" list(type | "[" list(size) "]" | size) ">"]
 *
 * After an error the rest of the text is empty, so every loop ends. */
#include "base/text.h"
#include "formats/coreml/mil/program.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Importer *im;
    const char *start, *at;
    int depth, operations;
    MilLiteral *literal; /* whose elements are being read */
    LIST(double) numbers;
} Parser;

static const char *skip_blanks(const char *at) {
    for (;; at += strcspn(at, "\n")) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || at[1] != '/') return at;
    }
}

static const char *first_token(Bytes bytes) {
    const char *text = (const char *)bytes.data;
    return skip_blanks(text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0));
}

bool mil_is_text(Bytes bytes) {
    const char *at = first_token(bytes);
    return starts_with(at, "program") && *skip_blanks(at + strlen("program")) == '(';
}

static void fail(Parser *p, const char *expected) {
    if (!p->im->error->failed) {
        int line = 1;
        for (const char *c = p->start; c < p->at; c++) line += *c == '\n';
        size_t shown = MIN(strcspn(p->at, "\r\n"), 24);
        const char *found = printable(p->im->region, region_string(p->im->region, p->at, shown));
        if (*p->at)
            error_set(p->im->error, "line %d: expected %s, at '%s'", line, expected, found);
        else
            error_set(p->im->error, "it is cut short, in line %d\n  copy it again", line);
    }
    p->at = "";
}

static bool accept(Parser *p, const char *mark) {
    if (!starts_with(p->at, mark)) return false;
    p->at = skip_blanks(p->at + strlen(mark));
    return true;
}

static void expect(Parser *p, const char *mark) {
    if (!accept(p, mark)) fail(p, region_format(p->im->region, "'%s'", mark));
}

/* For a list that ends with `close`: whether another item comes. */
static bool goes_on(Parser *p, const char *close, int index) {
    if (accept(p, close)) return false;
    if (index) expect(p, ",");
    return !p->im->error->failed;
}

/* Each call is followed by `p->depth--`. */
static void descend(Parser *p) {
    if (++p->depth > 2 * LIMIT_NESTING) fail(p, "less nesting");
}

static size_t word_length(const char *at) {
    size_t length = 0;
    for (char c; (c = at[length]); length++)
        if (!(c >= '0' && c <= '9') && !((c | 32) >= 'a' && (c | 32) <= 'z') && !strchr("_@.", c))
            break;
    return length;
}

/* What follows the word that comes next. */
static char after_word(const Parser *p) {
    return *skip_blanks(p->at + word_length(p->at));
}

static const char *word(Parser *p) {
    size_t length = word_length(p->at);
    if (!length) return fail(p, "a name"), "";
    const char *text = region_string(p->im->region, p->at, length);
    p->at = skip_blanks(p->at + length);
    return text;
}

static double number(Parser *p) {
    char *end;
    double value = strtod(p->at, &end);
    if (end == p->at) return fail(p, "a number"), 0;
    p->at = skip_blanks(end);
    return value;
}

static const char *string(Parser *p) {
    const char *end = ++p->at;
    while (*end && *end != '"') end += end[0] == '\\' && end[1] ? 2 : 1;
    char *text = region_alloc(p->im->region, (size_t)(end - p->at) + 1, 1), *to = text;
    for (; p->at < end; p->at++) {
        bool escaped = *p->at == '\\' && p->at + 1 < end;
        p->at += escaped;
        *to++ = (char)(escaped && *p->at == 'n' ? '\n' : escaped && *p->at == 't' ? '\t' : *p->at);
    }
    expect(p, "\"");
    return text;
}

static int32_t size(Parser *p) {
    if (accept(p, "?")) return -1;
    double value = number(p);
    return value >= 0 ? (int32_t)MIN(value, INT32_MAX) : -1;
}

static void read_sizes(Parser *p, MilType *type) {
    for (int i = 0; goes_on(p, "]", i); i++) {
        int32_t value = size(p);
        type->ranked &= i < LIMIT_RANK;
        if (type->ranked) type->shape.dim[type->shape.rank++] = value;
    }
}

static MilType read_type(Parser *p) {
    const char *name = word(p);
    MilType type = {MIL_TENSOR, mil_element_named(name), {0}, true};
    if (!accept(p, "<")) return type;
    descend(p);
    for (int i = 0; goes_on(p, ">", i); i++) {
        if (accept(p, "["))
            read_sizes(p, &type);
        else if (*p->at == '?' || (*p->at >= '0' && *p->at <= '9'))
            size(p);
        else if (i)
            read_type(p);
        else
            type = read_type(p);
    }
    p->depth--;
    type.kind = !strcmp(name, "tensor")  ? MIL_TENSOR
                : !strcmp(name, "list")  ? MIL_LIST
                : !strcmp(name, "state") ? MIL_STATE
                                         : MIL_OTHER;
    return type;
}

/* However they are bracketed, they go into one list. The numbers of a list are labels. */
static void read_elements(Parser *p) {
    Region *region = p->im->region;
    const char *close = accept(p, "[") ? "]" : accept(p, "{") ? "}" : accept(p, "(") ? ")" : NULL;
    char next = after_word(p);
    descend(p);
    if (close) {
        for (int i = 0; goes_on(p, close, i); i++) read_elements(p);
    } else if (*p->at == '"') {
        LIST_PUSH(region, p->literal->texts, string(p));
    } else if (word_length(p->at) && (next == '<' || next == '(')) {
        read_type(p);
        read_elements(p);
    } else {
        double value = accept(p, "true") ? 1 : accept(p, "false") ? 0 : number(p);
        if (p->literal->type.kind == MIL_LIST)
            LIST_PUSH(region, p->literal->texts, region_format(region, "%.0f", value));
        else
            LIST_PUSH(region, p->numbers, value);
    }
    p->depth--;
}

static void read_file_reference(Parser *p) {
    MilLiteral *literal = p->literal;
    expect(p, "(");
    for (int i = 0; goes_on(p, ")", i); i++) {
        word(p);
        expect(p, "=");
        read_elements(p);
    }
    if (literal->texts.count != 1 || p->numbers.count != 1 ||
        !(p->numbers.items[0] >= 0 && p->numbers.items[0] < 0x1p53)) {
        fail(p, "a path and an offset before this");
        return;
    }
    literal->file = literal->texts.items[0];
    literal->offset = (uint64_t)p->numbers.items[0];
    literal->texts.count = 0;
}

static const MilLiteral *read_value(Parser *p) {
    MilLiteral *literal = p->literal = NEW(p->im->region, MilLiteral);
    literal->type = read_type(p);
    p->numbers.count = 0;
    expect(p, "(");
    if (accept(p, "BLOBFILE"))
        read_file_reference(p);
    else
        read_elements(p);
    expect(p, ")");
    size_t bytes = (size_t)p->numbers.count * sizeof(double);
    if (bytes) literal->data = (Bytes){region_copy(p->im->region, p->numbers.items, bytes), bytes};
    literal->stored = MIL_FP64;
    return literal;
}

/* Without an operation they are dropped. */
static void read_attributes(Parser *p, MilOperation *operation) {
    if (!accept(p, "[")) return;
    for (int i = 0; goes_on(p, "]", i); i++) {
        const char *name = word(p);
        expect(p, "=");
        const MilLiteral *value = read_value(p);
        if (operation) mil_set_attribute(p->im->region, operation, name, value);
    }
}

static void read_binding(Parser *p, MilOperation *operation, const char *parameter) {
    bool is_value = after_word(p) == '<' || after_word(p) == '(';
    mil_bind(p->im->region, operation, parameter,
             is_value ? (MilBinding){.literal = read_value(p)} : (MilBinding){.variable = word(p)});
}

static void read_arguments(Parser *p, MilOperation *operation) {
    expect(p, "(");
    for (int i = 0; goes_on(p, ")", i); i++) {
        const char *parameter = word(p);
        expect(p, "=");
        if (accept(p, "("))
            for (int k = 0; goes_on(p, ")", k); k++) read_binding(p, operation, parameter);
        else
            read_binding(p, operation, parameter);
    }
}

static MilNames read_names(Parser *p, const char *close) {
    MilNames names = {0};
    for (int i = 0; goes_on(p, close, i); i++) {
        MilNamed named = {.type = read_type(p)};
        named.name = word(p);
        LIST_PUSH(p->im->region, names, named);
        if (names.count > LIMIT_FEATURES) fail(p, "fewer inputs or outputs");
    }
    return names;
}

static MilBlock *read_block(Parser *p);

static void read_operation(Parser *p, MilBlock *block) {
    MilNames outputs = after_word(p) == '(' ? (MilNames){0} : read_names(p, "=");
    MilOperation *operation = mil_operation_new(p->im, &p->operations, block, word(p));
    if (!operation) return;
    operation->row = mil_operator(operation->type);
    operation->outputs = outputs;
    read_arguments(p, operation);
    read_attributes(p, operation);
    while ((*p->at == '(' || *p->at == '{') && !p->im->error->failed)
        LIST_PUSH(p->im->region, operation->blocks, read_block(p));
    expect(p, ";");
}

/* With the inputs before it, if it has any. */
static MilBlock *read_block(Parser *p) {
    MilBlock *block = NEW(p->im->region, MilBlock);
    descend(p);
    if (accept(p, "(")) block->inputs = read_names(p, ")");
    read_attributes(p, NULL);
    expect(p, "{");
    while (!accept(p, "}") && !p->im->error->failed) read_operation(p, block);
    expect(p, "->");
    expect(p, "(");
    for (int i = 0; goes_on(p, ")", i); i++) LIST_PUSH(p->im->region, block->outputs, word(p));
    p->depth--;
    return block;
}

MilFunctions mil_read_text(Importer *im, Bytes text) {
    Parser p = {.im = im, .start = (const char *)text.data, .at = first_token(text)};
    MilFunctions functions = {0};
    if (text.size > LIMIT_PROGRAM_TEXT) {
        error_set(im->error, "it is longer than the limit of %s bytes",
                  with_commas(im->region, LIMIT_PROGRAM_TEXT));
        return functions;
    }
    expect(&p, "program");
    expect(&p, "(");
    word(&p);
    expect(&p, ")");
    read_attributes(&p, NULL);
    expect(&p, "{");
    while (!accept(&p, "}") && !im->error->failed) {
        expect(&p, "func");
        MilFunction function = {.name = word(&p)};
        expect(&p, "<");
        word(&p);
        expect(&p, ">");
        function.body = read_block(&p);
        expect(&p, ";");
        LIST_PUSH(im->region, functions, function);
    }
    return functions;
}
