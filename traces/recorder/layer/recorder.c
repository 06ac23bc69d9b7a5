#include "layer.h"

void install_recorder(dispatch *table) {
    (void)table;
}
