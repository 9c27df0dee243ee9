// The CPU device's runtime. It is one translation unit, so that an image costs one more compile.
#include "runtime.h"

#include "arguments.h"
#include "block.h"
#include "host.h"
#include "launch.h"
