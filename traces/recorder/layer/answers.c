#include "layer.h"

void install_answers(dispatch *table, const char *file) {
    (void)table;
    (void)file;
}
