#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "../cases/expect.h"

static long mapped_bytes(void) {
    char line[128] = "";
    FILE* file = fopen("/proc/self/statm", "r");
    expect("whether statm is read", fgets(line, sizeof line, file) != NULL, 1);
    fclose(file);
    return strtol(line, NULL, 10) * sysconf(_SC_PAGESIZE);
}
