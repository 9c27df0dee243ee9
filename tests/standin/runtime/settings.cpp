#include "settings.h"

#include <cstdarg>
#include <fcntl.h>
#include <unistd.h>

namespace standin {

static u64 number(const char *name, u64 otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtoull(text, nullptr, 0) : otherwise;
}

static std::vector<std::string> list(const char *name) {
  std::vector<std::string> items;
  for (const char *at = getenv(name); at && *at; at += *at == ',') {
    items.emplace_back();
    while (*at && *at != ',') items.back() += *at++;
  }
  return items;
}

static int value_of(const std::string &item) { return atoi(item.c_str() + item.find('=') + 1); }

std::string uuid_digits(int gpu) { return format("%02x57a4d1-0000-4000-8000-%012x", gpu, gpu); }

// As in CUDA, the list ends at the first entry that names no GPU.
static std::vector<int> visible_gpus(int count) {
  std::vector<int> visible;
  if (!getenv("CUDA_VISIBLE_DEVICES"))
    for (int gpu = 0; gpu < count; gpu++) visible.push_back(gpu);
  for (const std::string &entry : list("CUDA_VISIBLE_DEVICES")) {
    std::vector<int> matches;
    for (int gpu = 0; gpu < count; gpu++)
      if (entry == format("%d", gpu) || ("GPU-" + uuid_digits(gpu)).starts_with(entry))
        matches.push_back(gpu);
    if (matches.size() != 1) break;
    visible.push_back(matches[0]);
  }
  return visible;
}

static std::map<int, int> default_attributes(int arch) {
#define X(name, number, value) {name, value},
  return {ATTRIBUTES(X)};
#undef X
}

static const Settings *read_settings() {
  auto *s = new Settings;
  s->version = number("STANDIN_VERSION", 13000);
  s->arch = number("STANDIN_ARCH", 90);
  s->memory = number("STANDIN_MEMORY", 2ull << 30);
  s->seed = number("STANDIN_SEED", 1);
  s->split_percent = number("STANDIN_SPLIT", 25);
  s->launch_blocking = number("CUDA_LAUNCH_BLOCKING", 0) == 1;
  s->one_queue = number("CUDA_DEVICE_MAX_CONNECTIONS", 8) == 1;
  s->lock_path = getenv("STANDIN_LOCK") ? getenv("STANDIN_LOCK") : BUILD_PATH "/exclusive";
  s->visible = visible_gpus(number("STANDIN_GPUS", 2));
  s->attributes = default_attributes(s->arch);
  for (const std::string &item : list("STANDIN_ATTRIBUTES"))
    s->attributes[atoi(item.c_str())] = value_of(item);
  for (const std::string &item : list("STANDIN_FAIL"))
    s->failures[item.substr(0, item.find('='))] = value_of(item);
  const char *path = getenv("STANDIN_LOG");
  s->log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
  return s;
}

// Like all the library's state this is never destroyed, as a kernel may outlive main.
const Settings &settings() {
  static const Settings *once = read_settings();
  return *once;
}

void log(const std::string &line) {
  if (settings().log >= 0) dprintf(settings().log, "%s\n", line.c_str());
}

std::string format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char *text;
  int size = vasprintf(&text, pattern, arguments);
  va_end(arguments);
  if (size < 0) return "";
  std::string result(text, size);
  free(text);
  return result;
}

} // namespace standin
