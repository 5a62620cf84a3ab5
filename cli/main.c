#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "system.h"
#include "terminal.h"

static const Command *const COMMANDS[] = {
    &RUN_COMMAND,     &GENERATE_COMMAND, &INSPECT_COMMAND, &BENCH_COMMAND,
    &PROFILE_COMMAND, &COMPARE_COMMAND,  &CERTIFY_COMMAND, &DEVICES_COMMAND,
};

/* These need Python's libraries, so the Python package's command has them, and calls this one. */
static const Command PYTHON_COMMANDS[] = {
    {.name = "convert", .summary = "turn a model on Hugging Face into a folder"},
    {.name = "transcribe", .summary = "print what is said in recordings"},
    {.name = "embed", .summary = "print the vectors of texts"},
    {.name = "serve", .summary = "answer OpenAI's API"},
};

static void print_overview(FILE *stream) {
    fputs("Usage: pteron COMMAND [OPTION]...\n"
          "\n"
          "Runs ExecuTorch programs (.pte) on a GPU through WebGPU.\n"
          "\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < ARRAY_LENGTH(COMMANDS); i++) {
        fprintf(stream, "  %-10s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    }
    fputs("\nWith the Python package:\n", stream);
    for (size_t i = 0; i < ARRAY_LENGTH(PYTHON_COMMANDS); i++) {
        fprintf(stream, "  %-10s %s\n", PYTHON_COMMANDS[i].name, PYTHON_COMMANDS[i].summary);
    }
    fputs("\n"
          "'pteron COMMAND --help' lists its options; 'pteron --version' prints the version.\n"
          "\n"
          "Environment:\n"
          "  PTERON_DEVICE          the adapter: an index or part of a name\n"
          "  PTERON_LIMITS=default  keep to WebGPU's default limits and features\n"
          "\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
          stream);
}

static void print_help(const Command *command) {
    printf("Usage: pteron %s %s[OPTION]...\n\n%s\nOptions:\n", command->name,
           command->syntax.takes_model ? "MODEL " : "", command->description);
    options_print_help(command->syntax);
}

static bool parse(const Command *command, int argc, char **argv, Options *out_options) {
    return options_parse(command->syntax, argc, argv, out_options) &&
           (out_options->help || !command->check_usage || command->check_usage(out_options));
}

static ExitStatus execute(const Command *command, int argc, char **argv) {
    Options options;
    ExitStatus status = STATUS_DONE;
    if (!parse(command, argc, argv, &options)) {
        status = STATUS_WRONG_USAGE;
    } else if (options.help) {
        print_help(command);
    } else {
        status = command->execute(&options);
    }
    options_release(&options);
    return status;
}

static ExitStatus dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_WRONG_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_overview(stdout);
        return STATUS_DONE;
    }
    if (strcmp(word, "--version") == 0) {
        printf("pteron %s\n", pteron_version());
        return STATUS_DONE;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(COMMANDS); i++) {
        if (strcmp(word, COMMANDS[i]->name) == 0) return execute(COMMANDS[i], argc - 1, argv + 1);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(PYTHON_COMMANDS); i++) {
        if (strcmp(word, PYTHON_COMMANDS[i].name) != 0) continue;
        note("%s comes with the Python package; install that, and run its pteron command", word);
        return STATUS_FAILED;
    }
    note("'%s' is not a command; see 'pteron --help'", word);
    return STATUS_WRONG_USAGE;
}

int main(int argc, char **argv) {
    system_prepare_terminal();
    /* Unbuffered, a message would leave one character at a time. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);

    ExitStatus status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        note("cannot write the results: %s", strerror(errno));
        status = STATUS_FAILED;
    }
    return (int)status;
}
