// CUDA's result codes, as far as the stand-in gives them or a test may ask for them.
#pragma once

#define RESULTS(X)                                                                                 \
  X(0, SUCCESS, "no error")                                                                        \
  X(1, ERROR_INVALID_VALUE, "invalid argument")                                                    \
  X(2, ERROR_OUT_OF_MEMORY, "out of memory")                                                       \
  X(3, ERROR_NOT_INITIALIZED, "initialization error")                                              \
  X(4, ERROR_DEINITIALIZED, "driver shutting down")                                                \
  X(34, ERROR_STUB_LIBRARY, "CUDA driver is a stub library")                                       \
  X(46, ERROR_DEVICE_UNAVAILABLE, "CUDA-capable device(s) is/are busy or unavailable")             \
  X(100, ERROR_NO_DEVICE, "no CUDA-capable device is detected")                                    \
  X(101, ERROR_INVALID_DEVICE, "invalid device ordinal")                                           \
  X(200, ERROR_INVALID_IMAGE, "device kernel image is invalid")                                    \
  X(201, ERROR_INVALID_CONTEXT, "invalid device context")                                          \
  X(209, ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device")      \
  X(214, ERROR_ECC_UNCORRECTABLE, "uncorrectable ECC error encountered")                           \
  X(215, ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture")                   \
  X(218, ERROR_INVALID_PTX, "a PTX JIT compilation failed")                                        \
  X(221, ERROR_JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found")                       \
  X(222, ERROR_UNSUPPORTED_PTX_VERSION,                                                            \
    "the provided PTX was compiled with an unsupported toolchain.")                                \
  X(304, ERROR_OPERATING_SYSTEM, "OS call failed or operation not supported on this OS")           \
  X(400, ERROR_INVALID_HANDLE, "invalid resource handle")                                          \
  X(401, ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state")            \
  X(500, ERROR_NOT_FOUND, "named symbol not found")                                                \
  X(600, ERROR_NOT_READY, "device not ready")                                                      \
  X(700, ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered")                        \
  X(701, ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch")                 \
  X(702, ERROR_LAUNCH_TIMEOUT, "the launch timed out and was terminated")                          \
  X(709, ERROR_CONTEXT_IS_DESTROYED, "context is destroyed")                                       \
  X(710, ERROR_ASSERT, "device-side assert triggered")                                             \
  X(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED,                                                     \
    "part or all of the requested memory range is already mapped")                                 \
  X(713, ERROR_HOST_MEMORY_NOT_REGISTERED,                                                         \
    "pointer does not correspond to a registered memory region")                                   \
  X(714, ERROR_HARDWARE_STACK_ERROR, "hardware stack error")                                       \
  X(715, ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered")                      \
  X(716, ERROR_MISALIGNED_ADDRESS, "misaligned address")                                           \
  X(717, ERROR_INVALID_ADDRESS_SPACE, "operation not supported on global/shared address space")    \
  X(718, ERROR_INVALID_PC, "invalid program counter")                                              \
  X(719, ERROR_LAUNCH_FAILED, "unspecified launch failure")                                        \
  X(800, ERROR_NOT_PERMITTED, "operation not permitted")                                           \
  X(801, ERROR_NOT_SUPPORTED, "operation not supported")                                           \
  X(802, ERROR_SYSTEM_NOT_READY, "system not yet initialized")                                     \
  X(803, ERROR_SYSTEM_DRIVER_MISMATCH,                                                             \
    "system has unsupported display driver / cuda driver combination")                             \
  X(804, ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,                                                     \
    "forward compatibility was attempted on non supported HW")                                     \
  X(900, ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing")     \
  X(901, ERROR_STREAM_CAPTURE_INVALIDATED,                                                         \
    "operation failed due to a previous error during capture")                                     \
  X(999, ERROR_UNKNOWN, "unknown error")

namespace standin {

// Thrown inside the library, and returned at its edge.
enum Result : int {
#define X(code, name, text) name = code,
  RESULTS(X)
#undef X
};

inline void require(bool condition, Result otherwise = ERROR_INVALID_VALUE) {
  if (!condition) throw otherwise;
}

inline bool is_sticky(Result result) {
  return result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719);
}

} // namespace standin
