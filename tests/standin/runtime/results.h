// CUDA's result codes, as far as the stand-in gives them or a test may ask for them.
#pragma once

#define RESULTS(X)                                                                                 \
  X(0, SUCCESS)                                                                                    \
  X(1, ERROR_INVALID_VALUE)                                                                        \
  X(2, ERROR_OUT_OF_MEMORY)                                                                        \
  X(3, ERROR_NOT_INITIALIZED)                                                                      \
  X(4, ERROR_DEINITIALIZED)                                                                        \
  X(34, ERROR_STUB_LIBRARY)                                                                        \
  X(46, ERROR_DEVICE_UNAVAILABLE)                                                                  \
  X(100, ERROR_NO_DEVICE)                                                                          \
  X(101, ERROR_INVALID_DEVICE)                                                                     \
  X(200, ERROR_INVALID_IMAGE)                                                                      \
  X(201, ERROR_INVALID_CONTEXT)                                                                    \
  X(209, ERROR_NO_BINARY_FOR_GPU)                                                                  \
  X(214, ERROR_ECC_UNCORRECTABLE)                                                                  \
  X(215, ERROR_UNSUPPORTED_LIMIT)                                                                  \
  X(218, ERROR_INVALID_PTX)                                                                        \
  X(221, ERROR_JIT_COMPILER_NOT_FOUND)                                                             \
  X(222, ERROR_UNSUPPORTED_PTX_VERSION)                                                            \
  X(304, ERROR_OPERATING_SYSTEM)                                                                   \
  X(400, ERROR_INVALID_HANDLE)                                                                     \
  X(401, ERROR_ILLEGAL_STATE)                                                                      \
  X(500, ERROR_NOT_FOUND)                                                                          \
  X(600, ERROR_NOT_READY)                                                                          \
  X(700, ERROR_ILLEGAL_ADDRESS)                                                                    \
  X(701, ERROR_LAUNCH_OUT_OF_RESOURCES)                                                            \
  X(702, ERROR_LAUNCH_TIMEOUT)                                                                     \
  X(709, ERROR_CONTEXT_IS_DESTROYED)                                                               \
  X(710, ERROR_ASSERT)                                                                             \
  X(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED)                                                     \
  X(713, ERROR_HOST_MEMORY_NOT_REGISTERED)                                                         \
  X(714, ERROR_HARDWARE_STACK_ERROR)                                                               \
  X(715, ERROR_ILLEGAL_INSTRUCTION)                                                                \
  X(716, ERROR_MISALIGNED_ADDRESS)                                                                 \
  X(717, ERROR_INVALID_ADDRESS_SPACE)                                                              \
  X(718, ERROR_INVALID_PC)                                                                         \
  X(719, ERROR_LAUNCH_FAILED)                                                                      \
  X(800, ERROR_NOT_PERMITTED)                                                                      \
  X(801, ERROR_NOT_SUPPORTED)                                                                      \
  X(802, ERROR_SYSTEM_NOT_READY)                                                                   \
  X(803, ERROR_SYSTEM_DRIVER_MISMATCH)                                                             \
  X(804, ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)                                                     \
  X(900, ERROR_STREAM_CAPTURE_UNSUPPORTED)                                                         \
  X(901, ERROR_STREAM_CAPTURE_INVALIDATED)                                                         \
  X(999, ERROR_UNKNOWN)

namespace standin {

// Thrown inside the library, and returned at its edge.
enum Result : int {
#define X(code, name) name = code,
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
