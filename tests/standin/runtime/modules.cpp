// Modules, and what is in them.
#include "driver.h"
#include "images.h"

#include <cstring>

namespace standin {

// Waits for running kernels while it shuts every other call out, as the real driver does.
class ContextLock {
public:
  explicit ContextLock(Context &context) : context_(context) {
    context.locked = true;
    wait_until([&] { return !context.kernels; });
  }
  ~ContextLock() {
    context_.locked = false;
    announce_change();
  }

private:
  Context &context_;
};

// A log's size is both given and returned in the place of the option's value.
struct JitLog {
  char *buffer = nullptr;
  u64 *size = nullptr;

  void write(const std::string &text) const {
    if (!buffer || !size || !u32(*size)) return;
    snprintf(buffer, u32(*size), "%s", text.c_str());
    *size = strlen(buffer);
  }
};

static Module *instantiate(Context &context, const Image &image) {
  require(image.data_size <= context.free_memory(), ERROR_OUT_OF_MEMORY);
  Region *globals = allocate(Region::Globals, &context, std::max(image.data_size, 1ull));
  require(globals, ERROR_OUT_OF_MEMORY);
  memset(globals->bytes, 0, globals->size);
  image.initialise(globals->bytes, globals->address);
  Module *module = create<Module>(context);
  module->image = &image, module->globals = globals;
  for (u32 i = 0; i < image.function_count; i++) {
    if (!image.functions[i].is_kernel) continue;
    Kernel *kernel = module->kernels.emplace_back(create<Kernel>(context));
    kernel->module = module, kernel->function = &image.functions[i];
  }
  return module;
}

static Result load(const char *name, Module **module, const void *bytes, u32 count,
                   const u32 *options, u64 *values) {
  return in_context(name, [&](Context &context) {
    enum { InfoBuffer = 3, InfoSize, ErrorBuffer, ErrorSize, Options = 36 };
    require(module && bytes && (!count || (options && values)));
    JitLog info, errors;
    for (u32 i = 0; i < count; i++) {
      require(options[i] < Options);
      JitLog &which = options[i] < ErrorBuffer ? info : errors;
      if (options[i] == InfoBuffer || options[i] == ErrorBuffer) which.buffer = (char *)values[i];
      if (options[i] == InfoSize || options[i] == ErrorSize) which.size = &values[i];
    }
    info.write("");

    ContextLock lock(context);
    context.check();
    std::string error_log;
    const Image *image;
    try {
      Unlocked unlocked;
      image = load_image(bytes, error_log);
    } catch (Result) {
      errors.write(error_log);
      if (!error_log.empty()) log(error_log);
      throw;
    }
    errors.write("");
    *module = instantiate(context, *image);
  });
}

API cuModuleLoadData(Module **module, const void *image) {
  return load("cuModuleLoadData", module, image, 0, nullptr, nullptr);
}

API cuModuleLoadDataEx(Module **module, const void *image, u32 count, u32 *options, u64 *values) {
  return load("cuModuleLoadDataEx", module, image, count, options, values);
}

API cuModuleUnload(Module *module) {
  return in_context("cuModuleUnload", [&](Context &context) {
    require(valid(module).context == &context, ERROR_INVALID_CONTEXT);
    ContextLock lock(context);
    context.wait_for_everything();
    context.check();
    for (Kernel *kernel : module->kernels) remove_handle(kernel);
    remove_handle(module);
    release(module->globals);
  });
}

API cuModuleGetFunction(Kernel **found, Module *module, const char *name) {
  return in_context(format("cuModuleGetFunction %s", name ? name : ""), [&](Context &) {
    require(found && name);
    for (Kernel *kernel : valid(module).kernels)
      if (!strcmp(kernel->function->name, name)) return void(*found = kernel);
    throw ERROR_NOT_FOUND;
  });
}

API cuModuleGetGlobal_v2(u64 *address, u64 *size, Module *module, const char *name) {
  return in_context(format("cuModuleGetGlobal %s", name ? name : ""), [&](Context &) {
    require(name && (address || size));
    const Variable *variable = valid(module).image->variables;
    while (variable->name && strcmp(variable->name, name)) variable++;
    require(variable->name, ERROR_NOT_FOUND);
    if (address) *address = module->globals->address + variable->offset;
    if (size) *size = variable->size;
  });
}

API cuFuncGetModule(Module **module, Kernel *kernel) {
  return in_context("cuFuncGetModule", [&](Context &) { output(module) = valid(kernel).module; });
}

API cuFuncGetName(const char **name, Kernel *kernel) {
  return in_context("cuFuncGetName",
                    [&](Context &) { output(name) = valid(kernel).function->name; });
}

API cuFuncLoad(Kernel *kernel) {
  return in_context("cuFuncLoad", [&](Context &) { valid(kernel); });
}

API cuFuncGetParamInfo(Kernel *kernel, u64 index, u64 *offset, u64 *size) {
  return in_context("cuFuncGetParamInfo", [&](Context &) {
    const Function &function = *valid(kernel).function;
    require(index < function.parameter_count);
    output(offset) = function.parameters[index].offset;
    if (size) *size = function.parameters[index].size;
  });
}

API cuFuncGetAttribute(int *value, u32 which, Kernel *kernel) {
  return in_context(format("cuFuncGetAttribute %u", which), [&](Context &) {
    const Function &f = *valid(kernel).function;
    enum { MostThreads, Shared, Constants, Local, Registers, PtxArch, Arch, Cache, MostDynamic };
    auto answer = [&]() -> int {
      switch (which) {
      case MostThreads:
        return f.most_threads;
      case Shared:
        return f.shared_size;
      case Local:
        return f.local_size;
      case Registers:
        return 32;
      case PtxArch:
      case Arch:
        return settings().arch;
      case Constants:
      case Cache:
        return 0;
      case MostDynamic:
        return attribute(SharedPerBlock) - f.shared_size;
      default:
        throw ERROR_INVALID_VALUE;
      }
    };
    output(value) = answer();
  });
}

} // namespace standin
