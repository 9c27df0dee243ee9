// Finds the PTX in an image, and refuses what this driver and this GPU could not run.
#include "images.h"
#include "results.h"
#include "settings.h"

#include <cstring>
#include <elf.h>

namespace standin {

template <typename T> static T field(const char *bytes, u64 offset) {
  T value;
  memcpy(&value, bytes + offset, sizeof value);
  return value;
}

[[noreturn]] static void refuse(const char *reason) {
  fprintf(stderr, "stand-in: %s\n", reason);
  throw ERROR_NOT_SUPPORTED;
}

// Where a directive's value starts, or "".
static const char *directive(const std::string &ptx, const char *name) {
  for (size_t at = 0; at < ptx.size(); at = ptx.find('\n', at)) {
    at = std::min(ptx.find_first_not_of(" \t\r\n", at), ptx.size());
    if (!ptx.compare(at, strlen(name), name)) return ptx.c_str() + at + strlen(name);
  }
  return "";
}

// As ten times the major number, plus the minor.
static int ptx_version(const std::string &ptx) {
  int major, minor;
  return sscanf(directive(ptx, ".version"), "%d.%d", &major, &minor) == 2 ? 10 * major + minor : 0;
}

static int newest_ptx_version() {
  int major = settings().version / 1000, minor = settings().version % 1000 / 10;
  if (major == 12 && minor >= 6) minor = minor == 6 ? 5 : minor - 1;
  return 10 * (major - 4) + minor;
}

static std::string checked_ptx(const std::string &ptx, std::string &error_log) {
  int version = ptx_version(ptx), newest = newest_ptx_version(), target;
  if (!version || sscanf(directive(ptx, ".target"), " sm_%d", &target) != 1) {
    error_log = "stand-in: PTX has to begin with .version and .target";
    throw version ? ERROR_INVALID_PTX : ERROR_INVALID_IMAGE;
  }
  if (version > newest) {
    error_log = format("stand-in: Unsupported .version %d.%d; current version is '%d.%d'",
                       version / 10, version % 10, newest / 10, newest % 10);
    throw ERROR_UNSUPPORTED_PTX_VERSION;
  }
  if (target > settings().arch) {
    error_log = format("stand-in: .target sm_%d is higher than sm_%d", target, settings().arch);
    throw ERROR_INVALID_PTX;
  }
  return ptx;
}

static bool runs_cubin_for(int arch) {
  return arch / 10 == settings().arch / 10 && arch <= settings().arch;
}

static std::string cubin_ptx(const char *cubin) {
  auto header = field<Elf64_Ehdr>(cubin, 0);
  require(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_CUDA &&
              header.e_type == ET_EXEC && header.e_shstrndx < header.e_shnum,
          ERROR_INVALID_IMAGE);
  int arch = (header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff;
  require(runs_cubin_for(arch), ERROR_NO_BINARY_FOR_GPU);
  auto section = [&](u32 index) {
    return field<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const char *names = cubin + section(header.e_shstrndx).sh_offset;
  std::string ptx;
  for (u32 i = 0; i < header.e_shnum; i++) {
    // A linker adds a number to the name.
    if (!std::string(names + section(i).sh_name).starts_with(".nv_debug_ptx_txt")) continue;
    if (!ptx.empty()) refuse("this cubin holds several files' PTX; the stand-in needs LTO");
    ptx.assign(cubin + section(i).sh_offset, section(i).sh_size);
  }
  if (ptx.empty()) refuse("this cubin holds no PTX; the stand-in needs -lineinfo");
  for (char &c : ptx) c = c ? c : '\n';
  // PTX's major version follows CUDA's, and a driver runs every cubin of its own major version.
  require(ptx_version(ptx) / 10 <= newest_ptx_version() / 10, ERROR_INVALID_IMAGE);
  return ptx;
}

// A fatbin is a header, then entries that each have a header and a payload.
static std::string fatbin_ptx(const char *fatbin, std::string &error_log) {
  enum { Ptx = 1, Cubin = 2, Compressed = 0xa000 };
  const char *entry = fatbin + field<u16>(fatbin, 6), *end = entry + field<u64>(fatbin, 8);
  const char *ptx = nullptr, *cubin = nullptr;
  for (; entry < end; entry += field<u32>(entry, 4) + field<u64>(entry, 8)) {
    int kind = field<u16>(entry, 0), arch = field<u32>(entry, 28);
    require(field<u32>(entry, 4) >= 48, ERROR_INVALID_IMAGE);
    if (kind == Ptx && arch <= settings().arch) ptx = entry;
    if (kind == Cubin && runs_cubin_for(arch)) cubin = entry;
  }
  require(ptx || cubin, ERROR_NO_BINARY_FOR_GPU);
  entry = ptx ? ptx : cubin;
  if (field<u64>(entry, 40) & Compressed) refuse("the stand-in needs a fatbin with --no-compress");
  const char *payload = entry + field<u32>(entry, 4);
  if (!ptx) return cubin_ptx(payload);
  std::string text(payload, strnlen(payload, field<u64>(entry, 8)));
  return cubin ? text : checked_ptx(text, error_log); // A real driver would take the cubin.
}

const Image *load_image(const void *image, std::string &error_log) {
  auto *bytes = static_cast<const char *>(image);
  if (!strncmp(bytes, ELFMAG, SELFMAG)) return translate(cubin_ptx(bytes), error_log);
  if (!strncmp(bytes, "\x50\xed\x55\xba", 4))
    return translate(fatbin_ptx(bytes, error_log), error_log);
  return translate(checked_ptx(bytes, error_log), error_log);
}

} // namespace standin
