/* What answers.c shares with vendor_driver.c. */
#pragma once

#include "layer.h"

/* The settings in the table, numbered as in queries.py. */
enum setting { PROVIDED_EXTENSIONS = 1, OWN_OPTIONS = 2, UNEVEN_GROUPS = 3, CHOSEN_GROUP_SIZE = 4 };

/* A setting that the table lacks is empty, or 0. */
const char *setting_text(enum setting setting);
uint64_t setting_number(enum setting setting);

/* Return the work-items that a kernel's reqd_work_group_size asks for, or 0 if it has none. */
size_t required_group_size(cl_kernel kernel, cl_device_id device, size_t sizes[3]);
