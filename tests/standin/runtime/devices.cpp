// Initialisation, and questions about devices.
#include "driver.h"

#include <unistd.h>

namespace standin {

void check_device(int device) {
  require(device >= 0 && device < int(settings().visible.size()), ERROR_INVALID_DEVICE);
}

template <typename Body> static Result about(const char *name, int device, Body body) {
  return api(format("%s %d", name, device), [&] {
    check_device(device);
    body(settings().visible[device]);
  });
}

API cuInit(u32 flags) {
  return any_time("cuInit", [&] {
    require(!flags);
    require(!settings().visible.empty(), ERROR_NO_DEVICE);
    initialised_in = getpid();
  });
}

API cuDriverGetVersion(int *version) {
  return any_time("cuDriverGetVersion", [&] { output(version) = settings().version; });
}

API cuDeviceGetCount(int *count) {
  return api("cuDeviceGetCount", [&] { output(count) = settings().visible.size(); });
}

API cuDeviceGet(int *device, int ordinal) {
  return about("cuDeviceGet", ordinal, [&](int) { output(device) = ordinal; });
}

API cuDeviceGetName(char *name, int size, int device) {
  return about("cuDeviceGetName", device, [&](int gpu) {
    require(name && size > 0);
    snprintf(name, size, "Stand-in GPU %d (runs on the CPU)", gpu);
  });
}

API cuDeviceGetUuid_v2(u8 *uuid, int device) {
  return about("cuDeviceGetUuid", device, [&](int gpu) {
    require(uuid);
    std::string digits = uuid_digits(gpu);
    std::erase(digits, '-');
    for (int i = 0; i < 16; i++) sscanf(&digits[2 * i], "%2hhx", &uuid[i]);
  });
}

API cuDeviceTotalMem_v2(u64 *size, int device) {
  return about("cuDeviceTotalMem", device, [&](int) { output(size) = settings().memory; });
}

API cuDeviceGetAttribute(int *value, int which, int device) {
  return api(format("cuDeviceGetAttribute %d %d", device, which), [&] {
    check_device(device);
    require(settings().attributes.contains(which));
    output(value) = attribute(which) + (which == PciBus ? settings().visible[device] : 0);
  });
}

} // namespace standin
