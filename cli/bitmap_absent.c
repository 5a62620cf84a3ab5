#include "bitmap.h"

#include "terminal.h"

static bool explain_absence(void) {
    return FAIL("this build cannot read pictures; install stb and libexif (on Debian and Ubuntu: "
                "sudo apt-get install libstb-dev libexif-dev) and build or install Pteron again");
}

bool bitmap_decode(const char *path, Bytes file, int channels, Bitmap *out_bitmap) {
    (void)path, (void)file, (void)channels;
    *out_bitmap = (Bitmap){0};
    return explain_absence();
}

bool bitmap_resize(Bitmap *image, Extent size, ResizeFilter filter) {
    (void)image, (void)size, (void)filter;
    return explain_absence();
}
