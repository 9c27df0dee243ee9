// What the environment asks of the stand-in, and its log.
#pragma once
#include "attributes.h"
#include "machine.h"

#include <map>
#include <string>
#include <vector>

namespace standin {

struct Settings {
  int version, arch;
  u64 memory, seed, split_percent;
  bool launch_blocking, one_queue;
  std::string lock_path;
  std::vector<int> visible; // each ordinal's GPU
  std::map<int, int> attributes;
  std::map<std::string, int> failures;
  int log;
};

const Settings &settings();
inline int attribute(int which) { return settings().attributes.at(which); }
std::string uuid_digits(int gpu);

void log(const std::string &line);
[[gnu::format(printf, 1, 2)]] std::string format(const char *, ...);

} // namespace standin
