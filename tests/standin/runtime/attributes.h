// The device attributes that the stand-in knows: name, number, and value unless overridden.
#pragma once

#define ATTRIBUTES(X)                                                                              \
  X(MaxThreadsPerBlock, 1, 1024)                                                                   \
  X(MaxBlockX, 2, 1024)                                                                            \
  X(MaxBlockY, 3, 1024)                                                                            \
  X(MaxBlockZ, 4, 64)                                                                              \
  X(MaxGridX, 5, 0x7fffffff)                                                                       \
  X(MaxGridY, 6, 65535)                                                                            \
  X(MaxGridZ, 7, 65535)                                                                            \
  X(SharedPerBlock, 8, 49152)                                                                      \
  X(ConstantMemory, 9, 65536)                                                                      \
  X(WarpSize, 10, 32)                                                                              \
  X(MaxPitch, 11, 0x7fffffff)                                                                      \
  X(RegistersPerBlock, 12, 65536)                                                                  \
  X(ClockKilohertz, 13, 1000000)                                                                   \
  X(Overlap, 15, 1)                                                                                \
  X(ProcessorCount, 16, Processors)                                                                \
  X(Watchdog, 17, 0)                                                                               \
  X(Integrated, 18, 0)                                                                             \
  X(CanMapHostMemory, 19, 1)                                                                       \
  X(ComputeMode, 20, 0)                                                                            \
  X(ConcurrentKernels, 31, 1)                                                                      \
  X(Ecc, 32, 0)                                                                                    \
  X(PciBus, 33, 1)                                                                                 \
  X(PciDevice, 34, 0)                                                                              \
  X(TccDriver, 35, 0)                                                                              \
  X(MemoryKilohertz, 36, 1000000)                                                                  \
  X(MemoryBusWidth, 37, 64)                                                                        \
  X(L2Size, 38, 1 << 20)                                                                           \
  X(ThreadsPerProcessor, 39, 2048)                                                                 \
  X(CopyEngines, 40, 1)                                                                            \
  X(UnifiedAddressing, 41, 1)                                                                      \
  X(PciDomain, 50, 0)                                                                              \
  X(CapabilityMajor, 75, arch / 10)                                                                \
  X(CapabilityMinor, 76, arch % 10)                                                                \
  X(SharedPerProcessor, 81, 49152)                                                                 \
  X(RegistersPerProcessor, 82, 65536)                                                              \
  X(ManagedMemory, 83, 0)                                                                          \
  X(HostAtomics, 86, 0)                                                                            \
  X(PageableAccess, 88, 0)                                                                         \
  X(ConcurrentManagedAccess, 89, 0)                                                                \
  X(Preemption, 90, 1)                                                                             \
  X(HostPointersWork, 91, 0)                                                                       \
  X(CooperativeLaunch, 95, 0)                                                                      \
  X(SharedPerBlockOptIn, 97, 49152)                                                                \
  X(CanRegister, 99, 1)                                                                            \
  X(VirtualMemory, 102, 0)                                                                         \
  X(BlocksPerProcessor, 106, 32)                                                                   \
  X(CanRegisterReadOnly, 113, 0)                                                                   \
  X(MemoryPools, 115, 0)                                                                           \
  X(Mps, 133, 0)

namespace standin {

enum Attribute : int {
#define X(name, number, value) name = number,
  ATTRIBUTES(X)
#undef X
};

} // namespace standin
