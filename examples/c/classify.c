/* Draws a picture, runs the Fashion-MNIST classifier on it, and prints the best class.
 *
 *     cc examples/c/classify.c -Iinclude -Lbuild -lpteron -Wl,-rpath,"$PWD/build" -o classify
 *     ./classify examples/fashion/model.pte
 */
#include <stdio.h>
#include <stdlib.h>

#include "pteron.h"

enum { SIDE = 28 };

/* Two legs, joined at the waist. */
static void draw_trousers(float pixels[SIDE][SIDE]) {
    for (int y = 0; y < SIDE; y++) {
        for (int x = 9; x < 19; x++) {
            bool between_legs = y > 8 && (x == 13 || x == 14);
            pixels[y][x] = between_legs ? 0.0F : 0.8F;
        }
    }
}

static void print_best(const pteron_tensor *output) {
    const float *scores = output->data;
    size_t best = 0;
    for (size_t i = 1; i < output->size / sizeof *scores; i++) {
        if (scores[i] > scores[best]) best = i;
    }
    printf("class %zu\n", best);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: classify MODEL.pte\n", stderr);
        return EXIT_FAILURE;
    }

    float pixels[SIDE][SIDE] = {{0}};
    draw_trousers(pixels);
    pteron_tensor input = {
        .dtype = PTERON_FLOAT32,
        .rank = 4,
        .shape = {1, 1, SIDE, SIDE},
        .data = pixels,
        .size = sizeof pixels,
    };
    pteron_tensor output = {0}; /* with no `data`, the session lends its own memory */

    pteron_source source = {.path = argv[1]};
    pteron_program *program = NULL;
    pteron_device *device = NULL;
    pteron_model *model = NULL;
    pteron_session *session = NULL;
    pteron_error error;
    bool ok = pteron_program_open(&source, NULL, &program, &error) == PTERON_OK &&
              pteron_device_open(NULL, &device, &error) == PTERON_OK &&
              pteron_model_load(device, program, NULL, &model, &error) == PTERON_OK &&
              pteron_session_create(model, &session, &error) == PTERON_OK &&
              pteron_session_run(session, NULL, &input, 1, &output, 1, &error) == PTERON_OK;
    if (ok) {
        print_best(&output);
    } else {
        fprintf(stderr, "classify: %s\n", error.message);
    }

    pteron_session_release(session);
    pteron_model_release(model);
    pteron_device_release(device);
    pteron_program_release(program);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
