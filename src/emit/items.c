#include "emit/items.h"

#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

/* Empty at the end of the text. */
typedef struct {
    const char *start, *end;
} Token;

static const char *skip_comment(const char *at) {
    if (at[0] != '/') return at;
    if (at[1] == '/') return at + strcspn(at, "\n");
    const char *end = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    return end ? end + 2 : at;
}

/* A newline is a token only `in_directive`. */
static Token next_token(const char *at, bool in_directive) {
    const char *before;
    do {
        before = at;
        at = skip_comment(at + strspn(at, in_directive ? " \t\r" : " \t\r\n"));
        if (at[0] == '\\' && at[1] == '\n') at += 2;
    } while (at != before);
    const char *end = at + strspn(at, NAME_LETTERS);
    if (*at == '"' || *at == '\'') {
        for (end++; *end && *end != *at && *end != '\n'; end++) end += *end == '\\' && end[1];
        end += *end == *at;
    } else if (end == at && *at) {
        end += at[0] == '-' && at[1] == '>' ? 2 : 1;
    }
    return (Token){at, end};
}

static bool is(Token token, const char *text) {
    size_t length = (size_t)(token.end - token.start);
    return strlen(text) == length && strncmp(token.start, text, length) == 0;
}

static bool is_name(Token token) {
    return strspn(token.start, NAME_LETTERS) && !strspn(token.start, "0123456789");
}

static void add_name(Region *region, Strings *names, Token token) {
    LIST_PUSH(region, *names,
              region_string(region, token.start, (size_t)(token.end - token.start)));
}

static Strings names_between(Region *region, const char *at, const char *end) {
    Strings names = {0};
    bool member = false;
    for (Token token; (token = next_token(at, false)).start < end; at = token.end) {
        if (is_name(token) && !member) add_name(region, &names, token);
        member = is(token, ".") || is(token, "->");
    }
    return names;
}

Strings names_in(Region *region, const char *text) {
    return names_between(region, text, text + strlen(text));
}

/* Returns the end of the line. `at` follows the '#'. */
static const char *directive_end(const char *at) {
    Token token = next_token(at, true);
    while (*token.start && *token.start != '\n') token = next_token(token.end, true);
    return token.start;
}

static const char *read_directive(Region *region, const char *at, Item *item) {
    Token word = next_token(at, true), first = next_token(word.end, true);
    if (is(word, "define") || is(word, "undef")) {
        add_name(region, &item->names, first);
    } else if (is(word, "include") && *first.start == '"') {
        item->kind = ITEM_INCLUDE;
        add_name(region, &item->names, (Token){first.start + 1, first.end - 1});
    } else if (strncmp(word.start, "if", 2) == 0) {
        item->kind = ITEM_IF;
    } else if (is(word, "else") || is(word, "elif")) {
        item->kind = ITEM_ELSE;
    } else if (is(word, "endif")) {
        item->kind = ITEM_ENDIF;
    } else if (!is(first, "once")) {
        item->kind = ITEM_COMPANION;
    }
    return directive_end(at);
}

/* The name that a declaration defines is its last one outside brackets and before any '=', unless
 * it is a pointer to a function. It also defines its enumerators and its tag. */
static const char *read_declaration(Region *region, Token token, Item *item) {
    Token name = token, previous = token, before_previous = token;
    int depth = 0;
    bool in_enum = false, in_body = false, settled = false;
    for (; *token.start; token = next_token(token.end, false)) {
        if (is(token, "#")) token.end = directive_end(token.end);
        if (is(token, "{") && !depth) in_body = is(previous, ")") && !settled;
        depth += (strchr("([{", *token.start) != NULL) - (strchr(")]}", *token.start) != NULL);
        if (!depth && (is(token, ";") || (in_body && is(token, "}")))) break;
        settled |= !depth && is(token, "=");
        in_enum |= !depth && is(token, "enum");
        if (is_name(token) && !settled && strncmp(token.start, "__", 2) != 0) {
            bool pointer = depth == 1 && is(previous, "*") && is(before_previous, "(") && !in_body;
            bool enumerator = in_enum && depth == 1 && (is(previous, "{") || is(previous, ","));
            if (enumerator || (!depth && is(previous, "struct")))
                add_name(region, &item->names, token);
            if (!depth || pointer) name = token;
        }
        before_previous = previous;
        previous = token;
    }
    if (is(name, "_Static_assert") || is(name, "__asm__"))
        item->kind = ITEM_COMPANION;
    else if (!is(name, "enum"))
        add_name(region, &item->names, name);
    const char *comment = token.end + strspn(token.end, " ");
    return skip_comment(comment) == comment ? token.end : skip_comment(comment);
}

Items items_of(Region *region, const char *text) {
    Items items = {0};
    for (Token token; *(token = next_token(text, false)).start;) {
        Item item = {.text = text + strspn(text, " \t\r\n"), .spaced = !strncmp(text, "\n\n", 2)};
        text = is(token, "#") ? read_directive(region, token.end, &item)
                              : read_declaration(region, token, &item);
        item.length = (size_t)(text - item.text);
        item.uses = names_between(region, token.start, text);
        LIST_PUSH(region, items, item);
    }
    return items;
}

Strings macros_and_enumerators(Region *region, const char *text) {
    Strings names = {0};
    int depth = -1; /* in brackets, since the word enum; negative elsewhere */
    Token previous = {text, text};
    for (Token token; *(token = next_token(previous.end, false)).start; previous = token) {
        if (is(previous, "#") && is(token, "define"))
            add_name(region, &names, next_token(token.end, true));
        if (depth == 1 && is_name(token) && (is(previous, "{") || is(previous, ",")))
            add_name(region, &names, token);
        if (depth >= 0)
            depth += (strchr("([{", *token.start) != NULL) - (strchr(")]}", *token.start) != NULL);
        if (is(token, "enum")) depth = 0;
        if (!depth && is(token, ";")) depth = -1;
    }
    return names;
}

/* In `[name] "r"(value)`, the name is also in the text of the assembly. */
static bool names_an_operand(Token token) {
    Token bracket = next_token(token.end, false);
    return is(bracket, "]") && *next_token(bracket.end, false).start == '"';
}

void print_renamed(Text *out, const char *text, const Map *new_names) {
    for (Token token = {text, text}; *(token = next_token(token.end, false)).start;) {
        if (is(token, "#") && is(next_token(token.end, true), "include"))
            token.end = directive_end(token.end);
        const char *name = map_get_bytes(new_names, token.start, (size_t)(token.end - token.start));
        if (!name || names_an_operand(token)) continue;
        text_append(out, text, (size_t)(token.start - text));
        text_add(out, name);
        text = token.end;
    }
    text_add(out, text);
}
