#include "layer.h"

void install_regions(dispatch *table) {
    (void)table;
}
