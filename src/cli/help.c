#include "cli.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 100, HELP_COLUMN = 32 };

/* Continues a line that has reached `column`, and returns the column reached. */
static int print_words(const char *words, int column, int indent) {
    for (; *words; words += strspn(words, " ")) {
        int length = (int)strcspn(words, " ");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column > indent ? 1 : indent - column;
        column += printf("%*s%.*s", gap, "", length, words);
        words += length;
    }
    return column;
}

static void print_flag(const ingot_flag *flag) {
    int brief = (int)strcspn(flag->aliases, " ");
    int column = brief && brief <= 2 ? printf("  -%.*s, ", brief, flag->aliases) : printf("      ");
    column += printf("--%s", flag->name);
    if (flag->value) column += printf(" %s", flag->value);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    column = print_words(flag->help, column, HELP_COLUMN);
    if (flag->fallback) {
        char fallback[LINE_WIDTH];
        snprintf(fallback, sizeof fallback, "(default: %s)", flag->fallback);
        print_words(fallback, column, HELP_COLUMN);
    }
    putchar('\n');
}

void print_help(const Command *command) {
    printf("Usage: ingot %s %s\n\n", command->name, command->synopsis);
    print_words(command->details, 0, 0);
    putchar('\n');
    const char *group = "";
    ingot_flag flag;
    for (int i = 0; ingot_flag_at(command->name, i, &flag); i++) {
        if (!flag.help) continue;
        if (strcmp(group, flag.group) != 0) printf("\n%s:\n", group = flag.group);
        print_flag(&flag);
    }
    if (command->example) printf("\nExample:\n  ingot %s %s\n", command->name, command->example);
}

void print_overview(void) {
    puts("ingot compiles a trained neural network into a fixed program: to run here, or as C for a "
         "device.\nIt reads TFLite, Keras, TF.js, ONNX and Core ML.\n\n"
         "Usage: ingot COMMAND [MODEL] [flags]\n\nCommands:");
    for (const Command *c = commands; c->name; c++) printf("  %-15s%s\n", c->name, c->summary);
    puts("\n`ingot COMMAND --help` lists a command's flags, and `ingot --version` gives the "
         "version.");
}
