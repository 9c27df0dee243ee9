// From what an application loads to what the scheduler runs.
#pragma once
#include "machine.h"

#include <string>

namespace standin {

// Takes PTX, a cubin or a fatbin. If that fails, it throws, and `error_log` may say why.
const Image *load_image(const void *image, std::string &error_log);

// Runs the translator, unless some process already has.
const Image *translate(const std::string &ptx, std::string &error_log);

} // namespace standin
