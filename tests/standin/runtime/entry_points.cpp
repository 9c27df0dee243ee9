// How an application finds the functions.
#include "driver.h"

#include <dlfcn.h>

namespace standin {

// Each symbol, and the release of CUDA that brought it. A later signature follows an earlier one.
static const struct {
  const char *symbol;
  int since;
} entry_points[] = {
    {"cuCtxGetCurrent", 4000},
    {"cuCtxGetDevice", 2000},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxGetFlags", 7000},
    {"cuCtxGetLimit", 3010},
    {"cuCtxPopCurrent_v2", 4000},
    {"cuCtxPushCurrent_v2", 4000},
    {"cuCtxSetCurrent", 4000},
    {"cuCtxSetLimit", 3010},
    {"cuCtxSynchronize", 2000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuDeviceGet", 2000},
    {"cuDeviceGetAttribute", 2000},
    {"cuDeviceGetCount", 2000},
    {"cuDeviceGetName", 2000},
    {"cuDeviceGetUuid", 9020},
    {"cuDeviceGetUuid_v2", 11040},
    {"cuDevicePrimaryCtxGetState", 7000},
    {"cuDevicePrimaryCtxRelease_v2", 11000},
    {"cuDevicePrimaryCtxRetain", 7000},
    {"cuDevicePrimaryCtxSetFlags_v2", 11000},
    {"cuDeviceTotalMem_v2", 3020},
    {"cuDriverGetVersion", 2020},
    {"cuEventCreate", 2000},
    {"cuEventDestroy_v2", 4000},
    {"cuEventQuery", 2000},
    {"cuEventRecord", 2000},
    {"cuEventSynchronize", 2000},
    {"cuFuncGetAttribute", 2020},
    {"cuFuncGetModule", 11000},
    {"cuFuncGetName", 12030},
    {"cuFuncGetParamInfo", 12040},
    {"cuFuncLoad", 12040},
    {"cuGetErrorName", 6000},
    {"cuGetErrorString", 6000},
    {"cuGetProcAddress_v2", 12000},
    {"cuGraphDestroy", 10000},
    {"cuGraphExecDestroy", 10000},
    {"cuGraphInstantiateWithFlags", 11040},
    {"cuGraphLaunch", 10000},
    {"cuInit", 2000},
    {"cuLaunchHostFunc", 10000},
    {"cuLaunchHostFunc_v2", 13020},
    {"cuLaunchKernel", 4000},
    {"cuMemAlloc_v2", 3020},
    {"cuMemAllocHost_v2", 3020},
    {"cuMemFree_v2", 3020},
    {"cuMemFreeHost", 2000},
    {"cuMemGetInfo_v2", 3020},
    {"cuMemHostAlloc", 2020},
    {"cuMemHostGetDevicePointer_v2", 3020},
    {"cuMemHostRegister_v2", 6050},
    {"cuMemHostUnregister", 4000},
    {"cuMemcpyDtoD_v2", 3020},
    {"cuMemcpyDtoDAsync_v2", 3020},
    {"cuMemcpyDtoH_v2", 3020},
    {"cuMemcpyDtoHAsync_v2", 3020},
    {"cuMemcpyHtoD_v2", 3020},
    {"cuMemcpyHtoDAsync_v2", 3020},
    {"cuMemsetD16_v2", 3020},
    {"cuMemsetD16Async", 3020},
    {"cuMemsetD32_v2", 3020},
    {"cuMemsetD32Async", 3020},
    {"cuMemsetD8_v2", 3020},
    {"cuMemsetD8Async", 3020},
    {"cuModuleGetFunction", 2000},
    {"cuModuleGetGlobal_v2", 3020},
    {"cuModuleLoadData", 2000},
    {"cuModuleLoadDataEx", 2010},
    {"cuModuleUnload", 2000},
    {"cuOccupancyMaxActiveBlocksPerMultiprocessor", 6050},
    {"cuStreamAddCallback", 5000},
    {"cuStreamBeginCapture_v2", 10010},
    {"cuStreamCreate", 2000},
    {"cuStreamDestroy_v2", 4000},
    {"cuStreamEndCapture", 10000},
    {"cuStreamIsCapturing", 10000},
    {"cuStreamQuery", 2000},
    {"cuStreamSynchronize", 2000},
    {"cuStreamWaitEvent", 3020},
    {"cuStreamWriteValue32_v2", 11070},
};

API cuGetProcAddress_v2(const char *name, void **function, int version, u64 flags, int *status) {
  enum { Found, NotFound, VersionNotSufficient };
  if (!name || !function || flags > 2) return ERROR_INVALID_VALUE;
  static void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  *function = nullptr;
  if (version > settings().version) return ERROR_INVALID_VALUE;
  int outcome = NotFound;
  for (auto [symbol, since] : entry_points) {
    std::string_view base = symbol;
    if (base.substr(0, base.find('_')) != name || since > settings().version) continue;
    if (since <= version) *function = dlsym(self, symbol);
    outcome = *function ? Found : VersionNotSufficient;
  }
  if (status) *status = outcome;
  return SUCCESS;
}

// LLVM's offload library finds no device unless all of these are exported.
API cuDeviceGetUuid_v2(u8 *, int);
API cuDeviceGetUuid(u8 *uuid, int device) { return cuDeviceGetUuid_v2(uuid, device); }

struct Event;
API cuEventDestroy_v2(Event *);
API cuEventDestroy(Event *event) { return cuEventDestroy_v2(event); }

#define UNSUPPORTED(name)                                                                          \
  API name() {                                                                                     \
    return api(#name, [] { throw ERROR_NOT_SUPPORTED; });                                          \
  }
UNSUPPORTED(cuCtxEnablePeerAccess)
UNSUPPORTED(cuDeviceCanAccessPeer)
UNSUPPORTED(cuFuncSetAttribute)
UNSUPPORTED(cuLaunchHostFunc_v2)
UNSUPPORTED(cuMemAllocAsync)
UNSUPPORTED(cuMemAllocManaged)
UNSUPPORTED(cuMemFreeAsync)
UNSUPPORTED(cuMemcpyPeerAsync)
UNSUPPORTED(cuMemsetD2D16Async)
UNSUPPORTED(cuMemsetD2D32Async)
UNSUPPORTED(cuMemsetD2D8Async)
UNSUPPORTED(cuOccupancyMaxPotentialBlockSize)

// NVRTC looks for the driver's cache, and crashes if it finds cuInit but not this.
UNSUPPORTED(cuGetExportTable)

} // namespace standin
