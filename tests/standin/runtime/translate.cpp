// The cache of translated images, and the process that fills it.
#include "images.h"
#include "results.h"
#include "settings.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace standin {

// Returns all that it printed.
static std::string run_translator(const std::string &ptx, const std::string &path) {
  int input = memfd_create("ptx", MFD_CLOEXEC), output[2];
  require(pwrite(input, ptx.data(), ptx.size(), 0) == ssize_t(ptx.size()) &&
              !pipe2(output, O_CLOEXEC),
          ERROR_OPERATING_SYSTEM);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, 0);
  posix_spawn_file_actions_adddup2(&actions, output[1], 1);
  posix_spawn_file_actions_adddup2(&actions, output[1], 2);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  posix_spawn_file_actions_addchdir_np(&actions, SOURCES_PATH);
  const char *library = BUILD_PATH "/libcuda.so.1";
  const char *arguments[] = {PYTHON_PATH, "-Sm", "ptx", library, path.c_str(), nullptr};
  const char *environment[] = {"PATH=" TOOLS_PATH, nullptr};
  pid_t child;
  int failed =
      posix_spawn(&child, PYTHON_PATH, &actions, nullptr, (char **)arguments, (char **)environment);
  posix_spawn_file_actions_destroy(&actions);
  close(input), close(output[1]);

  std::string printed;
  char chunk[4096];
  while (ssize_t size = read(output[0], chunk, sizeof chunk))
    if (size > 0) printed.append(chunk, size);
  close(output[0]);
  require(!failed, ERROR_JIT_COMPILER_NOT_FOUND);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  return printed;
}

const Image *translate(const std::string &ptx, std::string &error_log) {
  std::string path =
      format("%s/%zx-%zx.so", IMAGES_PATH, std::hash<std::string>()(ptx), ptx.size());
  if (access(path.c_str(), R_OK)) error_log = run_translator(ptx, path);
  require(!access(path.c_str(), R_OK), ERROR_INVALID_PTX);
  void *library = dlopen(path.c_str(), RTLD_NOW);
  if (!library) error_log = dlerror();
  require(library, ERROR_INVALID_PTX);
  return static_cast<const Image *>(dlsym(library, "standin_image"));
}

} // namespace standin
