#include "layer.h"

void install_copies(dispatch *table, const char *folder) {
    (void)table;
    (void)folder;
}
