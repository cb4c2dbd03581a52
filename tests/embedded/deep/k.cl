#include "near.h"
#include "../lib/up.h"
#include <top.h>
#include "lib/up.h"
kernel void k(global int *out) { *out = NEAR + UP + TOP; }
